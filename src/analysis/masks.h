// Describes each softmax's mask, and proves or refutes that a model is causal.
#pragma once

#include <cstddef>
#include <optional>

#include "graph/graph.h"
#include "onnxverify/masks.h"
#include "plan/planner.h"
#include "spec/query.h"

namespace onnxverify::analysis {

/// `compiled` is the Host Plan of `graph`. The clauses of `region` say which points of each box
/// belong to it; with null, the proof is structural. Throws Error if nothing has the axis.
MaskReport check_masks(const graph::Graph& graph, const plan::CompiledPlan& compiled,
                       const spec::Query* region, std::optional<std::size_t> causal_axis,
                       const Options& options);

}  // namespace onnxverify::analysis
