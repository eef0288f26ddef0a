// Proof by exhaustion: checks the core's float enclosures and evaluator against the C library's
// double functions, which carry 29 more bits, on every float or on a seeded sample.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>
#include <vector>

#include "core/activation.h"
#include "core/elementary.h"

namespace {

namespace core = onnxverify::core;
using core::Function;
using Bounds = core::Interval<float>;

constexpr std::uint64_t kAllFloats = std::uint64_t{1} << 32U;
constexpr std::uint64_t kSampleSize = 200000;

struct Subject {
  std::string_view name;
  core::Activation activation;
  double (*reference)(double);
  /// An elementary function has its own enclosure, and a bound on its value's error in units of u.
  Bounds (*bounds)(float) = nullptr;
  double claimed_error = 0;
};

double logistic(double x) {
  return 1 / (1 + std::exp(-x));
}

double hard_sigmoid(double x) {
  return std::clamp(0.25 * x + 0.5, 0.0, 1.0);
}

double gelu_tanh(double x) {
  return x * logistic(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
}

std::vector<Subject> subjects() {
  return {
      {"exp", {Function::Exp}, [](double x) { return std::exp(x); }, core::exp_bounds<float>, 3},
      {"log", {Function::Log}, [](double x) { return std::log(x); }, core::log_bounds<float>, 4},
      {"sqrt",
       {Function::Sqrt},
       [](double x) { return std::sqrt(x); },
       core::sqrt_bounds<float>,
       1},
      {"sigmoid", {Function::Sigmoid}, logistic},
      {"tanh", {Function::Tanh}, [](double x) { return std::tanh(x); }},
      {"erf", {Function::Erf}, [](double x) { return std::erf(x); }},
      {"gelu", {Function::Gelu}, [](double x) { return x / 2 * std::erfc(-x / std::sqrt(2.0)); }},
      {"gelu-tanh", {Function::GeluTanh}, gelu_tanh},
      {"elu", {Function::Elu, false, 1, 1}, [](double x) { return x < 0 ? std::expm1(x) : x; }},
      {"softplus",
       {Function::Softplus},
       [](double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }},
      {"swish", {Function::Swish, false, 1}, [](double x) { return x * logistic(x); }},
      {"hard-sigmoid", {Function::HardSigmoid, false, 0.25F, 0.5F}, hard_sigmoid},
      {"hard-swish",
       {Function::HardSwish, false, 0.25F, 0.5F},
       [](double x) { return x * hard_sigmoid(x); }},
      {"reciprocal", {Function::Reciprocal}, [](double x) { return 1 / x; }},
      {"square", {Function::Square}, [](double x) { return x * x; }},
      {"pow", {Function::Pow, false, -1.5F}, [](double x) { return std::pow(x, -1.5); }},
      {"sin", {Function::Sin}, [](double x) { return std::sin(x); }},
      {"cos", {Function::Cos}, [](double x) { return std::cos(x); }},
      {"floor", {Function::Floor}, [](double x) { return std::floor(x); }},
      {"round",
       {Function::Round, false, -INFINITY, INFINITY},
       [](double x) { return std::nearbyint(x); }},
  };
}

bool holds(Bounds bounds, double value) {
  return bounds.lower <= value && value <= bounds.upper;
}

class Tally {
 public:
  explicit Tally(const Subject& subject) : subject_(subject) {}

  void check(float x) {
    const double exact = subject_.reference(x);
    const float value = core::evaluate(subject_.activation, x);
    const bool right = subject_.bounds != nullptr ? check_elementary(x, exact, value)
                                                  : check_activation(x, exact, value);
    if (!right && failures_++ < 5) {
      fmt::print("{}({:a}) is {:a}; the evaluator gives {:a}\n", subject_.name, x, exact, value);
    }
  }

  /// Whether every input passed.
  [[nodiscard]] bool report(std::uint64_t inputs) const {
    fmt::print("{:<13}{} inputs, {} failures", subject_.name, inputs, failures_);
    if (subject_.bounds != nullptr) {
      fmt::print(", largest error {:.2f} u", largest_error_);
    }
    fmt::print("\n");
    return std::fflush(stdout) == 0 && failures_ == 0;
  }

 private:
  bool check_elementary(float x, double exact, float value) {
    const Bounds bounds = subject_.bounds(x);
    if (std::isnan(exact)) {
      return std::isnan(value) && !bounds.finite();
    }
    const auto rounded = static_cast<float>(exact);
    if (std::isinf(rounded)) {
      return value == rounded && holds(bounds, exact);
    }
    if (!std::isnormal(rounded)) {
      return std::abs(value - exact) <= 0x1p-148 && holds(bounds, exact);
    }
    const double error = std::abs(value / exact - 1) * 0x1p24;
    largest_error_ = std::max(largest_error_, error);
    return error <= subject_.claimed_error && holds(bounds, exact);
  }

  [[nodiscard]] bool check_activation(float x, double exact, float value) const {
    const Bounds real = core::range(subject_.activation, Bounds::point(x), core::Semantics::Real);
    const Bounds any = core::range(subject_.activation, Bounds::point(x), core::Semantics::Float32);
    return (!real.finite() || holds(real, exact)) && (!any.finite() || holds(any, value));
  }

  const Subject& subject_;
  std::uint64_t failures_ = 0;
  double largest_error_ = 0;
};

/// An odd stride visits each bit pattern once, and this one spreads any prefix evenly.
bool run(const Subject& subject, bool every_float) {
  const std::uint32_t stride = every_float ? 1 : 0x9E3779B1;
  const std::uint64_t inputs = every_float ? kAllFloats : kSampleSize;
  Tally tally(subject);
  for (std::uint64_t i = 0; i < inputs; ++i) {
    tally.check(std::bit_cast<float>(static_cast<std::uint32_t>(i) * stride));
  }
  return tally.report(inputs);
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<Subject> all = subjects();
  std::vector<Subject> named;
  for (const std::string_view name : std::vector<std::string_view>(argv + 1, argv + argc)) {
    const auto found = std::find_if(
        all.begin(), all.end(), [name](const Subject& subject) { return subject.name == name; });
    if (found == all.end()) {
      fmt::print(stderr,
                 "usage: exhaust [FUNCTION...]\nChecks each FUNCTION on every float, or all of "
                 "them on a sample. They are:\n");
      for (const Subject& subject : all) {
        fmt::print(stderr, "  {}\n", subject.name);
      }
      return 2;
    }
    named.push_back(*found);
  }
  bool passed = true;
  for (const Subject& subject : named.empty() ? all : named) {
    passed = run(subject, !named.empty()) && passed;
  }
  return passed ? 0 : 1;
}
