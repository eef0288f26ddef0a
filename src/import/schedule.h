// The order in which to lower the nodes of a graph.
#pragma once

#include <string>
#include <vector>

#include "import/call.h"

namespace onnxverify::import {

using Names = std::unordered_set<std::string_view>;

/// The positions of the nodes that `outputs` depend on, each after those that it reads, and
/// otherwise in the file's order. `given` are the tensors that none of them makes. Adds to the
/// scope's `producers` and `needed`.
std::vector<std::size_t> schedule(const std::vector<OnnxNode>& nodes, const Names& given,
                                  const std::vector<std::string>& outputs, Scope& scope);

}  // namespace onnxverify::import
