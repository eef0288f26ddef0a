// The symbols and products of a Normalize layer.
#pragma once

#include <optional>

#include "core/plan.h"
#include "sdp/form_bounds.h"

namespace onnxverify::sdp {

struct DescribedNormalization {
  /// Its symbols and products are to follow those that there are now.
  Normalization normalization;
  std::vector<double> product_magnitudes;
  /// Of each group's inputs.
  std::vector<Interval> means;
  /// The real function of the inputs.
  std::vector<Interval> outputs;
};

/// `inputs` are in terms of all the symbols so far. Empty unless every group's deviations keep a
/// positive part along their centre.
std::optional<DescribedNormalization> describe_normalization(
    const FormBounds& bounds, const core::NormalizeParameters& parameters, const Forms& inputs);

}  // namespace onnxverify::sdp
