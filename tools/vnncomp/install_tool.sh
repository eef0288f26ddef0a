#!/bin/sh
# VNN-COMP calls this once, as: install_tool.sh v1
set -eu

if [ "${1-}" != v1 ]; then
  echo "usage: install_tool.sh v1" >&2
  exit 1
fi
exec "$(dirname "$0")/../run" --version
