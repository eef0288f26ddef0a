#!/bin/sh
# VNN-COMP calls this before each instance, as: prepare_instance.sh v1 CATEGORY MODEL PROPERTY
# Nothing is converted or tuned beforehand, so it only checks that the program is there.
set -eu

if [ $# -ne 4 ] || [ "$1" != v1 ]; then
  echo "usage: prepare_instance.sh v1 CATEGORY MODEL PROPERTY" >&2
  exit 1
fi
exec "${ONNXVERIFY:-$(dirname "$0")/../../build/onnxverify}" --version
