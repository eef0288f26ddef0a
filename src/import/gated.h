// Activations that exporters spell out as x times a gate of x: swish, hard swish and both GELUs.
// Bounding the two factors apart would forget that they move together.
#pragma once

#include "import/builder.h"

namespace onnxverify::import {

/// If the Product or Scale `last` completes such a function, a new node that is that function of x;
/// otherwise `last`.
NodeId recognise_gated(Builder& builder, NodeId last);

}  // namespace onnxverify::import
