// Doubles rounded to a narrower format in a chosen direction.
#pragma once

namespace onnxverify::plan {

/// The nearest T that is not below, or not above, `value`.
template <class T>
T round_up(double value);
template <class T>
T round_down(double value) {
  return -round_up<T>(-value);
}

/// The same to float32 for an allowance that was worked out in double, and so may be off by 2^-25
/// of itself. NaN becomes the infinity on the safe side.
float float_above(double value);
inline float float_below(double value) {
  return -float_above(-value);
}

}  // namespace onnxverify::plan
