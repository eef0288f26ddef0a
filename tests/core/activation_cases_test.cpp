// What the bounds on particular functions must look like.
#include <doctest/doctest.h>

#include <cmath>
#include <initializer_list>

#include "core/activation.h"

namespace onnxverify::core {
namespace {

using enum Function;
using Box = Interval<float>;
constexpr Semantics kFloat32 = Semantics::Float32;
constexpr Semantics kReal = Semantics::Real;

bool is(Box actual, float lower, float upper) {
  return actual.lower == lower && actual.upper == upper;
}

bool is(Line<float> actual, float slope, float intercept) {
  return actual.slope == slope && actual.intercept == intercept;
}

bool is_near(Line<float> actual, double slope, double intercept) {
  return std::abs(actual.slope - slope) < 2e-5 && std::abs(actual.intercept - intercept) < 5e-5;
}

TEST_CASE("a stable ReLU is exact, and an unstable one gets CROWN's lines") {
  CHECK(is(range({Relu}, Box{-2, 0}, kFloat32), 0, 0));
  CHECK(is(range({Relu}, Box{1, 2}, kFloat32), 1, 2));
  CHECK(is(relax({Relu}, Box{-2, 0}, kFloat32).upper, 0, 0));
  CHECK(is(relax({Relu}, Box{0, 2}, kFloat32).upper, 1, 0));
  CHECK(is(relax({Relu}, Box{-1, 3}, kFloat32).lower, 1, 0));
  CHECK(is(relax({Relu}, Box{-3, 1}, kFloat32).lower, 0, 0));
  CHECK(is_near(relax({Relu}, Box{-1, 3}, kFloat32).upper, 0.75, 0.75));
  CHECK(is(relax_with_slopes({Relu}, Box{-1, 3}, kFloat32, 0.3F, 0.75F).lower, 0.3F, 0));
  CHECK(is(slope_choices({Relu}, Box{-1, 3}).lower, 0, 1));
}

TEST_CASE("exact functions have exact ranges") {
  CHECK(is(range({Clip, false, 0, 6}, Box{-1, 2.5F}, kFloat32), 0, 2.5F));
  CHECK(is(range({Abs}, Box{-3, 2}, kFloat32), 0, 3));
  CHECK(is(range({Floor}, Box{-0.5F, 2.5F}, kFloat32), -1, 2));
  CHECK(is(range({Round, false, -128, 127}, Box{2.5F, 300}, kFloat32), 2, 127));
  CHECK(is(range({LooseRound, false, -128, 127}, Box{2.5F, 300}, kFloat32), 1, 127));
  CHECK(is(range({LooseRound, false, -128, 127}, Box{2.5F, 300}, kReal), 2, 127));
  CHECK(is(range({Sign}, Box{0, 1}, kFloat32), 0, 1));
  CHECK(is(range({Step}, Box{-1, 0}, kFloat32), 0, 0));
  CHECK(is(range({Step}, Box{1e-40F, 1}, kFloat32), 0, 1));
}

TEST_CASE("a Clip that stays on one piece passes its line through") {
  const Activation relu6{Clip, false, 0, 6};
  CHECK(is(relax(relu6, Box{0, 6}, kFloat32).lower, 1, 0));
  CHECK(is(relax(relu6, Box{0, 6}, kFloat32).upper, 1, 0));
  CHECK(is(relax(relu6, Box{-4, 0}, kFloat32).upper, 0, 0));
  CHECK(is_linear_on(relu6, Box{0, 6}));
  CHECK_FALSE(is_linear_on(relu6, Box{1, 7}));
  CHECK_FALSE(is_linear_on({Tanh}, Box{1, 7}));
  CHECK(is(slope_choices(relu6, Box{-1, 3}).lower, 0, 1));
}

TEST_CASE("lines follow a staircase, and are constant on one step") {
  const Activation int8{Round, false, -128, 127};
  CHECK(is_near(relax(int8, Box{-7.2F, 9.9F}, kFloat32).lower, 1, -0.5));
  CHECK(is_near(relax(int8, Box{-7.2F, 9.9F}, kFloat32).upper, 1, 0.5));
  CHECK(is_near(relax({Floor}, Box{-7.2F, 9.9F}, kFloat32).lower, 1, -1));
  CHECK(is_near(relax({Floor}, Box{-7.2F, 9.9F}, kFloat32).upper, 1, 0));
  CHECK(is(relax(int8, Box{2.6F, 3.4F}, kFloat32).lower, 0, 3));
  CHECK(is(relax(int8, Box{2.6F, 3.4F}, kFloat32).upper, 0, 3));
  CHECK(is_linear_on(int8, Box{2.6F, 3.4F}));
  // Saturation at zero stands in for a ReLU, and gets its triangle.
  const Lines<float> saturated = relax({Round, false, 0, 255}, Box{-30.5F, 9.5F}, kFloat32);
  CHECK(is(saturated.lower, 0, 0));
  CHECK(is_near(saturated.upper, 0.25, 7.625));
}

double sigmoid(double x) {
  return 1 / (1 + std::exp(-x));
}

/// The slope of the line above Sigmoid's hull at five eighths of the way, found by bisection.
double hull_upper_slope(double lower, double upper) {
  const auto slope = [](double x) { return sigmoid(x) * sigmoid(-x); };
  const auto secant = [lower](double x) { return (sigmoid(x) - sigmoid(lower)) / (x - lower); };
  if (lower >= 0) {
    return slope(lower + 0.625 * (upper - lower));
  }
  if (upper <= 0 || secant(upper) < slope(upper)) {
    return secant(upper);
  }
  Interval<double> contact{0, upper};
  for (int step = 0; step < 60; ++step) {
    const double x = contact.middle();
    (secant(x) < slope(x) ? contact.lower : contact.upper) = x;
  }
  return slope(std::max(contact.upper, lower + 0.625 * (upper - lower)));
}

TEST_CASE("Sigmoid and Tanh get the tangent or the chord of their hull") {
  for (const float lower : {-300.0F, -40.0F, -6.0F, -1.5F, -0.125F, 0.0F, 2.0F}) {
    for (const float width : {0.25F, 1.0F, 4.0F, 9.0F, 50.0F, 400.0F}) {
      const float upper = lower + width;
      const double slope = hull_upper_slope(lower, upper);
      // The line touches at the far end or near the middle, and passes above the other.
      const double aim = lower + 0.625 * width;
      const double intercept = std::max(sigmoid(lower) - slope * lower, sigmoid(aim) - slope * aim);
      INFO(lower, " ", upper);
      CHECK(is_near(relax({Sigmoid}, Box{lower, upper}, kFloat32).upper, slope, intercept));
      CHECK(is_near(relax({Sigmoid}, Box{-upper, -lower}, kFloat32).lower, slope, 1 - intercept));
      const Line<float> tanh = relax({Tanh}, Box{lower / 2, upper / 2}, kFloat32).upper;
      CHECK(is_near({tanh.slope / 4, (tanh.intercept + 1) / 2}, slope, intercept));
    }
  }
}

TEST_CASE("lines stay useful on very wide intervals") {
  for (const Function function : {Sigmoid, Tanh, Erf, Sin}) {
    const Lines<float> lines = relax({function}, Box{-1e30F, 1e30F}, kFloat32);
    CHECK(std::abs(lines.lower.intercept) < 4);
    CHECK(std::abs(lines.upper.intercept) < 4);
  }
  CHECK(relax({Exp}, Box{-1e30F, 0}, kFloat32).lower.intercept > -1e-6F);
  CHECK(range({Gelu}, Box{-1e30F, 1e30F}, kReal).lower > -0.171F);
}

TEST_CASE("executions of Sigmoid and Tanh may leave their ranges, and those of Exp may not") {
  CHECK(range({Sigmoid}, Box{1, 18}, kFloat32).upper > 1.00000012F);
  CHECK(range({Sigmoid}, Box{-18, -17}, kFloat32).lower < 0);
  CHECK(range({Tanh}, Box{8, 9}, kFloat32).upper > 1.00000024F);
  CHECK(range({Exp}, Box{-200, 80}, kFloat32).lower == 0);
  CHECK(range({Exp}, Box{-20, 80}, kFloat32).lower > 2e-9F);
  CHECK(range({Square}, Box{-2, 3}, kFloat32).lower == 0);
}

TEST_CASE("a spelled-out function keeps its tolerance in real arithmetic") {
  const Interval<double> x{1, 1};
  const Interval<double> named = range({Gelu, false}, x, kReal);
  const Interval<double> spelled = range({Gelu, true}, x, kReal);
  CHECK(named.upper - named.lower < 1e-14);
  CHECK(spelled.upper - spelled.lower > 1e-6);
}

TEST_CASE("there is no range where a function is undefined or an execution overflows") {
  using Wide = Interval<double>;
  CHECK_FALSE(range({Log}, Box{0, 1}, kReal).finite());
  CHECK_FALSE(range({Sqrt}, Box{-1e-40F, 1}, kReal).finite());
  CHECK_FALSE(range({Reciprocal}, Box{-1, 1}, kReal).finite());
  CHECK_FALSE(range({Pow, false, 1.5F}, Box{-1, 1}, kReal).finite());
  CHECK_FALSE(range({Tanh}, Box{NAN, 1}, kReal).finite());
  CHECK(range({Sqrt}, Box{0, 4}, kFloat32).lower == 0);
  CHECK(range({Pow, false, 0.5F}, Box{0, 4}, kFloat32).finite());
  CHECK(range({Pow, false, 3}, Box{-2, 1}, kFloat32).lower == doctest::Approx(-8));
  const auto only_real = [](Function function, Wide x) {
    return range({function}, x, kReal).finite() && !range({function}, x, kFloat32).finite();
  };
  CHECK(only_real(Exp, {0, 89}));
  CHECK(only_real(Softplus, {0, 89}));
  CHECK(only_real(GeluTanh, {0, 1e13}));
  CHECK(only_real(Square, {0, 2e19}));
  CHECK(only_real(Log, {1e-40, 1}));
}

}  // namespace
}  // namespace onnxverify::core
