import sys

from mmstad.cli import main

sys.exit(main())
