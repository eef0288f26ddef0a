#pragma once

#include "core/activation.h"

namespace onnxverify::core {

/// Moves lines apart by what a backward step loses. It rounds A * slope, which is wrong by at most
/// u * abs(A) * abs(slope * x), and abs(slope * x) <= `reach`.
template <class T>
Lines<T> padded(Lines<T> lines, T reach) {
  const T error = T(2) * kUnit<T> * reach + kDust<T>;
  lines.lower.intercept = down(lines.lower.intercept - error);
  lines.upper.intercept = up(lines.upper.intercept + error);
  return lines;
}

/// The same, for inputs in `x`.
template <class T>
Lines<T> padded(Lines<T> lines, Interval<T> x) {
  return padded(lines, max(abs(lines.lower.slope), abs(lines.upper.slope)) * x.magnitude());
}

}  // namespace onnxverify::core
