// Kernels on Helium, the Cortex-M55's vectors of four floats. Each sum starts from 0 and takes its
// terms in order. Helium always rounds to nearest and flushes subnormals to zero. Compilers emit
// neither its loops without overhead nor its offsets, so the two inner loops are assembly.
#pragma once

#include <arm_mve.h>

#include "core/kernels/portable.h"

namespace onnxverify::device::helium {

inline constexpr std::uint32_t kWidth = 4;

ONNXVERIFY_INLINE void store(float32x4_t sum, float* target, mve_pred16_t some, bool adds) {
  vstrwq_p_f32(target, adds ? vaddq_f32(sum, vldrwq_z_f32(target, some)) : sum, some);
}

// A term's factors are in integer registers, and the sums of one vector of weights are `c`, `s`,
// `m`.
// clang-format off
#define ONNXVERIFY_ONE_SUM(c, s, m) "vfma.f32 %q[" #c "], q7, %[center]\n"
#define ONNXVERIFY_TWO_SUMS(c, s, m) ONNXVERIFY_ONE_SUM(c, s, m) \
  "vabs.f32 q7, q7\n vfma.f32 %q[" #s "], q7, %[radius]\n"
#define ONNXVERIFY_THREE_SUMS(c, s, m) ONNXVERIFY_TWO_SUMS(c, s, m) \
  "vfma.f32 %q[" #m "], q7, %[magnitude]\n"
#define ONNXVERIFY_WEIGHTS(offset) "vldrw.u32 q7, [%[row], #" #offset "]\n"

#define ONNXVERIFY_EACH_TERM(BODY) \
  asm volatile( \
      "wls lr, %[count], 2f\n" \
      "1: ldrd %[row], %[center], [%[term]], #16\n" \
      "ldrd %[radius], %[magnitude], [%[term], #-8]\n" \
      "add %[row], %[weights], %[row], lsl #2\n" \
      BODY \
      "le lr, 1b\n 2:\n" \
      : [term] "+&r"(term), [row] "=&r"(spare[0]), [center] "=&r"(spare[1]), \
        [radius] "=&r"(spare[2]), [magnitude] "=&r"(spare[3]), [a] "+w"(sums[0]), \
        [b] "+w"(sums[1]), [c] "+w"(sums[2]), [d] "+w"(sums[3]), [e] "+w"(sums[4]), \
        [f] "+w"(sums[5]) \
      : [count] "r"(job.count), [weights] "r"(job.weights + first) \
      : "lr", "q7", "memory")

/// As many vectors of outputs from `first` as have their sums in six registers or, if not `Whole`, the
/// part of one that is left.
template <int Sums, bool Whole>
ONNXVERIFY_INLINE void apply_block(const core::Apply<float>& job, std::uint32_t first) {
  static_assert(sizeof *job.terms == 16 && offsetof(core::ApplyTerm<float>, radius) == 8);
  constexpr int kVectors = Whole ? 6 / Sums : 1;
  const mve_pred16_t some = vctp32q(job.outputs - first);
  const core::ApplyTerm<float>* term = job.terms;
  [[maybe_unused]] std::uint32_t spare[4];
  const float32x4_t zero = vdupq_n_f32(0);
  float32x4_t sums[6] = {zero, zero, zero, zero, zero, zero};
  if constexpr (!Whole) {
    const float* const weights = job.weights + first;
    for (const auto* const end = term + job.count; term != end; ++term) {
      const float32x4_t weight = vldrwq_z_f32(weights + term->weights, some);
      sums[0] = vfmaq_n_f32(sums[0], weight, term->center);
      sums[1] = vfmaq_n_f32(sums[1], vabsq_f32(weight), term->radius);
      sums[2] = vfmaq_n_f32(sums[2], vabsq_f32(weight), term->magnitude);
    }
  } else if constexpr (Sums == 3) {
    ONNXVERIFY_EACH_TERM(ONNXVERIFY_WEIGHTS(0) ONNXVERIFY_THREE_SUMS(a, b, c)
                         ONNXVERIFY_WEIGHTS(16) ONNXVERIFY_THREE_SUMS(d, e, f));
  } else if constexpr (Sums == 2) {
    ONNXVERIFY_EACH_TERM(ONNXVERIFY_WEIGHTS(0) ONNXVERIFY_TWO_SUMS(a, b,)
                         ONNXVERIFY_WEIGHTS(16) ONNXVERIFY_TWO_SUMS(c, d,)
                         ONNXVERIFY_WEIGHTS(32) ONNXVERIFY_TWO_SUMS(e, f,));
  } else {
    ONNXVERIFY_EACH_TERM(ONNXVERIFY_WEIGHTS(0) ONNXVERIFY_ONE_SUM(a,,)
                         ONNXVERIFY_WEIGHTS(16) ONNXVERIFY_ONE_SUM(b,,)
                         ONNXVERIFY_WEIGHTS(32) ONNXVERIFY_ONE_SUM(c,,)
                         ONNXVERIFY_WEIGHTS(48) ONNXVERIFY_ONE_SUM(d,,)
                         ONNXVERIFY_WEIGHTS(64) ONNXVERIFY_ONE_SUM(e,,)
                         ONNXVERIFY_WEIGHTS(80) ONNXVERIFY_ONE_SUM(f,,));
  }
  // clang-format on
  float* const targets[3] = {job.center, job.spread, job.magnitude};
  if (job.accumulates) {
    ONNXVERIFY_UNROLL for (int k = 0; k < Sums * kVectors; ++k) {
      const float* target = targets[k % Sums] + first + k / Sums * kWidth;
      sums[k] = vaddq_f32(sums[k], Whole ? vldrwq_f32(target) : vldrwq_z_f32(target, some));
    }
  }
  ONNXVERIFY_UNROLL for (int k = 0; k < Sums * kVectors; ++k) {
    float* target = targets[k % Sums] + first + k / Sums * kWidth;
    Whole ? vstrwq_f32(target, sums[k]) : vstrwq_p_f32(target, sums[k], some);
  }
}

template <int Sums>
void apply_sums(const core::Apply<float>& job) {
  constexpr std::uint32_t kBlock = 6 / Sums * kWidth;
  std::uint32_t first = 0;
  for (; job.outputs - first >= kBlock; first += kBlock) {
    apply_block<Sums, true>(job, first);
  }
  for (; first < job.outputs; first += kWidth) {
    apply_block<Sums, false>(job, first);
  }
}

ONNXVERIFY_OWN_FRAME void apply(const core::Apply<float>& job) {
  if (core::kGoesBackward && job.magnitude != nullptr) {
    apply_sums<3>(job);
  } else if (job.spread != nullptr) {
    apply_sums<2>(job);
  } else {
    apply_sums<1>(job);
  }
}

/// A device's lanes, at most four, are one vector. A narrower row is read with up to three words
/// after it, which are in the workspace because the constants, columns and bits follow the tiles.
/// Past the last column a block repeats its first, and drops the result.
ONNXVERIFY_OWN_FRAME void combine(const core::Combine<float>& job) {
  static_assert(sizeof(core::CombineTerm) == 8 && offsetof(core::CombineTerm, weights) == 4);
  const std::uint32_t* const end = job.columns + job.column_count;
  for (const std::uint32_t* column = job.columns; column < end; column += 4) {
    const float* weights[4];
    float32x4_t sums[4];
    ONNXVERIFY_UNROLL for (int c = 0; c < 4; ++c) {
      weights[c] = job.weights + column[c < end - column ? c : 0] * job.weight_stride;
      sums[c] = vdupq_n_f32(0);
    }
    const core::CombineTerm* term = job.terms;
    std::uint32_t at = job.count;
    std::uint32_t offset = 0;
    asm volatile(
        "dls lr, %[at]\n"
        "1: ldrd %[at], %[offset], [%[term]], #8\n"
        "mla %[at], %[at], %[row_bytes], %[source]\n"
        "vldrw.u32 q7, [%[at]]\n"
        "ldr %[at], [%[w0], %[offset], lsl #2]\n vfma.f32 %q[a], q7, %[at]\n"
        "ldr %[at], [%[w1], %[offset], lsl #2]\n vfma.f32 %q[b], q7, %[at]\n"
        "ldr %[at], [%[w2], %[offset], lsl #2]\n vfma.f32 %q[c], q7, %[at]\n"
        "ldr %[at], [%[w3], %[offset], lsl #2]\n vfma.f32 %q[d], q7, %[at]\n"
        "le lr, 1b\n"
        : [term] "+&r"(term), [at] "+&r"(at), [offset] "=&r"(offset), [a] "+w"(sums[0]),
          [b] "+w"(sums[1]), [c] "+w"(sums[2]), [d] "+w"(sums[3])
        : [row_bytes] "r"(job.lanes * sizeof(float)), [source] "r"(job.source),
          [w0] "r"(weights[0]), [w1] "r"(weights[1]), [w2] "r"(weights[2]), [w3] "r"(weights[3])
        : "lr", "q7", "memory");
    const mve_pred16_t some = vctp32q(job.lanes);
    const std::uint32_t stride = job.target_stride * job.lanes;
    ONNXVERIFY_UNROLL for (int c = 0; c < 4; ++c) {
      if (c < end - column) {
        store(sums[c], job.target + column[c] * stride, some, job.accumulates);
      }
    }
  }
}

template <bool KeepsSlack>
ONNXVERIFY_INLINE float enclose_all(const core::Enclose<float>& given) {
  const core::Enclose<float> job = given;
  const core::portable::Enclosure<float> enclosure(job);
  std::uint32_t peak = core::to_bits(job.peak);
  for (std::uint32_t j = 0; j < job.count; j += kWidth) {
    const mve_pred16_t some = vctp32q(job.count - j);
    const float32x4_t center = vldrwq_z_f32(job.center_to_lower + j, some);
    const float32x4_t shifted = center + vldrwq_z_f32(job.shift + j, some);
    float32x4_t slack = KeepsSlack ? vldrwq_z_f32(job.magnitude_to_slack + j, some) : center;
    const float32x4_t radius = enclosure.radius<KeepsSlack>(
        vabsq_f32(center), vabsq_f32(shifted), vldrwq_z_f32(job.spread_to_upper + j, some),
        vldrwq_z_f32(job.shift_magnitude + j, some), slack);
    if constexpr (KeepsSlack) {
      vstrwq_p_f32(job.magnitude_to_slack + j, slack, some);
    }
    vstrwq_p_f32(job.center_to_lower + j, shifted - radius, some);
    vstrwq_p_f32(job.spread_to_upper + j, shifted + radius, some);
    peak = vmaxvq_p_u32(peak, vreinterpretq_u32_f32(vabsq_f32(vabsq_f32(shifted) + radius)), some);
  }
  return core::from_bits<float>(peak);
}

ONNXVERIFY_OWN_FRAME float enclose(const core::Enclose<float>& job) {
  return core::kGoesBackward && job.magnitude_to_slack != nullptr ? enclose_all<true>(job)
                                                                  : enclose_all<false>(job);
}

/// As thumb::relu, on the bits.
ONNXVERIFY_OWN_FRAME void relu(const float* lower, const float* upper, std::uint32_t size,
                               float* out_lower, float* out_upper,
                               const core::LineArrays<float>& /*lines*/) {
  asm volatile(
      "vmov.i32 q1, #0\n"
      "dlstp.32 lr, %[size]\n"
      "1: vldrw.u32 q0, [%[lower]], #16\n"
      "vqsub.s32 q2, q0, %[least]\n vshr.s32 q2, q2, #31\n vbic q0, q0, q2\n"
      "vstrw.32 q0, [%[out_lower]], #16\n"
      "vldrw.u32 q0, [%[upper]], #16\n"
      "vmax.s32 q0, q0, q1\n"
      "vstrw.32 q0, [%[out_upper]], #16\n"
      "letp lr, 1b\n"
      : [lower] "+&r"(lower), [upper] "+&r"(upper), [out_lower] "+&r"(out_lower),
        [out_upper] "+&r"(out_upper)
      : [size] "r"(size), [least] "r"(core::to_bits(core::kLeastNormal<float>))
      : "lr", "q0", "q1", "q2", "memory");
}

/// A sum for each lane of a tile, for row_kernels.h.
class Lanes {
 public:
  explicit Lanes(std::uint32_t count) : some_(vctp32q(count)) {}

