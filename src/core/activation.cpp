// Relu is answered here, and every other function by its rule. In a build with Relu alone, the
// tests on kAnyRuleLinked are constant and nothing else remains.
#include "core/activation.h"

#include "core/functions/bounder.h"
#include "core/functions/relu.h"

namespace onnxverify::core {
namespace {

bool is_relu(const Activation& activation) {
  return !kAnyRuleLinked || activation.function == Function::Relu;
}

/// Returns ask(bounder), or `missing` in a build that has no rules.
template <class T, class Result, class Ask>
Result with_bounder(const Activation& activation, Interval<T> x, Semantics semantics,
                    Result missing, Ask ask) {
  if constexpr (kAnyRuleLinked) {
    Bounder<T> bounder(activation, x, semantics);
    return ask(bounder);
  } else {
    return missing;
  }
}

/// A processor may read a subnormal slope as zero, so a line never has one.
template <class T>
T normal_slope(T slope) {
  return is_finite(slope) && abs(slope) >= kLeastNormal<T> ? slope : T(0);
}

template <class R>
float rule_gradient(const Activation& activation, float x) {
  const auto point = Interval<float>::point(x);
  if (!is_finite(x) || !R::covers(activation, point)) {
    return 0;
  }
  if constexpr (kIsStaircase<R>) {
    return R::trend(activation, point).lower;
  } else {
    const Shape<float> shape = R::shape(activation, point);
    int piece = 0;
    while (piece < shape.knot_count && shape.knots[piece] < x) {
      ++piece;
    }
    return normal_slope(RuleSampler<float>{&activation}(piece, x).slope.middle());
  }
}

}  // namespace

float evaluate(const Activation& activation, float x) {
  if (is_relu(activation)) {
    return x < 0 ? 0 : x;
  }
  return with_rule(activation.function, std::numeric_limits<float>::quiet_NaN(),
                   [&]<class R>(R /*rule*/) {
                     if constexpr (kIsStaircase<R>) {
                       return R::level(activation, x);
                     } else {
                       return R::value(activation, x);
                     }
                   });
}

float gradient(const Activation& activation, float x) {
  if (is_relu(activation)) {
    return x > 0 ? 1 : 0;
  }
  return with_rule(activation.function, 0.0F,
                   [&]<class R>(R /*rule*/) { return rule_gradient<R>(activation, x); });
}

template <class T>
Interval<T> range(const Activation& activation, Interval<T> x, Semantics semantics) {
  if (is_relu(activation)) {
    return relu_range(x);
  }
  return with_bounder(activation, x, semantics, kUnbounded<T>,
                      [](auto& bounder) { return bounder.range(); });
}

template <class T>
Lines<T> relax(const Activation& activation, Interval<T> x, Semantics semantics) {
  if (is_relu(activation)) {
    return relu_lines(x);
  }
  return with_bounder(activation, x, semantics, kNoLines<T>,
                      [](auto& bounder) { return bounder.lines(); });
}

template <class T>
Lines<T> relax_with_slopes(const Activation& activation, Interval<T> x, Semantics semantics,
                           T lower_slope, T upper_slope) {
  const T lower = normal_slope(lower_slope);
  const T upper = normal_slope(upper_slope);
  if (is_relu(activation)) {
    return relu_lines_with_slopes(with_normal_ends(x), lower, upper);
  }
  return with_bounder(activation, x, semantics, kNoLines<T>,
                      [=](auto& bounder) { return bounder.lines_with_slopes(lower, upper); });
}

template <class T>
SlopeChoices<T> slope_choices(const Activation& activation, Interval<T> x) {
  if (is_relu(activation)) {
    return {relu_slopes(x), Interval<T>::point(relu_lines(x).upper.slope)};
  }
  return with_bounder(activation, x, Semantics::Real, SlopeChoices<T>{},
                      [](auto& bounder) { return bounder.slope_choices(); });
}

template <class T>
bool is_linear_on(const Activation& activation, Interval<T> x) {
  if (is_relu(activation)) {
    return x.upper <= 0 || x.lower >= 0;
  }
  return with_bounder(activation, x, Semantics::Float32, false,
                      [](auto& bounder) { return bounder.is_linear(); });
}

template <class T>
Sensitivity<T> sensitivity(const Activation& activation, Interval<T> x) {
  if (is_relu(activation)) {
    return {relu_slopes(x), x.upper < 0 ? T(0) : T(kLeastNormal<float>)};
  }
  return with_bounder(activation, x, Semantics::Float32,
                      Sensitivity<T>{kUnbounded<T>, kInfinity<T>},
                      [](auto& bounder) { return bounder.sensitivity(); });
}

#define ONNXVERIFY_INSTANTIATE(T)                                                       \
  template Interval<T> range(const Activation&, Interval<T>, Semantics);                \
  template Lines<T> relax(const Activation&, Interval<T>, Semantics);                   \
  template Lines<T> relax_with_slopes(const Activation&, Interval<T>, Semantics, T, T); \
  template SlopeChoices<T> slope_choices(const Activation&, Interval<T>);               \
  template bool is_linear_on(const Activation&, Interval<T>);                           \
  template Sensitivity<T> sensitivity(const Activation&, Interval<T>);
ONNXVERIFY_FOR_EACH_SCALAR(ONNXVERIFY_INSTANTIATE)
#undef ONNXVERIFY_INSTANTIATE

}  // namespace onnxverify::core
