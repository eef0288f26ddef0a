// The symbols of an Activation layer.
#pragma once

#include <optional>

#include "core/activation.h"
#include "sdp/symbols.h"

namespace onnxverify::sdp {

struct DescribedNeuron {
  ActivationSymbol symbol;
  /// If the function is two straight lines there, its symbol is that of a ReLU at their kink. The
  /// bend is still to be set.
  std::optional<Hinge> hinge;
};

/// Empty where the function is as good as one line on `x`. The core must have a range for it there.
std::optional<DescribedNeuron> describe_neuron(const core::Activation& activation, Interval x,
                                               core::Semantics semantics, std::uint32_t neuron);

/// Where the function turns, if it is two straight lines on `x`.
std::optional<double> kink_of(const core::Activation& activation, Interval x);

}  // namespace onnxverify::sdp
