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

/// One row of scores. Call `find_greatest` first.
template <class T>
struct SoftmaxRow {
  const Forward<T>& forward;
  const Layer& layer;
  const SoftmaxParameters& softmax;
  std::uint32_t first;
  /// The greatest lower and the greatest upper bound of a score.
  Interval<T> greatest = {-kInfinity<T>, -kInfinity<T>};
  bool has_entry = false;

  void find_greatest() {
    for (std::uint32_t k = 0; k < softmax.width; ++k) {
      if (!blocked(k)) {
        has_entry = true;
        greatest = {max(score(k).lower, greatest.lower), max(score(k).upper, greatest.upper)};
      }
    }
  }

  [[nodiscard]] MaskEntry mask(std::uint32_t k) const {
    return mask_of(forward.plan(), softmax, first + k);
  }
  [[nodiscard]] bool blocked(std::uint32_t k) const {
    return mask(k).kind == MaskEntry::Kind::Blocks;
  }
  [[nodiscard]] Interval<T> score(std::uint32_t k) const {
    return masked_score(forward, layer, first + k);
  }
  [[nodiscard]] T log_error(std::uint32_t k) const {
    const T error = softmax_log_error(forward.plan(), forward.semantics(), layer,
                                      up(greatest.upper - score(k).lower));
    if (softmax.logarithm == 0) {
      return error;
    }
    // As x - L, a logarithm has the error of L, which is as large as the greatest score.
    const T on_greatest = forward.execution_error(softmax.spelled_out != 0 ? 32 : 2);
    return up<2>(error + on_greatest * greatest.magnitude());
  }
  /// Whether its weight can be more than dust.
  [[nodiscard]] bool matters(std::uint32_t k) const {
    return !blocked(k) && !(up(score(k).upper + kVanishingGap) < greatest.lower);
  }
  [[nodiscard]] T underflow() const {
    return softmax.spelled_out != 0 ? kSpelledOutUnderflow : kDust<T>;
  }
};

}  // namespace onnxverify::core
