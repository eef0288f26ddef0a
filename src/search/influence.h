// How much each end of each neuron's bounds matters to the claims that are still open.
#pragma once

#include <vector>

#include "search/tighten.h"

namespace onnxverify::search {

struct Influence {
  core::End end;
  /// What the claims gain for each unit by which the gap between the neuron's lines shrinks.
  float weight;
  /// The part of all the splits that this end deserves.
  float share;
};

/// How fast the gap between the lines of a layer's activation shrinks as one end of `x` moves in.
float gap_rate(const core::Forward<float>& forward, const core::Layer& layer,
               core::Interval<float> x, bool upper);

/// For each layer, in the order of its neurons. It is the chain rule from the open clauses back
/// through the bounds, on CROWN's slopes, and costs one CROWN.
std::vector<std::vector<Influence>> find_influences(Tuner& tuner, const plan::Claims<float>& claims,
                                                    const Ledger& ledger);

}  // namespace onnxverify::search
