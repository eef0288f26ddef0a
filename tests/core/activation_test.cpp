// Soundness of every function: seeded intervals against MPFR, with no tolerance.
#include "core/activation.h"

#include <doctest/doctest.h>

#include <set>
#include <sstream>
#include <vector>

#include "core/activation_oracle.h"

namespace onnxverify::core {
namespace {

using oracle::holds;
using oracle::maybe_flushing;
using oracle::Real;

constexpr int kIntervals = 250;
constexpr int kPoints = 8;

std::vector<Activation> catalogue() {
  using enum Function;
  std::vector<Activation> all;
  const auto add = [&all](Function function, std::initializer_list<Interval<float>> parameters) {
    for (const auto& [first, second] : parameters) {
      all.push_back({function, false, first, second});
    }
  };
  for (const Function function : {Relu, Abs, Sign, Step, Floor, Sigmoid, Tanh, Exp, Log, Sqrt,
                                  Reciprocal, Square, Erf, Gelu, GeluTanh, Softplus, Sin, Cos}) {
    add(function, {{0, 0}});
  }
  add(LeakyRelu, {{0.01F, 0}, {-0.5F, 0}, {3, 0}, {0, 0}});
  add(Clip, {{0, 6}, {-INFINITY, 1}, {-0.3F, INFINITY}, {2, -1}, {-1e-42F, 1e-40F}});
  add(Round, {{-128, 127}, {0, 3}, {-INFINITY, INFINITY}, {-1.3F, 2.6F}, {2, -1}});
  add(LooseRound, {{-128, 127}, {0, 3}, {-INFINITY, INFINITY}});
  add(Pow, {{0, 0},
            {1, 0},
            {2, 0},
            {3, 0},
            {-1, 0},
            {-2, 0},
            {0.5F, 0},
            {0.1F, 0},
            {-1.5F, 0},
            {1.25F, 0},
            {7.3F, 0},
            {41, 0}});
  add(Elu, {{1, 1}, {1.6732632F, 1.050701F}, {0.2F, 1}, {-2, 0.5F}, {1, -3}});
  add(Swish, {{1, 0}, {1.702F, 0}, {-0.3F, 0}, {0, 0}, {1e-9F, 0}});
  for (const Function function : {HardSigmoid, HardSwish}) {
    add(function, {{1.0F / 6, 0.5F}, {0.2F, 0.5F}, {-0.7F, 3.1F}, {0, 0.3F}, {5, -2}});
  }
  return all;
}

/// A float next to `exact`, as far off as the published table allows.
float off_by(double exact, double error) {
  const auto rounded = static_cast<float>(exact + error);
  const bool too_far = error > 0 ? rounded - exact > error : rounded - exact < error;
  return too_far ? std::nextafter(rounded, error > 0 ? -INFINITY : INFINITY) : rounded;
}

/// An execution as an exporter spells the function out, from parts that are `side` times their
/// published error off.
float spelled_out(const Activation& activation, float x, double side) {
  const float a = activation.first;
  const float b = activation.second;
  const auto scaled = [side](double y, double error) {
    return std::abs(y) < 1e-37 ? static_cast<float>(y) : off_by(y, side * error * y);
  };
  const auto exp = [&](double t) { return scaled(std::exp(t), 4.1e-7); };
  const auto sigmoid = [&](double t) { return off_by(1 / (1 + std::exp(-t)), side * 7.2e-7); };
  const auto tanh = [&](double t) { return scaled(std::tanh(t), 2e-6); };
  const auto ramp = [&] { return std::fmin(std::fmax(x + b / a, 0.0F), 1 / a); };
  switch (activation.function) {
    case Function::Exp:
      return exp(x);
    case Function::Sigmoid:
      return sigmoid(x);
    case Function::Tanh:
      return tanh(x);
    case Function::Swish:
      return x * sigmoid(a * x);
    case Function::Gelu:
      return x * (1 + scaled(std::erf(double{x / 1.4142135F}), 0x1p-21)) * 0.5F;
    case Function::GeluTanh: {
      const float cube = scaled(std::pow(double{x}, 3), 17 * 0x1p-24);
      return std::isinf(cube) ? NAN : 0.5F * x * (1 + tanh(0.7978846F * (x + 0.044715F * cube)));
    }
    case Function::Softplus:
      return scaled(std::log(double{1 + exp(x)}), 1.7e-6);
    case Function::Elu:
      return b * (x > 0 ? x : a * exp(x) - a);
    case Function::HardSigmoid:
      return a > 0 ? ramp() / (1 / a) : evaluate(activation, x);
    case Function::HardSwish:
      return a > 0 ? x * ramp() / (1 / a) : evaluate(activation, x);
    case Function::LooseRound:
      return std::fmin(
          std::fmax(std::nearbyint(x) + (abs(x) < 0x1p24F ? static_cast<float>(side) : 0), a), b);
    default:
      return evaluate(activation, x);
  }
}

std::vector<float> executions(const Activation& activation, float x) {
  const auto flushed = [](float y) { return std::fpclassify(y) == FP_SUBNORMAL ? 0 : y; };
  const float value = evaluate(activation, x);
  return {value,
          flushed(value),
          evaluate(activation, flushed(x)),
          flushed(maybe_flushing(true, [&] { return evaluate(activation, x); })),
          spelled_out(activation, x, -1),
          spelled_out(activation, x, 1)};
}

template <class T>
bool between(const Lines<T>& lines, double x, const Real& y) {
  return Real(lines.lower.slope) * x + lines.lower.intercept - kDust<T> <= y &&
         y <= Real(lines.upper.slope) * x + lines.upper.intercept + kDust<T>;
}

/// Everything that the core claims about one function on one interval.
template <class T>
struct Claims {
  Interval<T> range;
  Lines<T> lines;
  Lines<T> chosen_lines;
  Sensitivity<T> sensitivity;

