// Which nodes the outputs need, and an order in which they can run.
#pragma once

#include <string>
#include <vector>

#include "import/call.h"
#include "import/onnx_model.h"

namespace onnxverify::import {

/// Positions in model.nodes: the file's own order wherever that can run. Fills the scope's
/// `producers` and `needed`, and refuses cycles and tensors defined twice or not at all.
std::vector<std::size_t> schedule(const OnnxModel& model, const std::vector<std::string>& outputs,
                                  Scope& scope);

}  // namespace onnxverify::import
