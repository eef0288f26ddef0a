#include "core/elementary.h"

#include <doctest/doctest.h>

#include "core/activation_oracle.h"
#include "core/functions/exp_lines.h"

namespace onnxverify::core {
namespace {

using oracle::Real;

template <class T>
void check_encloses(Interval<T> bounds, const Real& exact) {
  CHECK(oracle::holds(bounds, exact));
  if (is_finite(bounds.upper)) {
    CHECK(bounds.upper - bounds.lower <= 14 * kUnit<T> * bounds.magnitude() + 4 * kDust<T>);
  }
}

TEST_CASE_TEMPLATE("exp, log and sqrt are enclosed within a few ulps", T, float, double) {
  oracle::Inputs<T> inputs(1);
  for (int trial = 0; trial < 8000; ++trial) {
    const bool flush = trial % 2 == 1;
    const T x = trial % 3 == 0 ? T(inputs.between(-760, 720)) : inputs.number();
    const int limit = std::numeric_limits<T>::max_exponent;
    const T size = trial % 3 == 0 ? T(std::exp2(inputs.between(-limit - 20, limit - 1))) : abs(x);
    CAPTURE(x);
    CAPTURE(size);
    check_encloses(oracle::maybe_flushing(flush, [&] { return exp_bounds(x); }),
                   Real(x).apply(mpfr_exp));
    check_encloses(oracle::maybe_flushing(flush, [&] { return sqrt_bounds(size); }),
                   Real(size).apply(mpfr_sqrt));
    if (size > 0) {
      check_encloses(oracle::maybe_flushing(flush, [&] { return log_bounds(size); }),
                     Real(size).apply(mpfr_log));
    }
  }
}

TEST_CASE_TEMPLATE("a softmax's lines hold exp between them", T, float, double) {
  oracle::Inputs<T> inputs(3);
  for (int trial = 0; trial < 3000; ++trial) {
    const T upper = trial % 3 == 0 ? -abs(inputs.number()) / 4 : T(inputs.between(-90, 0));
    const T width = trial % 5 == 0 ? 0 : T(std::exp2(inputs.between(-30, 8)));
    const Interval<T> x = {upper - width, upper};
    const Lines<T> lines = oracle::maybe_flushing(trial % 2 == 1, [&] { return exp_lines(x); });
    CAPTURE(x.lower);
    CAPTURE(x.upper);
    for (const T t : {x.lower, x.middle(), T(inputs.between(x.lower, x.upper)), x.upper}) {
      const Real exact = Real(t).apply(mpfr_exp);
      CHECK((Real(lines.lower.slope) * Real(t) + Real(lines.lower.intercept) <= exact));
      CHECK((exact <= Real(lines.upper.slope) * Real(t) + Real(lines.upper.intercept)));
    }
    if (const T t = x.middle(); t > -50) {
      CHECK(lines.lower.slope * t + lines.lower.intercept > T(0.999) * std::exp(t));
    }
  }
}

TEST_CASE_TEMPLATE("the enclosures say where their domains end", T, float, double) {
  CHECK(exp_bounds(-kInfinity<T>).lower == 0);
  CHECK(exp_bounds(-kInfinity<T>).upper <= 2 * kDust<T>);
  CHECK(is_finite(exp_bounds(kInfinity<T>).lower));
  CHECK(exp_bounds(kInfinity<T>).upper == kInfinity<T>);
  CHECK(sqrt_bounds(T(-0.0)).magnitude() == 0);
  CHECK_FALSE(exp_bounds(T(NAN)).finite());
  CHECK_FALSE(log_bounds(T(0)).finite());
  for (const T x : {T(-1), -std::numeric_limits<T>::denorm_min(), T(NAN), kInfinity<T>}) {
    CHECK_FALSE(log_bounds(x).finite());
    CHECK_FALSE(sqrt_bounds(x).finite());
  }
}

TEST_CASE("the evaluator's exp is 0 from -110 down, and its sqrt is correctly rounded") {
  CHECK(exp_value(0) == 1);
  CHECK(exp_value(-110) == 0);
  CHECK(exp_value(-kInfinity<float>) == 0);
  CHECK(log_value(1) == 0);
  oracle::Inputs<float> inputs(2);
  for (int trial = 0; trial < 20000; ++trial) {
    const float x = abs(inputs.number());
    CHECK(sqrt_value(x) == std::sqrt(x));
  }
}

}  // namespace
}  // namespace onnxverify::core
