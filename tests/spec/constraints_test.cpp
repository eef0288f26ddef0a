// A region is empty or it is not, however narrowly.
#include <fmt/format.h>

#include <random>

#include "scratch.h"
#include "spec/readers.h"
#include "spec/simplex.h"
#include "support/deadline.h"

namespace onnxverify::testing {
namespace {

using spec::Exact;
using spec::Feasibility;

bool is_empty(const std::string& text, std::int64_t inputs = 3) {
  try {
    return region_of(text, one_tensor("in", {inputs})).cases().empty();
  } catch (const Error& error) {
    REQUIRE(std::string_view(error.what()).find("empty") != std::string_view::npos);
    return true;
  }
}

/// The sum of coefficients[i] * x[i] is at most `limit`.
struct Inequality {
  std::vector<long> coefficients;
  long limit;
  bool strict;
};

/// Fourier-Motzkin elimination.
bool has_solution(std::vector<Inequality> system, std::size_t variables) {
  for (std::size_t i = 0; i < variables; ++i) {
    std::vector<Inequality> next;
    for (const Inequality& a : system) {
      if (a.coefficients[i] == 0) {
        next.push_back(a);
      }
      for (const Inequality& b : system) {
        const long s = -b.coefficients[i];
        const long t = a.coefficients[i];
        if (s > 0 && t > 0) {
          next.push_back({{}, s * a.limit + t * b.limit, a.strict || b.strict});
          for (std::size_t j = 0; j < variables; ++j) {
            next.back().coefficients.push_back(s * a.coefficients[j] + t * b.coefficients[j]);
          }
        }
      }
    }
    system = std::move(next);
  }
  return std::ranges::all_of(
      system, [](const Inequality& left) { return left.limit >= (left.strict ? 1 : 0); });
}

TEST_CASE("the simplex, and a region file, agree with elimination on small systems") {
  std::mt19937 random(5);
  const auto small = [&] { return static_cast<int>(random() % 5) - 2; };
  int empty = 0;
  constexpr int kRounds = 1500;
  for (int round = 0; round < kRounds; ++round) {
    spec::Simplex simplex;
    std::vector<Inequality> system;
    std::string text = "lower -0.1\nupper 0.1\n";  // The same system, in tenths.
    for (std::size_t i = 0; i < 3; ++i) {
      const bool strict = random() % 3 == 0;
      simplex.add_variable({Exact(-1)}, {Exact(1), strict}, Exact(small()));
      for (const long sign : {-1, 1}) {
        system.push_back({{0, 0, 0}, 1, strict && sign > 0});
        system.back().coefficients[i] = sign;
      }
      text += strict ? fmt::format("x[{}] < 0.1\n", i) : "";
    }
    for (int row = 0; row < 5; ++row) {
      Inequality added{{}, small() / 2, random() % 3 == 0};
      spec::Simplex::Sum sum;
      text += "assume 0";
      for (std::uint32_t i = 0; i < 3; ++i) {
        const int coefficient = small();
        added.coefficients.push_back(coefficient);
        text += fmt::format(" + {} * x[{}]", coefficient, i);
        if (coefficient != 0) {
          sum.emplace(i, Exact(coefficient));
        }
      }
      text += fmt::format(" {} {} / 10\n", added.strict ? "<" : "<=", added.limit);
      simplex.add_constraint(sum, {Exact(static_cast<int>(added.limit)), added.strict});
      system.push_back(added);
    }
    CAPTURE(text);
    const bool solvable = has_solution(system, 3);
    std::ptrdiff_t work = 100'000;
    CHECK(simplex.solve(work) == (solvable ? Feasibility::Feasible : Feasibility::Empty));
    CHECK(is_empty(text) == !solvable);
    empty += solvable ? 0 : 1;
  }
  CHECK((empty > kRounds / 5 && empty < kRounds * 4 / 5));
}

TEST_CASE("constraints that miss one another by less than a double can show are an error") {
  const std::string cycle = "lower 0\nupper 1\nx[0] - x[1] <= 0.1\nx[1] - x[2] <= 0.2\n";
  CHECK(!is_empty(cycle + "x[0] - x[2] >= 0.3"));
  CHECK(is_empty(cycle + "x[0] - x[2] > 0.3"));
  CHECK(is_empty(cycle + "x[0] - x[2] >= 0.3 + 1e-40"));
  CHECK(is_empty(cycle + "x[0] - x[2] >= 0.3\nx[1] - x[2] <= 0.2 - 1e-40"));
  CHECK(!is_empty(cycle + "assume x[0] - x[2] > 0.3 or x[0] + x[2] > 0.3"));
}

TEST_CASE("the ends of the box count as they were written") {
  for (const std::string box :
       {"lower 0.1\nupper 1\n", "center 0.4\nradius 0.3\n", "lower 0\nupper 1\nclip 0.1 1\n",
        "lower 0\nupper 1\nx[0] in [0.1, 1]\nx[1] >= 0.1\n"}) {
    CAPTURE(box);
    CHECK(!is_empty(box + "x[0] + x[1] <= 0.2"));
    CHECK(is_empty(box + "x[0] + x[1] < 0.2"));
    CHECK(!is_empty(box + "x[0] <= 0.1"));
    CHECK(is_empty(box + "x[0] < 0.1"));
    CHECK(is_empty(box + "x[0] <= 0.3\nx[0] < 0.3\nx[0] >= 0.3"));
  }
  CHECK(is_empty("lower 0.1000000000000000000000001\nupper 0.1"));
}

TEST_CASE("a strict end in one disjunct does not empty another with the same enclosure") {
  const std::vector<spec::Case> cases =
      region_of("lower 0\nupper 0.5\nx[0] + x[1] >= 0.6\nassume x[0] < 0.1 or x[0] <= 0.1").cases();
  CHECK(cases.size() == 1);
}

TEST_CASE("a long row costs its length, and a simplex out of work decides nothing") {
  const auto solve = [](int limit, std::ptrdiff_t work) {
    spec::Simplex simplex;
    spec::Simplex::Sum sum;
    for (int i = 0; i < 1000; ++i) {
      sum.emplace(simplex.add_variable({Exact(0)}, {Exact(1)}, Exact(1)), Exact(1));
    }
    simplex.add_constraint(sum, {Exact(limit)});
    return simplex.solve(work);
  };
  CHECK(solve(0, 4000) == Feasibility::Feasible);
  CHECK(solve(-1, 4000) == Feasibility::Empty);
  CHECK(solve(-1, 100) == Feasibility::Undecided);
}

TEST_CASE("reading stops at a deadline, and only while it stands") {
  const std::string query = "(declare-const X_0 Real)(assert (<= 0 X_0 1))";
  {
    const Deadline deadline(0, nullptr);
    CHECK_THROWS_AS(vnnlib_of(query), OutOfTime);
  }
  std::atomic<bool> interrupt = false;
  const Deadline deadline(1e9, &interrupt);
  CHECK(vnnlib_of(query).query.cases.size() == 1);
  interrupt = true;
  CHECK_THROWS_AS(vnnlib_of(query), OutOfTime);
}

}  // namespace
}  // namespace onnxverify::testing
