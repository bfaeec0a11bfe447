#!/usr/bin/env bash
# Usage: slurm_test.sh PARTITION JOB_NAME CONFIG CHECKPOINT [test.py's flags]
# It reads GPUS, GPUS_PER_NODE, CPUS_PER_TASK and SRUN_ARGS.
set -euo pipefail
[ $# -ge 4 ] || { echo "usage: $0 PARTITION JOB_NAME CONFIG CHECKPOINT [FLAGS]" >&2; exit 2; }
exec bash "$(dirname "$0")/srun.sh" "$1" "$2" test.py "${@:3}"