  /// Names the first claim that (x, y) breaks.
  [[nodiscard]] const char* broken_by(double x, const Real& y) const {
    if (!holds(range, y)) {
      return "range";
    }
    if (!between(lines, x, y)) {
      return "lines";
    }
    return between(chosen_lines, x, y) ? nullptr : "lines of given slopes";
  }

  [[nodiscard]] bool explains(double p, const Real& executed, double q, const Real& real) const {
    if (!sensitivity.slope.finite()) {
      return true;
    }
    const Real least = (Real(p) - q) * (p < q ? sensitivity.slope.upper : sensitivity.slope.lower);
    const Real most = (Real(p) - q) * (p < q ? sensitivity.slope.lower : sensitivity.slope.upper);
    return least - sensitivity.error <= executed - real &&
           executed - real <= most + sensitivity.error;
  }
};

template <class T>
class Trial {
 public:
  Trial(const Activation& activation, Semantics semantics, bool flush, oracle::Inputs<T>& inputs)
      : activation_(activation),
        semantics_(semantics),
        flush_(flush),
        inputs_(inputs),
        x_(inputs.interval()) {
    const SlopeChoices<T> choices = slope_choices(activation, x_);
    const T lower = slope_from(choices.lower);
    const T upper = slope_from(choices.upper);
    claims_ = maybe_flushing(flush, [&] {
      return Claims<T>{range(activation, x_, semantics), relax(activation, x_, semantics),
                       relax_with_slopes(activation, x_, semantics, lower, upper),
                       sensitivity(activation, x_)};
    });
  }

  /// Whether there was a finite range to check.
  bool run() {
    if (!claims_.range.finite()) {
      return false;
    }
    for (const Line<T>& line : {claims_.lines.lower, claims_.lines.upper}) {
      expect(is_finite(line.slope) && is_finite(line.intercept) ? nullptr : "finite lines", 0, 0);
    }
    for (int index = 0; index < kPoints; ++index) {
      check_point(inputs_.inside(x_, index));
    }
    return true;
  }

 private:
  T slope_from(Interval<T> choices) {
    return inputs_.below(4) == 0 ? T(inputs_.between(-2, 2))
                                 : T(inputs_.between(choices.lower, choices.upper));
  }

  void check_point(T x) {
    const Real real = oracle::real_value(activation_, x);
    expect(claims_.broken_by(x, real), x, real);
    const auto p = static_cast<float>(inputs_.inside(x_, inputs_.below(kPoints)));
    if (semantics_ == Semantics::Real || p < x_.lower || p > x_.upper) {
      return;
    }
    for (const float y : executions(activation_, p)) {
      expect(claims_.broken_by(p, y), p, y);
      expect(claims_.explains(p, y, x, real) ? nullptr : "sensitivity", p, y);
    }
  }

  void expect(const char* broken, double x, const Real& y) const {
    if (broken == nullptr) {
      return;
    }
    std::ostringstream text;
    text.precision(17);
    text << broken << " of function " << static_cast<int>(activation_.function) << " ("
         << activation_.first << ", " << activation_.second << ") on [" << x_.lower << ", "
         << x_.upper << "] at (" << x << ", " << y.nearest() << ")"
         << (semantics_ == Semantics::Real ? ", real" : "") << (flush_ ? ", flushing" : "");
    FAIL_CHECK(text.str());
  }

