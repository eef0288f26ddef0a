#!/bin/sh
# VNN-COMP calls this for each instance, as:
#   run_instance.sh v1 CATEGORY MODEL PROPERTY RESULTS TIMEOUT
# It always exits 0. RESULTS gets sat and a witness, unsat, timeout, unknown or error.

if [ $# -ne 6 ] || [ "$1" != v1 ]; then
  echo "usage: run_instance.sh v1 CATEGORY MODEL PROPERTY RESULTS TIMEOUT" >&2
  exit 0
fi
program="${ONNXVERIFY:-$(dirname "$0")/../../build/onnxverify}"
"$program" compete --results "$5" --timeout "$6" -- "$3" "$4" || echo error >"$5"
exit 0
