#include "spec/exact.h"

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <mpfr.h>

#include <cmath>
#include <random>
#include <string>

namespace onnxverify::spec {
namespace {

Exact number(std::string_view text) {
  const std::optional<Exact> value = Exact::parse(text);
  REQUIRE(value);
  return value.value_or(Exact());
}

/// A decimal rounded by MPFR to 53 bits and then, the same way, to a double.
double rounded(const std::string& text, mpfr_rnd_t direction) {
  mpfr_t value;
  mpfr_init2(value, 53);
  mpfr_set_str(value, text.c_str(), 10, direction);
  const double result = mpfr_get_d(value, direction);
  mpfr_clear(value);
  return result;
}

void check_encloses(const Exact& value, const std::string& text) {
  CAPTURE(text);
  REQUIRE(value.enclose().lower == rounded(text, MPFR_RNDD));
  REQUIRE(value.enclose().upper == rounded(text, MPFR_RNDU));
}

TEST_CASE("a decimal of any length lies between the two doubles that MPFR finds") {
  std::mt19937_64 random(1);
  for (int i = 0; i < 30000; ++i) {
    std::string text = random() % 2 == 0 ? "-" : "";
    const std::size_t digits = 1 + random() % 45;
    for (std::size_t k = 0, point = random() % digits; k < digits; ++k) {
      text += fmt::format("{}{}", k == point ? "." : "", random() % 10);
    }
    text += fmt::format("e{}", i % 8 == 0 ? 250 - static_cast<int>(random() % 600)
                                          : 30 - static_cast<int>(random() % 60));
    check_encloses(number(text), text);
    REQUIRE(number(text).nearest_float() == std::strtof(text.c_str(), nullptr));
  }
}

TEST_CASE("sums and products of decimals are exact") {
  std::mt19937_64 random(2);
  for (int i = 0; i < 10000; ++i) {
    const auto a = static_cast<std::int64_t>(random() % 2000000000) - 1000000000;
    const auto b = static_cast<std::int64_t>(random() % 1000000000) + 1;
    const int tens = static_cast<int>(random() % 80) - 50;
    const Exact first = number(fmt::format("{}e{}", a, tens));
    const Exact second = number(fmt::format("{}e{}", b, tens - 6));
    check_encloses(first + second, fmt::format("{}e{}", a * 1000000 + b, tens - 6));
    check_encloses(first * second, fmt::format("{}e{}", a * b, 2 * tens - 6));
    REQUIRE(first / second * second == first);
  }
  CHECK(number("0.5") + number("0.1") == number("0.6"));
  CHECK(number("1e300") + number("1e-300") - number("1e300") == number("1e-300"));
  CHECK((number("0.4") + number("0.6")).enclose().lower == 1);
  CHECK((number("0.4") + number("0.6")).enclose().upper == 1);
}

TEST_CASE("a double is itself, alone and in a sum with a decimal") {
  std::mt19937_64 random(3);
  for (int i = 0; i < 3000; ++i) {
    const double value = std::ldexp(static_cast<double>(random() >> 11U),
                                    i % 4 == 0 ? static_cast<int>(random() % 2000) - 1100 : -60);
    REQUIRE(Exact(-value).enclose().lower == -value);
    REQUIRE(Exact(-value).enclose().upper == -value);
    REQUIRE(Exact(value) + number("0.03") ==
            number(fmt::format("{:.766e}", value)) + number("3e-2"));
  }
}

TEST_CASE("a decimal just past halfway between two floats is not rounded twice") {
  CHECK(number("1.00000005960464477539062500001").nearest_float() == 0x1.000002p0F);
  CHECK(number("1.000000059604644775390625").nearest_float() == 1.0F);
}

TEST_CASE("only decimals are numbers") {
  for (const char* text :
       {"", "-", ".", "e5", "1e", "1e+", "1.2.3", "0x10", "nan", "inf", "1,5", "--1"}) {
    CHECK_FALSE(Exact::parse(text));
  }
  CHECK(number("+.5") == number("5.E-1"));
  CHECK_THROWS_AS((void)number("1e309").enclose(), Error);
  CHECK_THROWS_AS(number("1e99999999999999"), Error);
  CHECK_THROWS_AS(Exact(1) / Exact(), Error);
}

}  // namespace
}  // namespace onnxverify::spec
