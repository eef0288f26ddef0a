// The two matrix kernels on Helium, the Cortex-M55's vectors of four floats. Each sum starts from 0
// and takes its terms in order. Helium always rounds to nearest and flushes subnormals to zero.
#pragma once

#include <arm_mve.h>

#include "core/kernels/support.h"

namespace onnxverify::device::helium {

inline constexpr std::uint32_t kWidth = 4;

ONNXVERIFY_INLINE void store(float32x4_t sum, float* target, mve_pred16_t some, bool adds) {
  vstrwq_p_f32(target, adds ? vaddq_f32(sum, vldrwq_z_f32(target, some)) : sum, some);
}

/// `Vectors` whole vectors of outputs from `first` or, if that is 0, the part of one that is left.
template <int Sums, int Vectors>
ONNXVERIFY_INLINE void apply_block(const core::Apply<float>& job, std::uint32_t first) {
  constexpr int kHeld = Vectors == 0 ? 1 : Vectors;
  const mve_pred16_t some = vctp32q(job.outputs - first);
  float32x4_t sums[Sums][kHeld];
  ONNXVERIFY_UNROLL for (int k = 0; k < Sums * kHeld; ++k) {
    sums[k / kHeld][k % kHeld] = vdupq_n_f32(0);
  }
  const float* const weights = job.weights + first;
  for (const auto *term = job.terms, *end = term + job.count; term != end; ++term) {
    const float factors[3] = {term->center, term->radius, term->magnitude};
    ONNXVERIFY_UNROLL for (int v = 0; v < kHeld; ++v) {
      const float* row = weights + term->weights + v * kWidth;
      float32x4_t weight = Vectors == 0 ? vldrwq_z_f32(row, some) : vldrwq_f32(row);
      ONNXVERIFY_UNROLL for (int s = 0; s < Sums; ++s) {
        weight = s == 1 ? vabsq_f32(weight) : weight;
        sums[s][v] = vfmaq_n_f32(sums[s][v], weight, factors[s]);
      }
    }
  }
  float* const targets[3] = {job.center, job.spread, job.magnitude};
  ONNXVERIFY_UNROLL for (int k = 0; k < Sums * kHeld; ++k) {
    store(sums[k / kHeld][k % kHeld], targets[k / kHeld] + first + k % kHeld * kWidth, some,
          job.accumulates);
  }
}

/// There are eight vector registers.
template <int Sums, int Vectors>
void apply_sums(const core::Apply<float>& job) {
  std::uint32_t first = 0;
  for (; job.outputs - first >= Vectors * kWidth; first += Vectors * kWidth) {
    apply_block<Sums, Vectors>(job, first);
  }
  for (; first < job.outputs; first += kWidth) {
    apply_block<Sums, 0>(job, first);
  }
}

inline void apply(const core::Apply<float>& job) {
  if (core::kGoesBackward && job.magnitude != nullptr) {
    apply_sums<3, 2>(job);
  } else if (job.spread != nullptr) {
    apply_sums<2, 2>(job);
  } else {
    apply_sums<1, 4>(job);
  }
}

/// A device's lanes, at most four, are one vector. Past the last column a block repeats its first,
/// and drops the result.
inline void combine(const core::Combine<float>& job) {
  constexpr std::uint32_t kColumns = 4;
  const std::uint32_t lanes = job.lanes;
  const mve_pred16_t some = vctp32q(lanes);
  for (std::uint32_t first = 0; first < job.column_count; first += kColumns) {
    const std::uint32_t count = core::min(job.column_count - first, kColumns);
    const float* weights[kColumns];
    float32x4_t sums[kColumns];
    ONNXVERIFY_UNROLL for (std::uint32_t c = 0; c < kColumns; ++c) {
      weights[c] = job.weights + job.columns[c < count ? first + c : first] * job.weight_stride;
      sums[c] = vdupq_n_f32(0);
    }
    for (const core::CombineTerm *term = job.terms, *end = term + job.count; term != end; ++term) {
      const float32x4_t rows = vldrwq_z_f32(job.source + term->neuron * lanes, some);
      ONNXVERIFY_UNROLL for (std::uint32_t c = 0; c < kColumns; ++c) {
        sums[c] = vfmaq_n_f32(sums[c], rows, weights[c][term->weights]);
      }
    }
    ONNXVERIFY_UNROLL for (std::uint32_t c = 0; c < kColumns; ++c) {
      if (c < count) {
        store(sums[c], job.target + job.columns[first + c] * job.target_stride * lanes, some,
              job.accumulates);
      }
    }
  }
}

}  // namespace onnxverify::device::helium
