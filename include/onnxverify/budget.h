// The float32 error budget: how far any execution can be from the real function.
#pragma once

#include <string>
#include <vector>

#include "onnxverify/onnxverify.h"

namespace onnxverify {

/// One layer that computes. Each bound is for its worst element, in the layer's own units.
struct LayerBudget {
  /// The ONNX node at which it starts. Constant scales and shifts that follow are part of it.
  std::string name;
  /// "Conv", "Normalize" and so on.
  std::string primitive;
  /// What the layer's own arithmetic adds.
  double rounding = 0;
  /// What the error of its inputs becomes.
  double input_shift = 0;
  /// Both together.
  double error = 0;
  /// The parts of the outputs' total budget that are due to its rounding, and to not knowing its
  /// slope over the region. Over all layers they sum to 1.
  double rounding_share = 0;
  double slope_share = 0;
};

struct Budget {
  /// Empty, or why there is no bound. Then `error` is infinite and there are no layers.
  std::string reason;
  /// For each output, at least abs(any float32 execution - the real function) over the region.
  std::vector<double> error;
  /// At least the magnitude of every output.
  double largest_output = 0;
  /// In the order in which they run.
  std::vector<LayerBudget> layers;
  std::vector<std::string> warnings;
};

/// Ignores the region's property, Options::method and Options::semantics. Past the timeout it goes
/// on with intervals, which are sound but loose, and warns of that.
Budget budget(const Verifier& verifier, const Options& options = {});

}  // namespace onnxverify
