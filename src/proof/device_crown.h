// A device's CROWN on the host, step for step, so that it has a soft-float board's bits.
#pragma once

#include "proof/crown.h"

namespace onnxverify::proof {

/// Bounds every layer over the Crown's box and, with `bounds_outputs`, refines the outputs too.
/// Returns false at a fault.
bool propagate_as_device(Crown<float>& crown, bool bounds_outputs);

}  // namespace onnxverify::proof
