// The two matrix kernels for a Cortex-M with a scalar floating-point unit: M4F, M7 and M33.
//
// Each sum starts from 0 and takes its terms in order, as the portable ones do, with one rounding a
// term in place of two. Compilers do not emit VLDM, which loads several weights at once.
#pragma once

#include "core/kernels/support.h"

namespace onnxverify::device::fpu {

using Term = core::ApplyTerm<float>;
static_assert(sizeof(Term) == 16 && offsetof(Term, center) == 4 && offsetof(Term, radius) == 8);

inline constexpr std::uint32_t kBlock = 8;
inline constexpr float kZeros[kBlock] = {};

// A term's factors are in s0 to s2 and its weights in s4 to s7. The three sums of eight outputs are
// in the registers from s8, s16 and s24.
// clang-format off
#define ONNXVERIFY_ONE_SUM(w, c, s, m) "vfma.f32 s" #c ", s" #w ", s0\n"
#define ONNXVERIFY_TWO_SUMS(w, c, s, m) ONNXVERIFY_ONE_SUM(w, c, s, m) \
  "vabs.f32 s" #w ", s" #w "\n vfma.f32 s" #s ", s" #w ", s1\n"
#define ONNXVERIFY_THREE_SUMS(w, c, s, m) ONNXVERIFY_TWO_SUMS(w, c, s, m) \
  "vfma.f32 s" #m ", s" #w ", s2\n"

#define ONNXVERIFY_EACH_TERM(LABEL, STEP) \
  LABEL ": ldr %[row], [%[term]], #4\n" \
  "vldmia %[term]!, {s0-s2}\n" \
  "add %[row], %[weights], %[row], lsl #2\n" \
  "vldmia %[row]!, {s4-s7}\n" \
  STEP(4, 8, 16, 24) STEP(5, 9, 17, 25) STEP(6, 10, 18, 26) STEP(7, 11, 19, 27) \
  "vldmia %[row], {s4-s7}\n" \
  STEP(4, 12, 20, 28) STEP(5, 13, 21, 29) STEP(6, 14, 22, 30) STEP(7, 15, 23, 31) \
  "cmp %[term], %[end]\n" \
  "bne " LABEL "b\n"

#define ONNXVERIFY_STORE(TARGET, a, b, c, d, e, f, g, h) \
  "cmp %[adds], #0\n beq 9f\n" \
  "vldmia %[" TARGET "], {s0-s7}\n" \
  "vadd.f32 s" #a ", s" #a ", s0\n vadd.f32 s" #b ", s" #b ", s1\n" \
  "vadd.f32 s" #c ", s" #c ", s2\n vadd.f32 s" #d ", s" #d ", s3\n" \
  "vadd.f32 s" #e ", s" #e ", s4\n vadd.f32 s" #f ", s" #f ", s5\n" \
  "vadd.f32 s" #g ", s" #g ", s6\n vadd.f32 s" #h ", s" #h ", s7\n" \
  "9: vstmia %[" TARGET "]!, {s" #a "-s" #h "}\n"

/// Eight outputs of a job that has terms, after which the targets that it has are moved on.
ONNXVERIFY_INLINE void apply_block(const Term* term, const Term* end, const float* weights,
                                   std::uint32_t adds, float*& center, float*& spread,
                                   float*& magnitude) {
  const float* row = kZeros;
  asm volatile(
      "vldmia %[row], {s8-s15}\n"
      "cmp %[spread], #0\n bne 4f\n"
      ONNXVERIFY_EACH_TERM("1", ONNXVERIFY_ONE_SUM)
      "b 7f\n"
      "4: vldmia %[row], {s16-s23}\n"
#ifndef ONNXVERIFY_INTERVALS_ONLY
      "cmp %[magnitude], #0\n beq 2f\n"
      "vldmia %[row], {s24-s31}\n"
      ONNXVERIFY_EACH_TERM("3", ONNXVERIFY_THREE_SUMS)
      ONNXVERIFY_STORE("magnitude", 24, 25, 26, 27, 28, 29, 30, 31)
      "b 6f\n"
#endif
      ONNXVERIFY_EACH_TERM("2", ONNXVERIFY_TWO_SUMS)
      "6:\n"
      ONNXVERIFY_STORE("spread", 16, 17, 18, 19, 20, 21, 22, 23)
      "7:\n"
      ONNXVERIFY_STORE("center", 8, 9, 10, 11, 12, 13, 14, 15)
      : [term] "+&r"(term), [row] "+&r"(row), [center] "+&r"(center), [spread] "+&r"(spread),
        [magnitude] "+&r"(magnitude)
      : [end] "r"(end), [weights] "r"(weights), [adds] "r"(adds)
      : "cc", "memory", "d0", "d1", "d2", "d3", "d4", "d5", "d6", "d7", "d8", "d9", "d10", "d11",
        "d12", "d13", "d14", "d15");
}
// clang-format on

inline void apply(const core::Apply<float>& job) {
  const Term* const end = job.terms + job.count;
  const float* weights = job.weights;
  const float* const last = weights + job.outputs;
  float* center = job.center;
  float* spread = job.spread;
  float* magnitude = core::kGoesBackward ? job.magnitude : nullptr;
  const bool adds = job.accumulates;
  for (std::uint32_t blocks = job.count != 0 ? job.outputs / kBlock : 0; blocks > 0; --blocks) {
    apply_block(job.terms, end, weights, adds, center, spread, magnitude);
    weights += kBlock;
  }
  for (; weights != last; ++weights) {
    float sums[3] = {};
    for (const Term* term = job.terms; term != end; ++term) {
      const float weight = weights[term->weights];
      sums[0] = __builtin_fmaf(weight, term->center, sums[0]);
      sums[1] = __builtin_fmaf(core::abs(weight), term->radius, sums[1]);
      sums[2] = __builtin_fmaf(core::abs(weight), term->magnitude, sums[2]);
    }
    const auto store = [adds](float*& target, float sum) __attribute__((always_inline)) {
      if (target != nullptr) {
        *target = adds ? sum + *target : sum;
        ++target;
      }
    };
    store(center, sums[0]);
    store(spread, sums[1]);
    if (core::kGoesBackward) {
      store(magnitude, sums[2]);
    }
  }
}

/// `Lanes` lanes from `lane` on, four columns at a time. Past the last column it repeats that one,
/// and drops the result.
template <std::uint32_t Lanes>
void combine_lanes(const core::Combine<float>& job, std::uint32_t lane) {
  constexpr std::uint32_t kColumns = 4;
  for (std::uint32_t first = 0; first < job.column_count; first += kColumns) {
    const std::uint32_t count = core::min(job.column_count - first, kColumns);
    const float* weights[kColumns];
    float sums[kColumns][Lanes];
    ONNXVERIFY_UNROLL for (std::uint32_t c = 0; c < kColumns; ++c) {
      weights[c] = job.weights + job.columns[c < count ? first + c : first] * job.weight_stride;
      ONNXVERIFY_UNROLL for (std::uint32_t v = 0; v < Lanes; ++v) {
        sums[c][v] = 0;
      }
    }
    const float* const source = job.source + lane;
    const std::uint32_t lanes = job.lanes;
    for (const core::CombineTerm *term = job.terms, *end = term + job.count; term != end; ++term) {
      const float* rows = source + term->neuron * lanes;
      ONNXVERIFY_UNROLL for (std::uint32_t c = 0; c < kColumns; ++c) {
        const float weight = weights[c][term->weights];
        ONNXVERIFY_UNROLL for (std::uint32_t v = 0; v < Lanes; ++v) {
          sums[c][v] = __builtin_fmaf(rows[v], weight, sums[c][v]);
        }
      }
    }
    float results[kColumns][Lanes];
    ONNXVERIFY_UNROLL for (std::uint32_t k = 0; k < kColumns * Lanes; ++k) {
      results[k / Lanes][k % Lanes] = sums[k / Lanes][k % Lanes];
    }
    for (std::uint32_t c = 0; c < count; ++c) {
      float* target = job.target + job.columns[first + c] * job.target_stride * lanes + lane;
      ONNXVERIFY_UNROLL for (std::uint32_t v = 0; v < Lanes; ++v) {
        target[v] = job.accumulates ? results[c][v] + target[v] : results[c][v];
      }
    }
  }
}

/// A device has at most four lanes.
inline void combine(const core::Combine<float>& job) {
  if (job.lanes == 4) {
    combine_lanes<4>(job, 0);
    return;
  }
  if (job.lanes >= 2) {
    combine_lanes<2>(job, 0);
  }
  if (job.lanes % 2 != 0) {
    combine_lanes<1>(job, job.lanes - 1);
  }
}

}  // namespace onnxverify::device::fpu
