// Functions of one variable. Each states its value, its range and two lines that bound it; the
// interval and backward passes do the rest.
#pragma once

#include <cstdint>

#include "core/rounding.h"

namespace onnxverify::core {

/// Stored in Plans: append only. `a` and `b` are Activation::first and Activation::second.
enum class Function : std::uint8_t {
  Relu,
  LeakyRelu,  ///< x < 0 ? a * x : x
  Clip,       ///< min(max(x, a), b); either may be infinite, and a > b gives b
  Abs,
  Sign,
  Step,  ///< x > 0 ? 1 : 0
  Floor,
  Round,       ///< To the nearest integer, ties to even, then Clip(a, b)
  LooseRound,  ///< Round, where an integer kernel may be one step off before the Clip
  Sigmoid,
  Tanh,
  Exp,
  Log,
  Sqrt,
  Reciprocal,
  Square,
  Pow,  ///< x to the power a
  Erf,
  Gelu,
  GeluTanh,
  Elu,  ///< b * (x < 0 ? a * (exp(x) - 1) : x), which is also Selu
  Softplus,
  Swish,        ///< x * sigmoid(a * x)
  HardSigmoid,  ///< min(max(a * x + b, 0), 1)
  HardSwish,    ///< x * HardSigmoid(x), with the same a and b
  Sin,
  Cos,
  Count,
};

struct Activation {
  Function function = Function::Relu;
  /// The graph spells the function out with constants rounded to float32 (1/6, sqrt 2), so even its
  /// real function is only within the float32 error of the named one.
  bool approximate = false;
  float first = 0;
  float second = 0;
};

constexpr bool is_linked(Function function) {
  return ((ONNXVERIFY_FUNCTIONS >> static_cast<unsigned>(function)) & 1U) != 0;
}

/// slope * x + intercept, in exact arithmetic.
template <class T>
struct Line {
  T slope;
  T intercept;
};

/// lower(x) <= y <= upper(x).
template <class T>
struct Lines {
  Line<T> lower;
  Line<T> upper;
};

/// The evaluator's float32 value: one of the executions that `range` and `relax` cover.
float evaluate(const Activation& activation, float x);

/// An estimate of the derivative, for search. A staircase gives the slope of its stairs.
float gradient(const Activation& activation, float x);

/// Holds the real value and, under Float32, every executed value, for all inputs in the finite `x`.
/// Not finite if the function may be undefined there or an execution may overflow or give NaN.
template <class T>
Interval<T> range(const Activation& activation, Interval<T> x, Semantics semantics);

/// Lines that hold for the same values, up to kDust, where `range` is finite.
template <class T>
Lines<T> relax(const Activation& activation, Interval<T> x, Semantics semantics);

/// The same for lines of any given slopes: the intercepts are the tightest that can be shown.
template <class T>
Lines<T> relax_with_slopes(const Activation& activation, Interval<T> x, Semantics semantics,
                           T lower_slope, T upper_slope);

/// The slopes worth trying in `relax_with_slopes`: those of the edges of the convex hull.
template <class T>
struct SlopeChoices {
  Interval<T> lower;
  Interval<T> upper;
};
template <class T>
SlopeChoices<T> slope_choices(const Activation& activation, Interval<T> x);

/// Whether the function is one straight line on `x`, so that tighter input bounds gain nothing.
template <class T>
bool is_linear_on(const Activation& activation, Interval<T> x);

/// For p and q in `x`: executed(p) - real(q) = s * (p - q) + e, with s in `slope`, abs(e) <=
/// `error`.
template <class T>
struct Sensitivity {
  Interval<T> slope;
  T error;
};
template <class T>
Sensitivity<T> sensitivity(const Activation& activation, Interval<T> x);

}  // namespace onnxverify::core
