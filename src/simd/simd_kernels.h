#pragma once

#include <vector>

#include "core/kernels.h"

namespace onnxverify::simd {

/// The core's kernels on each kind of vector that this processor has, the widest first.
template <class T>
std::vector<const core::Kernels<T>*> supported_kernels();

template <class T>
const core::Kernels<T>& simd_kernels() {
  static const core::Kernels<T>* const kWidest = supported_kernels<T>().front();
  return *kWidest;
}

}  // namespace onnxverify::simd
