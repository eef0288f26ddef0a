// Elementary functions without libm, for float and double.
//
// Each `*_bounds` encloses the exact value at the exact point x, a few ulps wide (plus dust). They
// use only +, -, * and /, so without contraction they give the same bits on every machine.
#pragma once

#include "core/rounding.h"

namespace onnxverify::core {

/// Any x, infinities included. The lower end is finite and never negative.
template <class T>
Interval<T> exp_bounds(T x);

/// For x > 0; otherwise not finite.
template <class T>
Interval<T> log_bounds(T x);

/// For x >= 0; otherwise not finite. The lower end is never negative.
template <class T>
Interval<T> sqrt_bounds(T x);

/// Plain values for the evaluator, inside the contract's table. exp(x) is 0 for x <= -110.
float exp_value(float x);
float log_value(float x);
float sqrt_value(float x);

/// An estimate for search, whose bits depend on no library. The base is positive.
inline float rough_power(float base, float exponent) {
  return exp_value(exponent * log_value(base));
}

}  // namespace onnxverify::core
