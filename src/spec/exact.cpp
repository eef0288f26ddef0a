#include "spec/exact.h"

#include <fmt/format.h>
#include <gmpxx.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <string>
#include <utility>

#include "spec/capacity.h"
#include "spec/source.h"

namespace onnxverify::spec {

struct Exact::Fraction {
  mpq_class value;
};

namespace {

__extension__ using Magnitude = unsigned __int128;

constexpr int kDoubleBits = std::numeric_limits<double>::digits;
/// Bits in a mantissa. One is spare, so that a sum of two cannot overflow.
constexpr int kMantissaBits = 126;
constexpr int kMantissaDigits = 37;
constexpr int kMaxExponent = 2 * kMaxNumberLength;

/// Every power of five that fits 63 bits.
constexpr auto kPowersOfFive = [] {
  std::array<std::uint64_t, 28> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) {
    powers[i] = 5 * powers[i - 1];
  }
  return powers;
}();
constexpr int kMaxFives = kPowersOfFive.size() - 1;

int bit_width(Magnitude x) {
  const auto high = static_cast<std::uint64_t>(x >> 64U);
  return high != 0 ? 128 - std::countl_zero(high)
                   : 64 - std::countl_zero(static_cast<std::uint64_t>(x));
}

template <class Wide>
Magnitude magnitude(Wide x) {
  return static_cast<Magnitude>(x < 0 ? -x : x);
}

mpq_class power(unsigned base, int exponent) {
  mpz_class result;
  mpz_ui_pow_ui(result.get_mpz_t(), base, static_cast<unsigned>(std::abs(exponent)));
  return exponent < 0 ? mpq_class(1, result) : mpq_class(result);
}

Enclosure enclose_positive(const mpq_class& value) {
  static const mpq_class largest(std::numeric_limits<double>::max());
  if (value > largest) {
    throw UnplacedError("a number is too large: the limit is 1.79e308");
  }
  const double lower = value.get_d();  // GMP truncates.
  return {lower, value == lower ? lower : std::nextafter(lower, HUGE_VAL)};
}

/// Removes a leading sign, and says whether it was a minus.
bool take_sign(std::string_view& text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) {
    text.remove_prefix(1);
  }
  return negative;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::find_if_not(text.begin(), text.end(), is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

/// A decimal as written: whole.fraction times 10^exponent.
struct Numeral {
  bool negative = false;
  std::string_view whole;
  std::string_view fraction;
  int exponent = 0;
};

std::optional<Numeral> split_numeral(std::string_view text) {
  Numeral numeral;
  numeral.negative = take_sign(text);
  numeral.whole = take_digits(text);
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    numeral.fraction = take_digits(text);
  }
  if (numeral.whole.empty() && numeral.fraction.empty()) {
    return std::nullopt;
  }
  if (text.starts_with('e') || text.starts_with('E')) {
    text.remove_prefix(1);
    const bool negative = take_sign(text);
    const std::string_view digits = take_digits(text);
    if (digits.empty()) {
      return std::nullopt;
    }
    for (const char digit : digits) {
      numeral.exponent = std::min(10 * numeral.exponent + (digit - '0'), kMaxNumberLength + 1);
    }
    numeral.exponent *= negative ? -1 : 1;
  }
  return text.empty() ? std::optional(numeral) : std::nullopt;
}

}  // namespace

Exact::Exact(double value) {
  if (value != 0) {
    const auto whole = static_cast<std::int64_t>(std::frexp(value, &twos_) * 0x1p53);
    const int zeros = std::countr_zero(static_cast<std::uint64_t>(whole));
    mantissa_ = whole >> zeros;
    twos_ += zeros - kDoubleBits;
  }
}

Exact::Exact(Wide mantissa, int twos, int fives) : mantissa_(mantissa), twos_(twos), fives_(fives) {
  if (bit_width(magnitude(mantissa)) > kMantissaBits || std::abs(twos) > kMaxExponent ||
      std::abs(fives) > kMaxExponent) {
    fraction_ = Exact(fraction()).fraction_;
  }
}

Exact::Exact(Fraction fraction) : fraction_(std::make_shared<const Fraction>(std::move(fraction))) {
  if (bits() > kMaxNumberBits) {
    throw UnplacedError(
        fmt::format("arithmetic leads to a number past the limit of {} bits", kMaxNumberBits));
  }
}

std::optional<Exact> Exact::parse(std::string_view text) {
  const std::optional<Numeral> numeral = split_numeral(text);
  if (!numeral) {
    return std::nullopt;
  }
  if (text.size() > kMaxNumberLength || std::abs(numeral->exponent) > kMaxNumberLength) {
    throw UnplacedError(
        fmt::format("a number's length or exponent is past the limit of {}", kMaxNumberLength));
  }
  const int tens = numeral->exponent - static_cast<int>(numeral->fraction.size());
  if (numeral->whole.size() + numeral->fraction.size() > kMantissaDigits) {
    const mpz_class digits(std::string(numeral->whole).append(numeral->fraction), 10);
    return Exact(Fraction{(numeral->negative ? -1 : 1) * digits * power(10, tens)});
  }
  Wide mantissa = 0;
  for (const std::string_view digits : {numeral->whole, numeral->fraction}) {
    for (const char digit : digits) {
      mantissa = 10 * mantissa + (digit - '0');
    }
  }
  return Exact(numeral->negative ? -mantissa : mantissa, tens, tens);
}