  Activation activation_;
  Semantics semantics_;
  bool flush_;
  oracle::Inputs<T>& inputs_;
  Interval<T> x_;
  Claims<T> claims_{};
};

TEST_CASE_TEMPLATE("real and executed values lie within every bound on a function", T, float,
                   double) {
  oracle::Inputs<T> inputs(3);
  for (const Activation& activation : catalogue()) {
    int bounded = 0;
    for (int trial = 0; trial < kIntervals; ++trial) {
      const Semantics semantics = trial % 3 == 0 ? Semantics::Real : Semantics::Float32;
      bounded += Trial<T>(activation, semantics, trial % 2 == 1, inputs).run() ? 1 : 0;
    }
    CAPTURE(static_cast<int>(activation.function));
    CHECK(bounded > kIntervals / 8);
  }
}

TEST_CASE("the catalogue holds every function") {
  std::set<Function> seen;
  for (const Activation& activation : catalogue()) {
    seen.insert(activation.function);
  }
  CHECK(seen.size() == static_cast<std::size_t>(Function::Count));
}

TEST_CASE("the gradient of a function without stairs is its derivative") {
  for (const Activation& activation : catalogue()) {
    const Function function = activation.function;
    if (function >= Function::Floor && function <= Function::LooseRound) {
      continue;
    }
    for (const float x : {-4.3F, -0.9F, 0.37F, 1.9F, 7.1F}) {
      const Real rise =
          oracle::real_value(activation, x + 0x1p-30) - oracle::real_value(activation, x);
      const double slope = rise.nearest() * 0x1p30;
      if (std::abs(slope) < 1e30) {
        CAPTURE(static_cast<int>(function));
        CHECK(gradient(activation, x) == doctest::Approx(slope).epsilon(1e-4));
      }
    }
  }
}

/// How far the line is below the convex hull of `side` * f, from a fine grid, so many eighths of
/// the way along x.
double gap_to_hull(const Activation& activation, Interval<float> x, double side, Line<float> line,
                   int eighths) {
  constexpr int kSteps = 120;
  const auto place = [&](int i) {
    return x.lower + (x.upper - x.lower) * static_cast<float>(i) / kSteps;
  };
  std::vector<double> y;
  for (int i = 0; i <= kSteps; ++i) {
    y.push_back(side * evaluate(activation, place(i)));
  }
  const int at = eighths * kSteps / 8;
  double height = y[at];
  for (int left = 1; left <= at; ++left) {
    for (int right = 1; at + right <= kSteps; ++right) {
      height = std::fmin(height, (y[at - left] * right + y[at + right] * left) / (left + right));
    }
  }
  return height - side * (line.slope * place(at) + line.intercept);
}

TEST_CASE(
    "lines touch the convex hull at the middle, or an eighth of the way towards its low end") {
  using enum Function;
  oracle::Inputs<float> inputs(4);
  for (const Activation& activation : catalogue()) {
    const Function function = activation.function;
    if (function >= Sign && function <= Tanh) {
      continue;  // A grid misses the corners of stairs, and Sigmoid and Tanh have their own case.
    }
    for (int trial = 0; trial < 40; ++trial) {
      const auto lower = static_cast<float>(inputs.between(-5, 4));
      const Interval<float> x{lower, lower + static_cast<float>(inputs.between(0.1, 4.5))};
      const Interval<float> y = range(activation, x, Semantics::Real);
      if (!y.finite() || y.magnitude() > 1e30F) {
        continue;
      }
      const Lines<float> lines = relax(activation, x, Semantics::Real);
      const double allowance = 0.015 * (y.upper - y.lower) + 1e-4 * y.magnitude() + 1e-5;
      INFO(static_cast<int>(function), " on ", x.lower, " ", x.upper);
      const bool rises = evaluate(activation, x.lower) < evaluate(activation, x.upper);
      for (const double side : {1, -1}) {
        const auto gap = [&](int eighths) {
          return gap_to_hull(activation, x, side, side > 0 ? lines.lower : lines.upper, eighths);
        };
        CHECK(std::fmin(gap(4), gap(rises == (side > 0) ? 3 : 5)) <= allowance);
      }
    }
  }
}

}  // namespace
}  // namespace onnxverify::core
