// The functions of one variable in 256-bit arithmetic, and seeded inputs for their tests.
#pragma once

#include <mpfr.h>

#include <cfenv>
#include <cmath>
#include <cstdint>
#include <random>

#include "core/activation.h"

#if defined(__SSE2__)
#include <xmmintrin.h>
#endif

namespace onnxverify::oracle {

class Real {
 public:
  Real(double value = 0) {  // Implicit, so that formulas read as formulas.
    mpfr_init2(value_, 256);
    mpfr_set_d(value_, value, MPFR_RNDN);
  }
  Real(const Real& other) : Real() { *this = other; }
  Real& operator=(const Real& other) {
    if (this != &other) {
      mpfr_set(value_, other.value_, MPFR_RNDN);
    }
    return *this;
  }
  ~Real() { mpfr_clear(value_); }

  Real apply(int (*function)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t)) const {
    Real result;
    function(result.value_, value_, MPFR_RNDN);
    return result;
  }
  Real apply(int (*function)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t), const Real& b) const {
    Real result;
    function(result.value_, value_, b.value_, MPFR_RNDN);
    return result;
  }
  [[nodiscard]] double nearest() const { return mpfr_get_d(value_, MPFR_RNDN); }

  friend Real operator+(const Real& a, const Real& b) { return a.apply(mpfr_add, b); }
  friend Real operator-(const Real& a, const Real& b) { return a.apply(mpfr_sub, b); }
  friend Real operator*(const Real& a, const Real& b) { return a.apply(mpfr_mul, b); }
  friend Real operator/(const Real& a, const Real& b) { return a.apply(mpfr_div, b); }
  friend bool operator<=(const Real& a, const Real& b) {
    return mpfr_lessequal_p(a.value_, b.value_) != 0;
  }

 private:
  mpfr_t value_;
};

inline Real clip(const Real& x, const Real& lower, const Real& upper) {
  return x.apply(mpfr_max, lower).apply(mpfr_min, upper);
}

inline Real logistic(const Real& x) {
  return 1 / (1 + (0 - x).apply(mpfr_exp));
}

inline Real real_value(const core::Activation& activation, double input) {
  using core::Function;
  const Real x = input;
  const Real a = activation.first;
  const Real b = activation.second;
  // clang-format off
  switch (activation.function) {
    case Function::Relu: return input < 0 ? 0 : x;
    case Function::LeakyRelu: return input < 0 ? a * x : x;
    case Function::Clip: return clip(x, a, b);
    case Function::Abs: return std::abs(input);
    case Function::Sign: return input == 0 ? 0 : std::copysign(1.0, input);
    case Function::Step: return input > 0 ? 1 : 0;
    case Function::Floor: return std::floor(input);
    case Function::Round:
    case Function::LooseRound: return clip(std::nearbyint(input), a, b);
    case Function::Sigmoid: return logistic(x);
    case Function::Tanh: return x.apply(mpfr_tanh);
    case Function::Exp: return x.apply(mpfr_exp);
    case Function::Log: return x.apply(mpfr_log);
    case Function::Sqrt: return x.apply(mpfr_sqrt);
    case Function::Reciprocal: return 1 / x;
    case Function::Square: return x * x;
    case Function::Pow: return x.apply(mpfr_pow, a);
    case Function::Erf: return x.apply(mpfr_erf);
    case Function::Gelu: return x / 2 * (1 + (x / Real(2).apply(mpfr_sqrt)).apply(mpfr_erf));
    case Function::GeluTanh:
      return x * logistic((2 / Real(1).apply(mpfr_atan)).apply(mpfr_sqrt) *
                          (x + Real(44715) / 1000000 * x * x * x));
    case Function::Elu: return b * (input < 0 ? a * x.apply(mpfr_expm1) : x);
    case Function::Softplus:
      return std::fmax(input, 0) + Real(-std::abs(input)).apply(mpfr_exp).apply(mpfr_log1p);
    case Function::Swish: return x * logistic(a * x);
    case Function::HardSigmoid: return clip(a * x + b, 0, 1);
    case Function::HardSwish: return x * clip(a * x + b, 0, 1);
    case Function::Sin: return x.apply(mpfr_sin);
    case Function::Cos: return x.apply(mpfr_cos);
    case Function::Count: break;
  }
  // clang-format on
  return NAN;
}

