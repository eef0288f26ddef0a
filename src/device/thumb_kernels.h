// Two kernels that only compare, on the integer registers of a Cortex-M with Thumb-2. There a
// comparison takes one instruction, and on the floating-point unit it takes two.
#pragma once

#include "core/kernels/support.h"

namespace onnxverify::device::thumb {

/// For finite bounds. A device keeps no lines.
inline void relu(const float* lower, const float* upper, std::uint32_t size, float* out_lower,
                 float* out_upper, const core::LineArrays<float>& /*lines*/) {
  std::uint32_t end = 0;
  // A lower end below the least normal number becomes 0, and so does an upper end with a minus.
  asm volatile(
      "1: ldr %[end], [%[lower]], #4\n"
      "cmp %[end], #0x00800000\n"
      "it lt\n movlt %[end], #0\n"
      "str %[end], [%[out_lower]], #4\n"
      "ldr %[end], [%[upper]], #4\n"
      "bic %[end], %[end], %[end], asr #31\n"
      "str %[end], [%[out_upper]], #4\n"
      "subs %[size], #1\n"
      "bne 1b\n"
      : [end] "=&r"(end), [lower] "+r"(lower), [upper] "+r"(upper), [out_lower] "+r"(out_lower),
        [out_upper] "+r"(out_upper), [size] "+r"(size)
      :
      : "cc", "memory");
}

/// Magnitudes are compared shifted left, without their sign. Neurons go from the last to the first,
/// so that each one's bit can be shifted in through the carry.
inline float survey(const float* lower, const float* upper, std::uint32_t size,
                    std::uint32_t* live) {
  std::uint32_t largest = 0;
  const float* low = lower + size;
  const float* high = upper + size;
  for (std::uint32_t word = core::words_for(size); word-- > 0;) {
    std::uint32_t dead = ~0U;
    std::uint32_t a = 0;
    std::uint32_t b = 0;
    asm volatile(
        "1: ldr %[a], [%[low], #-4]!\n"
        "ldr %[b], [%[high], #-4]!\n"
        "cmp %[largest], %[a], lsl #1\n bcc 4f\n"
        "2: cmp %[largest], %[b], lsl #1\n bcc 5f\n"
        "3: orrs %[a], %[b]\n"
        "cmp %[zero], %[a], lsl #1\n"
        "adcs %[dead], %[dead]\n"
        "cmp %[low], %[first]\n bne 1b\n"
        "b 6f\n"
        "4: lsls %[largest], %[a], #1\n b 2b\n"
        "5: lsls %[largest], %[b], #1\n b 3b\n"
        "6:\n"
        : [a] "=&r"(a), [b] "=&r"(b), [low] "+&r"(low), [high] "+&r"(high),
          [largest] "+&r"(largest), [dead] "+&r"(dead)
        : [zero] "r"(0), [first] "r"(lower + word * core::kWordBits)
        : "cc", "memory");
    live[word] = ~dead;
  }
  return __builtin_bit_cast(float, largest >> 1U);
}

/// The centre c is within u * abs(c) of the middle. With r = upper - c, no point is farther from c
/// than r + 2u * abs(c), which the share takes in. So abs(c) + r is the magnitude, four roundings
/// short. An input that is -0 counts as live.
ONNXVERIFY_INLINE core::ApplyTerm<float>* list_bounds(const core::BoundRun<float>& run,
                                                      core::ApplyTerm<float>* terms) {
  constexpr float kUnit = core::kUnit<float>;
  const float* lower = run.lower;
  const float* upper = run.upper;
  std::uint32_t weights = run.weights;
  std::uint32_t a = 0;
  std::uint32_t b = 0;
  asm volatile(
      "1: ldr %[a], [%[lower]], #4\n"
      "ldr %[b], [%[upper]], #4\n"
      "vmov s2, s3, %[a], %[b]\n"
      "orrs %[a], %[b]\n beq 2f\n"
      "vmul.f32 s0, s2, %[half]\n vfma.f32 s0, s3, %[half]\n"
      "vsub.f32 s1, s3, s0\n"
      "vabs.f32 s2, s0\n vadd.f32 s2, s2, s1\n"
      "vfma.f32 s1, s2, %[share]\n"
      "str %[weights], [%[terms]], #4\n"
      "vstmia %[terms]!, {s0-s2}\n"
      "2: add %[weights], %[stride]\n"
      "cmp %[lower], %[end]\n bne 1b\n"
      : [a] "=&r"(a), [b] "=&r"(b), [lower] "+&r"(lower), [upper] "+&r"(upper),
        [weights] "+&r"(weights), [terms] "+&r"(terms)
      : [end] "r"(run.lower + run.count), [stride] "r"(run.stride), [half] "t"(0.5F),
        [share] "t"(run.share * (1 + 8 * kUnit) + 4 * kUnit)
      : "cc", "memory", "d0", "d1");
  return terms;
}

}  // namespace onnxverify::device::thumb