  /// The least of a * y.
  void add_least(const float* row, core::Interval<float> y) {
    sums_ = vfmaq_f32(sums_, load(row), by_sign(load(row), y));
  }
  /// The same, and a is multiplied by the slope of that side.
  void add_and_scale(float* row, core::Interval<float> y, core::Interval<float> slopes) {
    const float32x4_t a = load(row);
    sums_ = vfmaq_f32(sums_, a, by_sign(a, y));
    vstrwq_p_f32(row, vmulq_f32(a, by_sign(a, slopes)), some_);
  }
  void add_around(const float* row, float center, float radius) {
    const float32x4_t a = load(row);
    sums_ = vfmaq_n_f32(vfmaq_n_f32(sums_, a, center), vabsq_f32(a), -radius);
  }
  void scale(float* row, float factor) const {
    vstrwq_p_f32(row, vmulq_n_f32(load(row), factor), some_);
  }
  void move(const float* row, float sign, float* target, bool adds) const {
    store(vmulq_n_f32(load(row), sign), target, some_, adds);
  }
  void add(const Lanes& other) { sums_ = vaddq_f32(sums_, other.sums_); }
  /// Rounds down.
  void add_to(float* constant) const {
    const float32x4_t sum = vaddq_f32(load(constant), sums_);
    vstrwq_p_f32(constant, vfmaq_n_f32(sum, vabsq_f32(sum), -3 * core::kUnit<float>), some_);
  }

 private:
  [[nodiscard]] float32x4_t load(const float* row) const { return vldrwq_z_f32(row, some_); }
  static float32x4_t by_sign(float32x4_t a, core::Interval<float> sides) {
    return vpselq_f32(vdupq_n_f32(sides.lower), vdupq_n_f32(sides.upper), vcmpgtq_n_f32(a, 0));
  }

  mve_pred16_t some_;
  float32x4_t sums_ = vdupq_n_f32(0);
};

}  // namespace onnxverify::device::helium