template <class T>
bool holds(core::Interval<T> bounds, const Real& value) {
  return Real(bounds.lower) <= value && value <= Real(bounds.upper);
}

/// Returns compute(). If `flush`, subnormal operands and results are zero meanwhile.
template <class Compute>
auto maybe_flushing(bool flush, Compute compute) {
  std::fenv_t saved;
  std::fegetenv(&saved);
  if (flush) {
#if defined(__SSE2__)
    _mm_setcsr(_mm_getcsr() | 0x8040U);
#elif defined(__aarch64__)
    asm volatile("mrs x9, fpcr; orr x9, x9, #0x1000000; msr fpcr, x9" ::: "x9", "memory");
#endif
  }
  auto result = compute();
  std::fesetenv(&saved);
  return result;
}

/// Numbers of every size, with many on and beside the kinks and knots of the functions.
template <class T>
class Inputs {
 public:
  explicit Inputs(std::uint32_t seed) : engine_(seed) {}

  int below(int count) { return static_cast<int>(engine_() % static_cast<unsigned>(count)); }
  double between(double lower, double upper) {
    const double t = static_cast<double>(engine_() >> 11U) * 0x1p-53;
    return (1 - t) * lower + t * upper;
  }

  T number() {
    static constexpr double kLandmarks[] = {0,
                                            0,
                                            0.5,
                                            1,
                                            1.5,
                                            2.5,
                                            3,
                                            6,
                                            13,
                                            80,
                                            88.7,
                                            110,
                                            127.5,
                                            0x1p-126,
                                            0x1p-149,
                                            0x1p23,
                                            1e30,
                                            3.4e38,
                                            0.7517915246935645,
                                            1.2784645427610738,
                                            1.4142135623730951,
                                            1.4185040087908284,
                                            1.5707963267948966,
                                            2.3993572805154677,
                                            3.141592653589793,
                                            314159.2653589793};
    const double sign = below(3) == 0 ? -1 : 1;
    switch (below(6)) {
      case 0:
        return nudged(T(sign * kLandmarks[below(std::size(kLandmarks))]));
      case 1:
        return T(sign * std::exp2(between(-150, 127.9)));
      case 2:
        return T(sign * std::exp2(between(-12, 24)));
      case 3:
        return T(between(-120, 120));
      default:
        return T(between(-6, 6));
    }
  }

  core::Interval<T> interval() {
    const T a = number();
    const int kind = below(8);
    T b = kind == 0 ? nudged(a) : number();
    if (kind == 1 || kind == 2) {
      b = a - std::copysign(T(std::exp2(between(-20, 3))), a);
    }
    return {std::fmin(a, b), std::fmax(a, b)};
  }

  /// The ends first, then points spread evenly and points near the landmarks.
  T inside(core::Interval<T> x, int index) {
    if (index < 2) {
      return index == 0 ? x.lower : x.upper;
    }
    const T wish = number();
    const T spread = T(index == 2 ? x.middle() : between(x.lower, x.upper));
    const bool use_wish = index % 2 == 1 && wish >= x.lower && wish <= x.upper;
    return use_wish ? wish : std::fmin(std::fmax(spread, x.lower), x.upper);
  }

 private:
  T nudged(T x) {
    return below(2) == 0 ? x : std::nextafter(x, below(2) == 0 ? T(-3.401e38) : T(3.401e38));
  }

  std::mt19937_64 engine_;
};

}  // namespace onnxverify::oracle
