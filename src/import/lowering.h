// Lowers a whole model, node by node, and goes on past a node that fails so as to list them all.
#pragma once

#include "import/import.h"
#include "import/onnx_model.h"

namespace onnxverify::import {

/// With `default_to_zero`, a non-float input that the options leave unfixed is taken as zeros.
Inspection lower_model(const OnnxModel& model, const Options& options, bool default_to_zero);

}  // namespace onnxverify::import
