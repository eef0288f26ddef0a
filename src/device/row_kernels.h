// The steps of the backward pass that treat each neuron by itself, for a tile of at most four lanes
// whose sums stay in registers. `Lanes` supplies the arithmetic: scalar, or one Helium vector.
//
// Terms are summed a word of neurons at a time, with one rounding each. That sum is wrong by at
// most g(depth) times the terms' magnitudes, so each intercept is first moved out by that share of
// itself, once for all lanes.
#pragma once

#include "core/kernels/portable.h"

namespace onnxverify::device::rows {

using core::abs;
using Tile = core::Tile<float>;

/// The share, for `terms` terms a neuron. It has room for its own rounding, and for the error of
/// the part that it adds.
inline float sum_error(const Tile& tile, std::uint32_t terms) {
  return core::growth<float>(terms * core::min(tile.size, core::kWordBits) +
                             2 * core::words_for(tile.size) + 4);
}

/// Calls `add(sums, row, j)` for each active neuron of [first, last), and adds the sums to the
/// constants.
template <class Lanes, class Add>
ONNXVERIFY_INLINE void sum_active(const Tile& tile, std::uint32_t first, std::uint32_t last,
                                  Add add) {
  const std::uint32_t lanes = tile.lanes;
  float* const coefficients = tile.coefficients;
  Lanes total(lanes);
  for (std::uint32_t word = first / core::kWordBits; word * core::kWordBits < last; ++word) {
    std::uint32_t rest = is_linked(core::Primitive::Concat)
                             ? core::word_within(tile.active, word, first, last)
                             : tile.active[word];
    if (rest == 0) {
      continue;
    }
    Lanes block(lanes);
    do {
      const std::uint32_t j = word * core::kWordBits + core::lowest_bit(rest);
      add(block, coefficients + j * lanes, j);
      rest &= rest - 1;
    } while (rest != 0);
    total.add(block);
  }
  total.add_to(tile.constant);
}

ONNXVERIFY_INLINE core::Interval<float> moved_out(float lower, float upper, float share) {
  return {__builtin_fmaf(-share, abs(lower), lower), __builtin_fmaf(share, abs(upper), upper)};
}

/// Whether any layer has lines that are not a ReLU's.
inline constexpr bool kHasSlopes =
    (ONNXVERIFY_FUNCTIONS >> 1U) != 0 || is_linked(core::Primitive::Max) ||
    is_linked(core::Primitive::Product) || is_linked(core::Primitive::Softmax) ||
    is_linked(core::Primitive::Normalize);

template <class Lanes>
ONNXVERIFY_FLAT void substitute_lines(const Tile& tile, const core::LineArrays<float>& given) {
  const core::LineArrays<float> lines = given;
  const float share = sum_error(tile, 1);
  sum_active<Lanes>(tile, 0, tile.size, [&](Lanes& sums, float* row, std::uint32_t j) {
    const auto intercepts = moved_out(lines.lower_intercept[j], lines.upper_intercept[j], share);
    if (kHasSlopes && lines.lower_slope != nullptr) {
      sums.add_and_scale(row, intercepts, {lines.lower_slope[j], lines.upper_slope[j]});
    } else {
      sums.add_least(row, intercepts);
    }
  });
}

/// A term is a * shift - abs(a) * slack.
template <class Lanes>
ONNXVERIFY_FLAT void substitute_affine(const Tile& tile, const core::AffineArrays<float>& given) {
  const core::AffineArrays<float> affine = given;
  const float share = sum_error(tile, 2);
  sum_active<Lanes>(tile, 0, tile.size, [&](Lanes& sums, float* row, std::uint32_t j) {
    const std::uint32_t k = j % affine.period;
    const float shift = affine.shift != nullptr ? affine.shift[k] : 0;
    const float slack = affine.slack[j];
    sums.add_around(row, shift, __builtin_fmaf(share, abs(shift) + slack, slack));
    if (is_linked(core::Primitive::ScaleShift) && affine.scale != nullptr) {
      sums.scale(row, affine.scale[k]);
    }
  });
}

/// CROWN's lines, straight from the input's bounds. From the least normal number up, a ReLU is the
/// identity in every execution and costs nothing.
///
/// Otherwise widen the bounds to l <= 0 <= h, with half-width w. The chord's slope c is in [0, 1]
/// and at most 3u short, so c * (x - l) passes under the ReLU at h by at most 6u w. Rounding a * c
/// costs 2u w abs(a), and rounding c * l under u w. The lower slope multiplies exactly. Dust covers
/// what underflows, here or in the execution.
template <class Lanes>
ONNXVERIFY_FLAT void substitute_relu(const Tile& tile, const float* lower, const float* upper) {
  constexpr float kDust = core::kDust<float>;
  constexpr float kLeast = core::kLeastNormal<float>;
  const float outward = 1 + sum_error(tile, 1);
  sum_active<Lanes>(tile, 0, tile.size, [&](Lanes& sums, float* row, std::uint32_t j) {
    const auto low = __builtin_bit_cast(std::int32_t, lower[j]);
    if (low >= __builtin_bit_cast(std::int32_t, kLeast)) {
      return;
    }
    const auto high = __builtin_bit_cast(std::int32_t, upper[j]);
    const float l = __builtin_bit_cast(float, low&(low >> 31));
    const float h = __builtin_bit_cast(float, high & ~(high >> 31));
    const float half = 0.5F * h;
    const float width = __builtin_fmaf(-0.5F, l, half) + kLeast;
    const float chord = half / width;
    const float padding = __builtin_fmaf(10 * core::kUnit<float>, width, kDust);
    sums.add_and_scale(row, {-kDust, __builtin_fmaf(-l, chord, padding) * outward},
                       {h > -l ? 1.0F : 0.0F, chord});
  });
}

/// Moves the rows and charges for their merges in one pass. A target that is not live is 0.
template <class Lanes>
ONNXVERIFY_FLAT void scatter(const Tile& tile, const core::Scatter<float>& given) {
  const core::Scatter<float> job = given;
  const std::uint32_t lanes = tile.lanes;
  const bool charges = !core::is_zero(job.merge_error);
  const float on_magnitude = job.merge_error * (1 + sum_error(tile, 1));
  sum_active<Lanes>(tile, job.first, job.last, [&](Lanes& sums, float* row, std::uint32_t j) {
    const std::uint32_t own = j - job.first;
    const std::uint32_t* member = job.index != nullptr ? job.index + j * job.width : &own;
    const std::uint32_t* const end = member + job.width;
    float magnitude = 0;
    do {
      const std::uint32_t i = *member++;
      const std::uint32_t word = i / core::kWordBits;
      const std::uint32_t bit = 1U << (i % core::kWordBits);
      if (i == core::kNoElement || (job.target_live[word] & bit) == 0) {
        continue;
      }
      const std::uint32_t active = job.target_active[word];
      job.target_active[word] = active | bit;
      sums.move(row, job.sign, job.target + i * lanes, (active & bit) != 0);
      if (charges) {
        magnitude += core::max(-job.target_lower[i], job.target_upper[i]);
      }
    } while (member != end);
    if (charges) {
      sums.add_around(row, 0, __builtin_fmaf(magnitude, on_magnitude, core::kDust<float>));
    }
  });
}

}  // namespace onnxverify::device::rows
