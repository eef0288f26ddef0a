#include "cli/numbers.h"

#include <doctest/doctest.h>
#include <mpfr.h>

#include <bit>
#include <cmath>
#include <random>

#include "cli/json.h"

namespace onnxverify::cli {
namespace {

/// The sign of the decimal at the start of `text` less `value`. 4000 bits tell them apart.
int compare(const char* text, double value) {
  mpfr_t printed;
  mpfr_init2(printed, 4000);
  mpfr_strtofr(printed, text, nullptr, 10, MPFR_RNDN);
  const int order = mpfr_cmp_d(printed, value);
  mpfr_clear(printed);
  return order;
}

std::string json_number(double value, Toward toward) {
  return Json().bound("", value, toward).dump().substr(4);
}

TEST_CASE("a printed bound is never on the wrong side of its value") {
  std::mt19937_64 random(1);
  for (int i = 0; i < 4000; ++i) {
    const double value = i % 2 == 0 ? std::bit_cast<double>(random() & ~(1ULL << 52U))
                                    : static_cast<double>(random() % 2000) / 1000 - 1;
    REQUIRE(compare(bound_text(value, Toward::Down).c_str(), value) <= 0);
    REQUIRE(compare(bound_text(value, Toward::Up).c_str(), value) >= 0);
    REQUIRE(compare(json_number(value, Toward::Down).c_str(), value) <= 0);
    REQUIRE(compare(json_number(value, Toward::Up).c_str(), value) >= 0);
  }
}

TEST_CASE("a printed bound gives away no more than it must") {
  CHECK(bound_text(0.1, Toward::Down) == "0.1");
  CHECK(bound_text(0.1, Toward::Up) == "0.1000001");
  CHECK(bound_text(0.99999999, Toward::Down) == "0.9999999");
  CHECK(bound_text(-2, Toward::Down) == "-2");
  CHECK(bound_text(-0.0, Toward::Down) == "0");
  CHECK(bound_text(NAN, Toward::Up) == "inf");
  CHECK(json_number(-0.0, Toward::Down) == "0.0}");
  CHECK(json_number(0.5, Toward::Up) == "0.5}");
  CHECK(json_number(HUGE_VAL, Toward::Up) == "null}");
}

}  // namespace
}  // namespace onnxverify::cli
