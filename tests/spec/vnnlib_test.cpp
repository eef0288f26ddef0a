#include <fmt/format.h>

#include <array>
#include <random>

#include "scratch.h"
#include "spec/readers.h"

namespace onnxverify::testing {
namespace {

using Ends = std::vector<double>;

constexpr std::string_view kScalars =
    "(declare-const X_0 Real)(declare-const X_1 Real)(declare-const Y_0 Real)(declare-const Y_1 "
    "Real)\n";
constexpr std::string_view kSquare = "(assert (<= -2 X_0 2))(assert (<= -2 X_1 2))\n";

spec::Query scalars(std::string_view assertions) {
  return vnnlib_of(fmt::format("{}{}", kScalars, assertions)).query;
}

spec::Query on_square(std::string_view assertions) {
  return scalars(fmt::format("{}{}", kSquare, assertions));
}

std::string repeated(std::string_view text, int times) {
  std::string whole;
  for (int i = 0; i < times; ++i) {
    whole += text;
  }
  return whole;
}

/// A random formula as text, and whether it holds at `values` (X_0, X_1, Y_0, Y_1).
// NOLINTNEXTLINE(misc-no-recursion)
std::pair<std::string, bool> random_formula(std::mt19937& random, const Ends& values, int depth) {
  if (depth > 0 && random() % 4 != 0) {
    const auto [first, a] = random_formula(random, values, depth - 1);
    const auto [second, b] = random_formula(random, values, depth - 1);
    const std::array<std::pair<std::string, bool>, 3> choices = {
        {{fmt::format("(and {}{})", first, second), a && b},
         {fmt::format("(or {}{})", first, second), a || b},
         {fmt::format("(not {})", first), !a}}};
    return choices.at(random() % 3);
  }
  const auto operand = [&]() -> std::pair<std::string, double> {
    const std::size_t pick = random() % 7;
    const double constant = static_cast<double>(pick) - 5;
    return pick < 4 ? std::pair(fmt::format("{}_{}", pick < 2 ? 'X' : 'Y', pick % 2), values[pick])
                    : std::pair(fmt::format("{}", constant), constant);
  };
  const auto [left, a] = operand();
  const auto [right, b] = operand();
  const std::array<std::pair<const char*, bool>, 6> relations = {
      {{"<", a < b}, {"<=", a <= b}, {">", a > b}, {">=", a >= b}, {"=", a == b}, {"!=", a != b}}};
  const auto [symbol, holds] = relations.at(random() % 6);
  return {fmt::format("({} {} {})", symbol, left, right), holds};
}

TEST_CASE("the query holds exactly where a random formula does") {
  std::mt19937 random(1);
  for (int trial = 0; trial < 5000; ++trial) {
    Ends values(4);
    std::ranges::generate(values, [&] { return static_cast<double>(random() % 3) - 1; });
    const std::pair<std::string, bool> formula = random_formula(random, values, 3);
    const std::string& text = formula.first;
    CAPTURE(text);
    const spec::Query query = on_square(fmt::format("(assert (or (> Y_0 9) {}))", text));
    REQUIRE(is_unsafe(query, {values[0], values[1]}, {values[2], values[3]}) == formula.second);
  }
}

TEST_CASE("several `or` asserts multiply, and a plain assert after them reaches every disjunct") {
  const spec::Query query = on_square(
      "(assert (or (<= Y_0 0) (>= Y_0 1)))(assert (or (<= Y_1 0) (>= Y_1 1)))(assert (<= X_0 1))"
      "(assert (<= Y_0 Y_1))");
  REQUIRE(query.cases.size() == 1);
  CHECK(ends_of(query.cases[0]) == Ends{-2, 1, -2, 2});
  CHECK(query.rows.size() == 5);
  CHECK(query.cases[0].clauses.size() == 4);
  CHECK_FALSE(is_unsafe(query, {0, 0}, {1, 0}));
}

TEST_CASE("a bound in one disjunct does not reach the next") {
  const spec::Query query = on_square(
      "(assert (or (and (<= X_0 0) (>= Y_0 1)) (>= Y_1 1) (and (>= 0 X_0) (<= Y_0 -1))))");
  REQUIRE(query.cases.size() == 2);
  CHECK(ends_of(query.cases[0]) == Ends{-2, 0, -2, 2});
  CHECK(query.cases[0].clauses.size() == 2);
  CHECK(ends_of(query.cases[1]) == Ends{-2, 2, -2, 2});
  check_refused([] { scalars("(assert (<= 0 X_1 1))(assert (or (<= 0 X_0 1) (>= X_0 2)))"); },
                "X_0 has no upper bound");
}

TEST_CASE("numbers and arithmetic are exact however they are spelled") {
  const Ends expected =
      ends_of(scalars("(assert (<= -1 X_0 0.6))(assert (<= 0 X_1 0.1))").cases[0]);
  CHECK(ends_of(scalars("(set-logic QF_LRA) ; note\r(ASSERT(>= x_0 (- 1)))\r\n"
                        "(assert\t(>= (+ 0.5 1e-1) X_0))(assert (<= (* -1 X_1) 0))"
                        "(assert (<= (- (* 3 X_1) 0.1 0.1) (/ 1 10)))(check-sat)")
                    .cases[0]) == expected);
}

TEST_CASE("a file that says nothing of outputs has no property") {
  CHECK_FALSE(on_square("").has_property);
  CHECK(on_square("(assert (>= Y_0 Y_0))").has_property);
}

TEST_CASE("a bound that constraints imply is refused with its file if it is too large") {
  check_refused(
      [] {
        scalars(
            "(assert (<= 0 X_0))(assert (<= 0 X_1 1))(assert (<= (+ (* 1e-300 X_0) X_1) 1e300))");
      },
      "p: in a bound that the constraints imply, a number is too large");
}

TEST_CASE("a fault in VNN-LIB gets its place and what was expected") {
  const auto refused = [](const std::string& text, std::string_view message) {
    check_refused([&] { on_square(text); }, message);
  };
  refused("(assert (>= X_0 3))", "p:3:10: the region is empty");
  refused("(assert (> X_0 0.1))(assert (< X_0 0.1))", "the region is empty");
  refused("(assert (>= Y_2 3))", "p:3:13: expected a finite number or a declared variable");
  refused("(assert (>= Y_0 nan))", "a finite number");
  refused("(assert (>= Y_0 0,5))", "decimal comma");
  refused("(assert (>= Y_0 3)", "expected `)`, found the end of the file");
  refused("(assert (>= Y_0))", "expected a number, found `)`");
  refused("(assert (xor (>= Y_0 3)))", "expected and, or, not or a comparison");
  refused("(assert (>= (* Y_0 Y_1) 3))", "p:3:14: a product of two variables");
  refused("(set-info (assert (>= Y_0 3)))", "expected `)`");
  check_refused([] { vnnlib_of("; nothing"); }, "no input is declared");
}

TEST_CASE("VNN-LIB past a limit is refused") {
  const auto refused = [](const std::string& text) {
    check_refused([&] { on_square(text); }, "past the limit");
  };
  refused("(assert " + repeated("(and ", 100000));
  refused("(assert (<= Y_0 " + repeated("(- ", 100000));
  refused(repeated("(assert (or (<= Y_0 0) (<= Y_1 0)))", 2000));
  refused("(assert (<= Y_0 (* " + repeated("1.1e-300 ", 1000) + ")))");
  refused("(assert (<= Y_0 0." + repeated("1", 5000) + "))");
  refused("(declare-const X_4000000000 Real)");
}

constexpr std::string_view kTwoNetworks = R"((vnnlib-version <2.0>)
(declare-network f
  (declare-input A float32 [1, 2]) (declare-hidden H float32 [3] "a \"b\"")
  (declare-output B float32 []))
(declare-network g (equal-to f) (declare-input C float32 [1,2]) (declare-output D float32 []))
(assert (and (<= 0 A[0,0] 1) (<= 2 A[0, 1] 3)))
)";

TEST_CASE("VNN-LIB 2.0 lays out tensors, and inputs asserted equal share a place") {
  const spec::Vnnlib file = vnnlib_of(std::string(kTwoNetworks) +
                                      "(assert (== C[0,1] A[0,1])) (assert (>= A[0,0] C[0,0] -1))"
                                      "(assert (> (- D B) H[2]))");
  CHECK(file.semantics == Semantics::Float32);
  CHECK(file.networks.at(0).hidden.at(0).onnx_name == "a \"b\"");
  CHECK(file.networks.at(1).equal_to == "f");
  CHECK(file.input_places == std::vector<std::uint32_t>{0, 1, 2, 1});
  CHECK(ends_of(file.query.cases.at(0)) == Ends{0, 1, 2, 3, -1, 1});
  CHECK(is_unsafe(file.query, {1, 2, 0}, {1, 9, 9, 1, 3}));
  CHECK_FALSE(is_unsafe(file.query, {1, 2, 0}, {1, 9, 9, 2, 3}));
  CHECK_FALSE(is_unsafe(file.query, {0, 2, 1}, {1, 9, 9, 1, 3}));
}

TEST_CASE("an equality in one disjunct does not join its inputs") {
  CHECK(vnnlib_of(fmt::format("{}{}(assert (or (= X_0 X_1) (> Y_0 0)))", kScalars, kSquare))
            .input_places.empty());
}

TEST_CASE("what VNN-LIB 2.0 has and we cannot decide is refused by name") {
  const auto refused = [](std::string_view parts, std::string_view message) {
    check_refused([&] { vnnlib_of(fmt::format("(declare-network f {})", parts)); }, message);
  };
  refused("(declare-input X float16 [1])", "`float16` is not supported");
  refused("(declare-input X Real [1] initialized)", "`initialized` is not supported");
  refused("(declare-input X Real [1])(declare-output Y float32 [1])", "must use no other");
  refused("(declare-input X real [1])(declare-output X real [1])", "declared twice");
  refused("(declare-input X real [65536,65536,65536,65536])", "past the limit");
  refused("(equal-to g)", "an earlier network");
  check_refused([] { vnnlib_of("(vnnlib-version <3.0>)"); }, "a version such as <2.0>");
  check_refused([] { vnnlib_of(std::string(kTwoNetworks) + "(assert (> A[1] 0))"); },
                "within the shape [1, 2]");
}

}  // namespace
}  // namespace onnxverify::testing
