// Looks for two inputs that show an output depending on a later position.
#pragma once

#include <optional>
#include <vector>

#include "analysis/dependence.h"
#include "onnxverify/masks.h"
#include "proof/context.h"
#include "spec/query.h"

namespace onnxverify::analysis {

/// What the proof of causality has left open.
struct Suspects {
  std::vector<Position> input_positions;
  std::vector<Position> output_positions;
  /// The output elements that may depend on a later position.
  std::vector<std::uint32_t> outputs;
};

/// Both inputs lie in `which`, a case of `domain`, and meet one of its clauses. Under
/// Semantics::Real their exact outputs differ.
std::optional<Leak> find_leak(const proof::Context& context, const graph::Graph& graph,
                              const Suspects& suspects, const spec::Query& domain,
                              const spec::Case& which);

}  // namespace onnxverify::analysis
