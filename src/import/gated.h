// Activations that exporters spell out as x times a gate of x: swish, hard swish and both GELUs.
// Bounding the two factors apart would forget that they move together.
#pragma once

#include "import/builder.h"

namespace onnxverify::import {

/// If the Product or Scale `last` completes such a function, a new node that is that function of x;
/// otherwise `last`.
NodeId recognise_gated(Builder& builder, NodeId last);

/// ONNX Runtime fuses a GELU even if a constant is only roughly right (1.41421), and then uses the
/// true one. For such a factor, the further roundings that reach the true one; otherwise 0.
std::uint32_t roundings_to_gelu_constant(double factor);

}  // namespace onnxverify::import
