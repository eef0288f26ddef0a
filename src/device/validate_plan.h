#pragma once

#include <cstdint>

#include "core/plan.h"

namespace onnxverify::device {

/// No count or offset in an image that is loaded, in words, reaches this. So a few of them can be
/// added, or turned into bytes, in 32 bits.
inline constexpr std::uint32_t kCountLimit = 1U << 25U;

/// a * b, or kCountLimit if that is less.
std::uint32_t times(std::uint32_t a, std::uint32_t b);

/// Whether `count` items from `first` lie within `size`.
inline bool within(std::uint32_t first, std::uint32_t count, std::uint32_t size) {
  return first <= size && count <= size - first;
}

template <class Record>
inline constexpr std::uint32_t kWordsOf = sizeof(Record) / sizeof(std::uint32_t);

/// Whether every pass over the Plan stays inside its `words` words and the workspace that its
/// Header states. `words` is below kCountLimit.
bool is_safe(core::Plan plan, std::uint32_t words);

}  // namespace onnxverify::device
