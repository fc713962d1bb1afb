#!/usr/bin/env bash
# Installs what mxlite is timed against, in two environments under the given folder.
set -euo pipefail
peers=$1

environment() {
  local folder=$peers/$1
  shift
  [ -e "$folder/ready" ] && return
  python3 -m venv "$folder"
  "$folder/bin/pip" install --quiet "$@"
  "$folder/bin/pip" uninstall --quiet --yes openvino-telemetry 2>/dev/null # it would call home
  touch "$folder/ready"
}

environment mxnet mxnet==1.9.1 numpy==1.23.5 'scipy<1.12' # the last NumPy that it imports with
environment modern torch==2.13.0 numpy jax onnx onnxruntime openvino matplotlib
