// Bounds the difference network of each box, and says where the bound comes from.
#pragma once

#include <span>

#include "graph/graph.h"
#include "onnxverify/budget.h"
#include "plan/planner.h"
#include "spec/query.h"

namespace onnxverify::analysis {

/// `compiled` is the Host Plan of `graph`. The real function is taken at a real point of a box, and
/// the execution at the float32 that the point rounds to.
Budget find_budget(const graph::Graph& graph, const plan::CompiledPlan& compiled,
                   std::span<const spec::Case> cases, Options options);

}  // namespace onnxverify::analysis
