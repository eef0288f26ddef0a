// What others need to know of a Softmax layer.
#pragma once

#include "core/forward.h"

namespace onnxverify::core {

/// An execution gives exactly 0 for a score this far below the row's greatest.
inline constexpr float kVanishingGap = 110;

/// Scores and offsets beyond this are too large to add safely. A Plan limits the scores to it.
inline constexpr float kHugeScore = 1e30F;
/// Where the graph does not subtract the maximum, a greatest score this near 0 neither overflows
/// the sum nor leaves it so small that underflow moves a weight by more than kSpelledOutUnderflow.
inline constexpr float kSpelledOutLimit = 60;
inline constexpr float kSpelledOutUnderflow = 0x1p-36F;

/// The mask of element j.
MaskEntry mask_of(Plan plan, const SoftmaxParameters& softmax, std::uint32_t j);

/// What the mask adds to element j, rounding included, or what it puts in its place.
template <class T>
Interval<T> mask_offset(const Forward<T>& forward, const Layer& layer, std::uint32_t j);

/// Element j's score after its mask, real or executed. Its lower end is -infinity if an execution
/// may overflow to that. Not for an entry that the mask blocks.
template <class T>
Interval<T> masked_score(const Forward<T>& forward, const Layer& layer, std::uint32_t j);

/// How far the logarithm of an executed weight can be from the real one, apart from underflow, for
/// a score at most `gap` below the row's greatest.
template <class T>
T softmax_log_error(Plan plan, Semantics semantics, const Layer& layer, T gap);

/// How far the weights of a row that is not empty can sum from 1.
template <class T>
T softmax_total_error(const Forward<T>& forward, const Layer& layer);

}  // namespace onnxverify::core
