// Prices each layer's rounding from the affine chain that it stands in.
//
// A runtime may fold scales and shifts into the linear layer before or after them, and may join an
// Add into the sum before it. So a layer's allowance depends on its neighbours, as far as the next
// layer that is not affine. A tensor that is read twice is taken to be computed once.
#pragma once

#include <vector>

#include "core/plan.h"
#include "plan/steps.h"

namespace onnxverify::plan {

struct Price {
  core::Rounding rounding{};
  /// The magnitude of the shifts before the layer that may be folded through it.
  double hidden_shift = 0;
  /// For a Product, that is its first input's, and this its second's.
  double second_hidden_shift = 0;
  /// For an Add: the terms of the sum that made its second input.
  std::uint32_t second_terms = 0;
  /// For a Linear layer: the terms that an Add after it may join to its sums.
  std::uint32_t joined_terms = 0;
  /// For a Product: the most that the magnitudes of one sum's terms may total.
  float sum_limit = 0;
  /// For a Linear layer: the total magnitude of each output channel's weights.
  std::vector<double> weight_sums;
};

std::vector<Price> price_chains(const std::vector<Step>& steps);

}  // namespace onnxverify::plan
