// The two matrix kernels, and the lanes of a tile, for a Cortex-M with a scalar floating-point
// unit: M4F, M7 and M33.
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

// A term's factors are in s0 to s2. The sums of eight outputs begin at s8, s16 and s24.
// clang-format off
#define ONNXVERIFY_ONE_SUM(w, c, s, m) "vfma.f32 s" #c ", s" #w ", s0\n"
#define ONNXVERIFY_TWO_SUMS(w, c, s, m) ONNXVERIFY_ONE_SUM(w, c, s, m) \
  "vabs.f32 s" #w ", s" #w "\n vfma.f32 s" #s ", s" #w ", s1\n"
#define ONNXVERIFY_THREE_SUMS(w, c, s, m) ONNXVERIFY_TWO_SUMS(w, c, s, m) \
  "vfma.f32 s" #m ", s" #w ", s2\n"

// With fewer than three sums, s24 to s31 are free to hold all eight weights.
#define ONNXVERIFY_EIGHT(STEP) \
  "vldmia %[row], {s24-s31}\n" \
  STEP(24, 8, 16, 0) STEP(25, 9, 17, 0) STEP(26, 10, 18, 0) STEP(27, 11, 19, 0) \
  STEP(28, 12, 20, 0) STEP(29, 13, 21, 0) STEP(30, 14, 22, 0) STEP(31, 15, 23, 0)
#define ONNXVERIFY_FOUR_AND_FOUR(STEP) \
  "vldmia %[row]!, {s4-s7}\n" \
  STEP(4, 8, 16, 24) STEP(5, 9, 17, 25) STEP(6, 10, 18, 26) STEP(7, 11, 19, 27) \
  "vldmia %[row], {s4-s7}\n" \
  STEP(4, 12, 20, 28) STEP(5, 13, 21, 29) STEP(6, 14, 22, 30) STEP(7, 15, 23, 31)

#define ONNXVERIFY_EACH_TERM(LABEL, BODY) \
  LABEL ": ldr %[row], [%[term]], #4\n" \
  "vldmia %[term]!, {s0-s2}\n" \
  "add %[row], %[weights], %[row], lsl #2\n" \
  BODY \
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
      ONNXVERIFY_EACH_TERM("1", ONNXVERIFY_EIGHT(ONNXVERIFY_ONE_SUM))
      "b 7f\n"
      "4: vldmia %[row], {s16-s23}\n"
#ifndef ONNXVERIFY_INTERVALS_ONLY
      "cmp %[magnitude], #0\n beq 2f\n"
      "vldmia %[row], {s24-s31}\n"
      ONNXVERIFY_EACH_TERM("3", ONNXVERIFY_FOUR_AND_FOUR(ONNXVERIFY_THREE_SUMS))
      ONNXVERIFY_STORE("magnitude", 24, 25, 26, 27, 28, 29, 30, 31)
      "b 6f\n"
#endif
      ONNXVERIFY_EACH_TERM("2", ONNXVERIFY_EIGHT(ONNXVERIFY_TWO_SUMS))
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

