#pragma once

#include "core/kernels.h"

namespace onnxverify::simd {

/// The core's kernels on the widest vectors that this processor has.
template <class T>
const core::Kernels<T>& simd_kernels();

}  // namespace onnxverify::simd
