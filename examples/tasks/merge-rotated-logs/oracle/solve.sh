#!/bin/bash
set -euo pipefail

# awk ends every line with a newline, which cat would not.
awk 1 logs/worker.log.{11..1} logs/worker.log > worker-full.log
