// A plain interpreter of the Graph in long double: the tests' stand-in for real arithmetic.
// It shares no code with the core, and takes its elementary functions from libm.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace onnxverify::reference {

using Tensor = std::vector<long double>;

/// The real function. A LooseRound is a Round, and an approximate activation is the named one.
long double activate(const core::Activation& activation, long double x);

/// The value of every node, by NodeId. A Constant is its `values`, whatever its radius.
std::vector<Tensor> run_nodes(const graph::Graph& graph, const Tensor& input);

/// The joined outputs.
Tensor run(const graph::Graph& graph, const Tensor& input);

}  // namespace onnxverify::reference