ONNXVERIFY_OWN_FRAME void apply(const core::Apply<float>& job) {
  const Term* const end = job.terms + job.count;
  const float* weights = job.weights;
  const float* const last = weights + job.outputs;
  float* center = job.center;
  float* spread = job.spread;
  float* magnitude = core::kGoesBackward ? job.magnitude : nullptr;
  const bool adds = job.accumulates;
  // Without optimization GCC cannot find the registers for the assembly.
#ifdef __OPTIMIZE__
  for (std::uint32_t blocks = job.count != 0 ? job.outputs / kBlock : 0; blocks > 0; --blocks) {
    apply_block(job.terms, end, weights, adds, center, spread, magnitude);
    weights += kBlock;
  }
#endif
  for (; weights != last; ++weights) {
    float sums[3] = {};
    for (const Term* term = job.terms; term != end; ++term) {
      const float weight = weights[term->weights];
      sums[0] = __builtin_fmaf(weight, term->center, sums[0]);
      sums[1] = __builtin_fmaf(core::abs(weight), term->radius, sums[1]);
      sums[2] = __builtin_fmaf(core::abs(weight), term->magnitude, sums[2]);
    }
    const auto store = [adds](float*& target, float sum) ONNXVERIFY_INLINE_LAMBDA {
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

/// A sum for each lane of a tile, for row_kernels.h.
class Lanes {
 public:
  ONNXVERIFY_INLINE explicit Lanes(std::uint32_t count) : count_(count) {
    sums_[0] = sums_[1] = sums_[2] = sums_[3] = 0;
  }

  /// The least of a * y.
  void add_least(const float* row, core::Interval<float> y) {
    each([&](int k) ONNXVERIFY_INLINE_LAMBDA {
      sums_[k] = __builtin_fmaf(row[k], row[k] > 0 ? y.lower : y.upper, sums_[k]);
    });
  }
  /// The same, and a is multiplied by the slope of that side.
  void add_and_scale(float* row, core::Interval<float> y, core::Interval<float> slopes) {
    each([&](int k) ONNXVERIFY_INLINE_LAMBDA {
      if (const float a = row[k]; a > 0) {
        sums_[k] = __builtin_fmaf(a, y.lower, sums_[k]);
        row[k] = a * slopes.lower;
      } else {
        sums_[k] = __builtin_fmaf(a, y.upper, sums_[k]);
        row[k] = a * slopes.upper;
      }
    });
  }
  void add_around(const float* row, float center, float radius) {
    each([&](int k) ONNXVERIFY_INLINE_LAMBDA {
      sums_[k] =
          __builtin_fmaf(-core::abs(row[k]), radius, __builtin_fmaf(row[k], center, sums_[k]));
    });
  }
  void scale(float* row, float factor) const {
    each([&](int k) ONNXVERIFY_INLINE_LAMBDA { row[k] *= factor; });
  }
  ONNXVERIFY_INLINE void move(const float* row, float sign, float* target, bool adds) const {
    if (adds) {
      each([&](int k)
               ONNXVERIFY_INLINE_LAMBDA { target[k] = __builtin_fmaf(row[k], sign, target[k]); });
    } else {
      each([&](int k) ONNXVERIFY_INLINE_LAMBDA { target[k] = row[k] * sign; });
    }
  }
  void add(const Lanes& other) {
    ONNXVERIFY_UNROLL for (int k = 0; k < 4; ++k) {
      sums_[k] += other.sums_[k];
    }
  }
  /// Rounds down.
  void add_to(float* constant) const {
    each([&](int k) ONNXVERIFY_INLINE_LAMBDA {
      const float sum = constant[k] + sums_[k];
      constant[k] = __builtin_fmaf(-3 * core::kUnit<float>, core::abs(sum), sum);
    });
  }

 private:
  template <class Step>
  ONNXVERIFY_INLINE void each(Step step) const {
    if (count_ > 2) {
      if (count_ > 3) {
        step(3);
      }
      step(2);
      step(1);
    } else if (count_ > 1) {
      step(1);
    }
    step(0);
  }

  std::uint32_t count_;
  float sums_[4];
};

// A column's sums are four registers from s8, s12, s16 or s20, and a term's row is in s0 to s3.
// clang-format off
#define ONNXVERIFY_TWO_LANES(w, a, b, c, d) \
  "vfma.f32 s" #a ", s0, " w "\n vfma.f32 s" #b ", s1, " w "\n"
#define ONNXVERIFY_THREE_LANES(w, a, b, c, d) ONNXVERIFY_TWO_LANES(w, a, b, c, d) \
  "vfma.f32 s" #c ", s2, " w "\n"
#define ONNXVERIFY_FOUR_LANES(w, a, b, c, d) ONNXVERIFY_THREE_LANES(w, a, b, c, d) \
  "vfma.f32 s" #d ", s3, " w "\n"

// VLDR takes no index, so two weights come through the integer registers.
#define ONNXVERIFY_TWO_WEIGHTS(first, second) \
  "ldr %[at], [%[" first "], %[offset], lsl #2]\n" \
  "ldr %[spare], [%[" second "], %[offset], lsl #2]\n" \
  "vmov s4, s5, %[at], %[spare]\n"

#define ONNXVERIFY_EACH_ROW(LABEL, LAST, STEP) \
  LABEL ": ldrd %[at], %[offset], [%[term]], #8\n" \
  "mla %[at], %[at], %[row_bytes], %[source]\n" \
  "vldmia %[at], {s0-" LAST "}\n" \
  ONNXVERIFY_TWO_WEIGHTS("w0", "w1") STEP("s4", 8, 9, 10, 11) STEP("s5", 12, 13, 14, 15) \
  ONNXVERIFY_TWO_WEIGHTS("w2", "w3") STEP("s4", 16, 17, 18, 19) STEP("s5", 20, 21, 22, 23) \
  "cmp %[term], %[end]\n" \
  "bne " LABEL "b\n"

/// Four columns of a job that has terms. A row of one lane is read with the word after it, which is in the
/// workspace because the constants follow the tiles; that lane is never used.
ONNXVERIFY_INLINE void combine_block(const core::Combine<float>& job, const float* const (&weights)[4],
                                     float (&sums)[16]) {
  static_assert(sizeof(core::CombineTerm) == 8 && offsetof(core::CombineTerm, weights) == 4);
  const core::CombineTerm* term = job.terms;
  const float* at = kZeros;
  std::uint32_t offset = 0;
  std::uint32_t spare = 0;
  asm volatile(
      "vldmia %[at], {s8-s15}\n vldmia %[at], {s16-s23}\n"
      "cmp %[row_bytes], #12\n bhi 4f\n beq 3f\n"
      ONNXVERIFY_EACH_ROW("2", "s1", ONNXVERIFY_TWO_LANES)
      "b 5f\n"
      ONNXVERIFY_EACH_ROW("3", "s2", ONNXVERIFY_THREE_LANES)
      "b 5f\n"
      ONNXVERIFY_EACH_ROW("4", "s3", ONNXVERIFY_FOUR_LANES)
      "5: vstmia %[sums], {s8-s23}\n"
      : [term] "+&r"(term), [at] "+&r"(at), [offset] "=&r"(offset), [spare] "=&r"(spare)
      : [end] "r"(term + job.count), [row_bytes] "r"(job.lanes * sizeof(float)),
        [source] "r"(job.source), [sums] "r"(sums), [w0] "r"(weights[0]), [w1] "r"(weights[1]),
        [w2] "r"(weights[2]), [w3] "r"(weights[3])
      : "cc", "memory", "d0", "d1", "d2", "d4", "d5", "d6", "d7", "d8", "d9", "d10", "d11");
}
// clang-format on

/// For at most four lanes. Past the last column a block repeats its first, and drops the result.
ONNXVERIFY_OWN_FRAME void combine(const core::Combine<float>& job) {
  const std::uint32_t* const end = job.columns + job.column_count;
  for (const std::uint32_t* column = job.columns; column != end;) {
    const float* weights[4];
    ONNXVERIFY_UNROLL for (int c = 0; c < 4; ++c) {
      weights[c] = job.weights + column[c < end - column ? c : 0] * job.weight_stride;
    }
    float sums[16];
    combine_block(job, weights, sums);
    const Lanes lanes(job.lanes);
    const std::uint32_t stride = job.target_stride * job.lanes;
    const float* sum = sums;
    const std::uint32_t* const last = column + core::min<std::ptrdiff_t>(end - column, 4);
    do {
      lanes.move(sum, 1, job.target + *column * stride, job.accumulates);
      sum += 4;
    } while (++column != last);
  }
}

}  // namespace onnxverify::device::fpu
