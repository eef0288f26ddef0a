// Decides whether a candidate input is a counterexample, by the contract.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "onnxverify/outcome.h"
#include "proof/context.h"
#include "spec/query.h"

namespace onnxverify::proof {

/// The float32 points of a case's box or, along an axis that has none, what its lower end
/// rounds to.
struct InwardBox {
  std::vector<float> lower;
  std::vector<float> upper;

  explicit InwardBox(const spec::Case& which);
};

/// The counterexample at `input`, a point of the inward box, if the evaluator's outputs there meet
/// a clause, and the point of the region behind it meets that clause's rows of inputs. Under
/// Semantics::Real the exact outputs must meet it too.
std::optional<Counterexample> confirm(const Context& context, const spec::Query& query,
                                      const spec::Case& which, std::span<const float> input);

}  // namespace onnxverify::proof
