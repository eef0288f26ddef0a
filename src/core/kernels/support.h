// What the kernel bodies need in scope. Include it outside any SIMD target.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "core/bits.h"
#include "core/functions/relu.h"
#include "core/kernels.h"
#include "core/padding.h"
#include "core/plan.h"

#define ONNXVERIFY_UNROLL _Pragma("GCC unroll 16")
#define ONNXVERIFY_INLINE_LAMBDA __attribute__((always_inline))

namespace onnxverify::core {

/// Lines that differ from lane to lane come from search, which a device does not have.
inline constexpr bool kTunes = !kOnDevice;

}  // namespace onnxverify::core
