// Relu, inline because the passes spend their time on it. It is exact in every execution, except
// that a subnormal number may become zero.
#pragma once

#include "core/activation.h"
#include "core/functions/floats.h"

namespace onnxverify::core {

template <class T>
Interval<T> relu_range(Interval<T> x) {
  // The sign bit tells a subnormal upper end from zero where the comparison may not.
  const bool dead = x.upper <= 0 && has_minus_sign(x.upper);
  return {x.lower >= T(kLeastNormal<float>) ? x.lower : T(0), dead ? T(0) : x.upper};
}

/// The lowest line of this slope that lies above Relu: by convexity only the ends of x matter.
template <class T>
Line<T> relu_line_above(Interval<T> x, T slope) {
  const T at_lower = x.lower * ((x.lower > 0 ? T(1) : T(0)) - slope);
  const T at_upper = x.upper * ((x.upper > 0 ? T(1) : T(0)) - slope);
  return {slope, up<2>(max(at_lower, at_upper))};
}

/// CROWN's lines (Zhang et al. 2018): the chord above, and below it the one of 0 and x that leaves
/// the smaller area.
template <class T>
ONNXVERIFY_HOST_INLINE Lines<T> relu_lines(Interval<T> x) {
  if (x.upper <= 0) {
    return {{0, 0}, {0, 0}};
  }
  if (x.lower >= 0) {
    return {{1, 0}, {1, 0}};
  }
  // The width cannot overflow in halves, and the least normal number keeps it above zero. The
  // slope is zero or normal, so no processor reads it as another number.
  const T half = T(0.5) * x.upper;
  const T chord = half / ((half - T(0.5) * x.lower) + kLeastNormal<T>);
  return {{x.upper > -x.lower ? T(1) : T(0), 0},
          relu_line_above(x, chord < kLeastNormal<T> ? T(0) : chord)};
}

/// Lines of any given slopes, each zero or normal. An intercept that overflows is infinite.
template <class T>
Lines<T> relu_lines_with_slopes(Interval<T> x, T lower_slope, T upper_slope) {
  // Relu minus a line is least at the kink if the slope is in [0, 1], and otherwise at an end.
  const T kink = clamp(T(0), x.lower, x.upper);
  const T outer = lower_slope < 0 ? x.lower : x.upper;
  const T touch = lower_slope >= 0 && lower_slope <= 1 ? kink : outer;
  const T rise = (touch > 0 ? T(1) : T(0)) - lower_slope;
  const T intercept = touch == 0 || rise == 0 ? T(0) : down<2>(touch * rise);
  const bool on_relu = (x.upper <= 0 && upper_slope == 0) || (x.lower >= 0 && upper_slope == 1);
  const T above = on_relu ? T(0) : relu_line_above(x, upper_slope).intercept;
  return {{lower_slope, max(intercept, -kInfinity<T>)}, {upper_slope, min(above, kInfinity<T>)}};
}

/// Every slope that Relu has on x.
template <class T>
Interval<T> relu_slopes(Interval<T> x) {
  if (x.upper <= 0) {
    return {0, 0};
  }
  return {x.lower >= 0 ? T(1) : T(0), T(1)};
}

}  // namespace onnxverify::core
