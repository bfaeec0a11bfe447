#!/usr/bin/env bash
# Usage: dist_train.sh CONFIG PROCESSES [train.py's flags]
# On several nodes, set NNODES, NODE_RANK, MASTER_ADDR and PORT on each.
set -euo pipefail
[ $# -ge 2 ] || { echo "usage: $0 CONFIG PROCESSES [FLAGS]" >&2; exit 2; }
exec bash "$(dirname "$0")/torchrun.sh" "$2" train.py "$1" "${@:3}"
