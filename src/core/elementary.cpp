#include "core/elementary.h"

#include "core/functions/series.h"

namespace onnxverify::core {
namespace {

constexpr float kNotANumber = std::numeric_limits<float>::quiet_NaN();

template <class T>
bool is_positive_and_finite(T x) {
  return !has_minus_sign(x) && !is_zero(x) && is_finite(x);
}

/// x = mantissa * 4^exponent, with the mantissa in [1, 4).
template <class T>
Decomposed<T> decompose_by_fours(T x) {
  const Decomposed<T> parts = decompose(x);
  if (parts.exponent % 2 != 0) {
    return {T(2) * parts.mantissa, (parts.exponent - 1) / 2};
  }
  return {parts.mantissa, parts.exponent / 2};
}

/// The root of m in [1, 4), within 2u. Each of Heron's steps halves the square of the relative
/// error, from 3e-2 to 5e-4, 2e-7, 1e-14 and 1e-28; the roundings of the last one add 1.5u.
template <class T>
T heron_root(T m) {
  T root = T(0.343) * m + T(0.686);
  for (int step = 0; step < (kIsFloat<T> ? 3 : 4); ++step) {
    root = T(0.5) * (root + m / root);
  }
  return root;
}

/// The correctly rounded root of m in [1, 4). In units of the last place the answer is the whole
/// number r with (r - 1/2)^2 < square < (r + 1/2)^2, and Heron's root is at most 2 away.
float rounded_root(float m) {
  const auto square = std::uint64_t{static_cast<std::uint32_t>(m * 0x1p23F)} << 23U;
  auto root = static_cast<std::uint32_t>(heron_root(m) * 0x1p23F) - 2;
  for (int step = 0; step < 4 && std::uint64_t{root} * (root + 1) < square; ++step) {
    ++root;
  }
  return static_cast<float>(root) * 0x1p-23F;
}

}  // namespace

template <class T>
Interval<T> exp_bounds(T x) {
  const T value = exponential(x).value();
  if (!is_finite(value)) {
    return {x > 0 ? T(0.5) * kLargest<T> : T(0), kInfinity<T>};
  }
  return around<3>(value);
}

template <class T>
Interval<T> log_bounds(T x) {
  if (!is_positive_and_finite(x)) {
    return {-kInfinity<T>, kInfinity<T>};
  }
  return around<4>(logarithm(x));
}

template <class T>
Interval<T> sqrt_bounds(T x) {
  if (is_zero(x)) {
    return {0, 0};
  }
  if (!is_positive_and_finite(x)) {
    return {0, kInfinity<T>};
  }
  const Decomposed<T> parts = decompose_by_fours(x);
  const Interval<T> root = around<2>(heron_root(parts.mantissa));
  const T scale = power_of_two<T>(parts.exponent);
  return {root.lower * scale, root.upper * scale};
}

float exp_value(float x) {
  return exponential(x).value();
}

float log_value(float x) {
  if (is_positive_and_finite(x)) {
    return logarithm(x);
  }
  if (is_zero(x)) {
    return -kInfinity<float>;
  }
  return x > 0 ? x : kNotANumber;
}

float sqrt_value(float x) {
  if (!is_positive_and_finite(x)) {
    return x >= 0 ? x : kNotANumber;
  }
  const Decomposed<float> parts = decompose_by_fours(x);
  return rounded_root(parts.mantissa) * power_of_two<float>(parts.exponent);
}

#define ONNXVERIFY_INSTANTIATE(T)     \
  template Interval<T> exp_bounds(T); \
  template Interval<T> log_bounds(T); \
  template Interval<T> sqrt_bounds(T);
ONNXVERIFY_FOR_EACH_SCALAR(ONNXVERIFY_INSTANTIATE)
#undef ONNXVERIFY_INSTANTIATE

}  // namespace onnxverify::core