Exact::Fraction Exact::fraction() const {
  if (fraction_) {
    return *fraction_;
  }
  const Magnitude bits = magnitude(mantissa_);
  mpz_class whole;
  mpz_import(whole.get_mpz_t(), 1, 1, sizeof bits, 0, 0, &bits);
  return {sign() * whole * power(2, twos_) * power(5, fives_)};
}

/// The mantissa that goes with exponents no greater than the number's own, if it fits.
std::optional<Exact::Wide> Exact::mantissa_at(int twos, int fives) const {
  if (fraction_ || fives_ - fives > kMaxFives) {
    return std::nullopt;
  }
  const std::uint64_t factor = kPowersOfFive[fives_ - fives];
  if (bit_width(magnitude(mantissa_)) + bit_width(factor) + (twos_ - twos) > kMantissaBits) {
    return std::nullopt;
  }
  return mantissa_ * factor * (Wide{1} << (twos_ - twos));
}

/// Encloses the absolute value by one integer division, if the exponents allow that.
std::optional<Enclosure> Exact::enclose_magnitude() const {
  constexpr int kMaxTwos = 700;  // Keeps clear of both ends of the doubles' range.
  const std::optional<Wide> numerator = mantissa_at(twos_, std::min(fives_, 0));
  if (!numerator || fives_ < -kMaxFives || std::abs(twos_) > kMaxTwos) {
    return std::nullopt;
  }
  // A 128-bit dividend over a 63-bit divisor leaves more bits than a double has.
  const std::uint64_t divisor = kPowersOfFive[std::max(-fives_, 0)];
  const int raised = 128 - bit_width(magnitude(*numerator));
  const Magnitude dividend = magnitude(*numerator) << raised;
  const Magnitude quotient = dividend / divisor;
  const int dropped = bit_width(quotient) - kDoubleBits;
  const auto kept = static_cast<std::int64_t>(quotient >> dropped);
  const bool exact = (static_cast<Magnitude>(kept) << dropped) * divisor == dividend;
  const double unit = std::ldexp(1.0, twos_ - raised + dropped);
  return Enclosure{static_cast<double>(kept) * unit,
                   static_cast<double>(exact ? kept : kept + 1) * unit};
}

Enclosure Exact::enclose() const {
  if (sign() == 0) {
    return {};
  }
  const std::optional<Enclosure> quick = enclose_magnitude();
  const Enclosure size = quick ? *quick : enclose_positive(abs(fraction().value));
  return sign() > 0 ? size : Enclosure{-size.upper, -size.lower};
}

float Exact::nearest_float() const {
  return spec::nearest_float(enclose());
}

int Exact::sign() const {
  if (fraction_) {
    return sgn(fraction_->value);
  }
  return static_cast<int>(mantissa_ > 0) - static_cast<int>(mantissa_ < 0);
}

std::size_t Exact::bits() const {
  if (fraction_) {
    return std::max(mpz_sizeinbase(fraction_->value.get_num_mpz_t(), 2),
                    mpz_sizeinbase(fraction_->value.get_den_mpz_t(), 2));
  }
  return static_cast<std::size_t>(bit_width(magnitude(mantissa_)));
}

Exact Exact::operator-() const {
  if (fraction_) {
    return Exact(Fraction{-fraction_->value});
  }
  Exact negated = *this;
  negated.mantissa_ = -mantissa_;
  return negated;
}

Exact operator+(const Exact& a, const Exact& b) {
  if (a.sign() == 0 || b.sign() == 0) {
    return a.sign() == 0 ? b : a;
  }
  const int twos = std::min(a.twos_, b.twos_);
  const int fives = std::min(a.fives_, b.fives_);
  const auto first = a.mantissa_at(twos, fives);
  const auto second = b.mantissa_at(twos, fives);
  if (first && second) {
    return {*first + *second, twos, fives};
  }
  return Exact(Exact::Fraction{a.fraction().value + b.fraction().value});
}

Exact operator*(const Exact& a, const Exact& b) {
  if (!a.fraction_ && !b.fraction_ &&
      bit_width(magnitude(a.mantissa_)) + bit_width(magnitude(b.mantissa_)) <= kMantissaBits) {
    return {a.mantissa_ * b.mantissa_, a.twos_ + b.twos_, a.fives_ + b.fives_};
  }
  return Exact(Exact::Fraction{a.fraction().value * b.fraction().value});
}

Exact operator/(const Exact& a, const Exact& b) {
  if (b.sign() == 0) {
    throw UnplacedError("division by zero");
  }
  if (!b.fraction_ && magnitude(b.mantissa_) == 1) {
    return a * Exact(b.mantissa_, -b.twos_, -b.fives_);
  }
  return Exact(Exact::Fraction{a.fraction().value / b.fraction().value});
}

bool is_float(const Enclosure& number) {
  return number.lower == number.upper && nearest_float(number) == number.lower;
}

float nearest_float(const Enclosure& number) {
  // Halfway points between floats are even doubles, so the odd end rounds as the number does.
  const bool lower_is_odd = (std::bit_cast<std::uint64_t>(number.lower) & 1U) != 0;
  return static_cast<float>(lower_is_odd ? number.lower : number.upper);
}

}  // namespace onnxverify::spec
