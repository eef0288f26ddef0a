// Float32 executions of a Graph, drawn from the contract's family. No code is shared with the core.
#pragma once

#include <vector>

#include "graph/graph.h"
#include "soundness/random.h"
#include "support/reference.h"

namespace onnxverify::soundness {

struct Style {
  /// See Machine.
  bool adversary = false;
  /// Whether scales, shifts and Adds may be folded into their neighbours.
  bool folds = false;
};

/// The value of every node. A node that is folded into the next has the value that it would have
/// had as the output. An overflow leaves a value that is not finite.
std::vector<reference::Tensor> execute(const graph::Graph& graph, const reference::Tensor& input,
                                       Style style, Random& random);

}  // namespace onnxverify::soundness
