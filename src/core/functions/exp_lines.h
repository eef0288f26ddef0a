// The real exponential's two lines, for a softmax. A device has them without the general machinery
// of bounder.h, which takes several hundred bytes of stack.
#pragma once

#include "core/activation.h"
#include "core/elementary.h"

namespace onnxverify::core {

/// For a finite `x` at or below 0. Exp is convex: the tangent at the middle lies below it, and a
/// line that lies above it at both ends does so between them.
template <class T>
ONNXVERIFY_OWN_FRAME Lines<T> exp_lines(Interval<T> x) {
  const T at_lower = exp_bounds(x.lower).upper;
  const T at_upper = exp_bounds(x.upper).upper;
  const T secant = (at_upper - at_lower) / (x.upper - x.lower);
  // Any slope will do that no processor reads as 0.
  const T chord = secant > kDust<T> && secant <= 2 ? secant : at_upper + kDust<T>;
  Lines<T> lines = {
      {0, 0},
      {chord, max(up(at_lower - down(chord * x.lower)), up(at_upper - down(chord * x.upper)))}};
  const T middle = max(x.middle(), x.lower);
  if (const Interval<T> height = exp_bounds(middle); height.lower > kDust<T>) {
    // The true tangent is steeper by at most the enclosure's width, which loses on the left.
    const T loss = up<3>((height.upper - height.lower) * (middle - x.lower));
    lines.lower = {height.lower, down(down(height.lower - up(height.lower * middle)) - loss)};
  }
  return lines;
}

}  // namespace onnxverify::core
