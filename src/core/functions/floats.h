// The fields of a float or double, and the exact operations that come from them. Integer
// instructions see a subnormal number even where the floating-point unit reads it as zero.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/rounding.h"

namespace onnxverify::core {

template <class T>
inline constexpr bool kIsFloat = std::is_same_v<T, float>;

template <class T>
using Bits = std::conditional_t<kIsFloat<T>, std::uint32_t, std::uint64_t>;

template <class T>
inline constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;

template <class T>
inline constexpr int kExponentBias = std::numeric_limits<T>::max_exponent - 1;

template <class T>
inline constexpr T kLeastNormal = std::numeric_limits<T>::min();

template <class T>
inline constexpr T kLargest = std::numeric_limits<T>::max();

/// Every T of at least this magnitude is a whole number.
template <class T>
inline constexpr T kAllWhole = T(1) / std::numeric_limits<T>::epsilon();

template <class T>
Bits<T> to_bits(T x) {
  return __builtin_bit_cast(Bits<T>, x);
}

template <class T>
T from_bits(Bits<T> bits) {
  return __builtin_bit_cast(T, bits);
}

template <class T>
bool has_minus_sign(T x) {
  return (to_bits(x) >> (8 * sizeof(T) - 1)) != 0;
}

template <class T>
bool is_zero(T x) {
  return Bits<T>(to_bits(x) << 1U) == 0;
}

/// The nearest number below x, or x itself, that is zero or at least `least` in magnitude.
template <class T>
T normal_below(T x, T least = kLeastNormal<T>) {
  if (!(abs(x) < least)) {
    return x;
  }
  return has_minus_sign(x) && !is_zero(x) ? -least : T(0);
}

template <class T>
T normal_above(T x, T least = kLeastNormal<T>) {
  return T(0) - normal_below(-x, least);
}

/// Holds x, also after its subnormal members are flushed to zero.
template <class T>
Interval<T> with_normal_ends(Interval<T> x, T least = kLeastNormal<T>) {
  return {normal_below(x.lower, least), normal_above(x.upper, least)};
}

/// NaN stays NaN.
template <class T>
T clamp(T x, T lower, T upper) {
  return min(upper, max(lower, x));
}

/// 2^exponent, which must be a normal number.
template <class T>
T power_of_two(int exponent) {
  return from_bits<T>(static_cast<Bits<T>>(exponent + kExponentBias<T>) << kFractionBits<T>);
}

/// x * 2^exponent for x near 1: exact unless it underflows or overflows.
template <class T>
T scaled(T x, int exponent) {
  constexpr int kLimit = 2 * (kExponentBias<T> - 2);
  const int bounded = clamp(exponent, -kLimit, kLimit);
  return x * power_of_two<T>(bounded / 2) * power_of_two<T>(bounded - bounded / 2);
}

/// mantissa * 2^exponent.
template <class T>
struct Decomposed {
  T mantissa;
  int exponent;
};

/// Splits a finite x > 0 so that the mantissa is in [1, 2).
template <class T>
Decomposed<T> decompose(T x) {
  constexpr Bits<T> kHidden = Bits<T>(1) << kFractionBits<T>;
  Bits<T> bits = to_bits(x);
  int exponent = -kExponentBias<T>;
  for (int step = 0; step < kFractionBits<T> && bits < kHidden; ++step) {
    bits <<= 1U;
    --exponent;
  }
  exponent += static_cast<int>(bits >> kFractionBits<T>);
  return {from_bits<T>((bits & (kHidden - 1)) | to_bits(T(1))), exponent};
}

/// The nearest whole number, ties to even.
template <class T>
T nearest_whole(T x) {
  if (!(abs(x) < kAllWhole<T>)) {
    return x;
  }
  const T rounded = (abs(x) + kAllWhole<T>)-kAllWhole<T>;
  return x < 0 ? -rounded : rounded;
}

template <class T>
T whole_below(T x) {
  const T rounded = nearest_whole(x);
  return rounded > x ? rounded - T(1) : rounded;
}

}  // namespace onnxverify::core
