#pragma once

#include "core/kernels.h"

namespace onnxverify::device {

/// The portable table or, on a Cortex-M with a floating-point unit, that table with tuned entries.
const core::Kernels<float>& kernels();

}  // namespace onnxverify::device
