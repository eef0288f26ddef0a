// Whether any point meets a set of linear inequalities, decided in exact arithmetic.
//
// This is the general simplex of Dutertre and de Moura, "A fast linear-arithmetic solver for
// DPLL(T)" (2006), with sparse rows, starting from any point that the caller likes.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "spec/exact.h"

namespace onnxverify::spec {

/// One end of a range, as it was written.
struct ExactEnd {
  Exact value;
  bool strict = false;
};

enum class Feasibility : std::uint8_t { Feasible, Empty, Undecided };

class Simplex {
 public:
  using Variable = std::uint32_t;
  using Sum = std::map<Variable, Exact>;

  /// A `guess` that is nearly right saves work.
  Variable add_variable(const ExactEnd& lower, const ExactEnd& upper, const Exact& guess);
  /// Requires `sum` to stay at or below `limit`.
  void add_constraint(Sum sum, const ExactEnd& limit);

  /// Takes what it does off `work_left`, where a step on small numbers costs about 1. It is
  /// Undecided if that runs out, or if a number passes kMaxNumberBits. Call it once.
  Feasibility solve(std::ptrdiff_t& work_left);

 private:
  /// real + tiny * d, for every d > 0 that is small enough. So x < 1 is x <= 1 - d.
  struct Number {
    Exact real;
    Exact tiny;

    bool operator==(const Number& other) const = default;
    std::strong_ordering operator<=>(const Number& other) const {
      const std::strong_ordering order = real <=> other.real;
      return std::is_eq(order) ? tiny <=> other.tiny : order;
    }
    Number operator+(const Number& other) const { return {real + other.real, tiny + other.tiny}; }
    Number operator-(const Number& other) const { return {real - other.real, tiny - other.tiny}; }
    Number operator*(const Exact& factor) const { return {real * factor, tiny * factor}; }
  };

  /// A basic variable is the sum `row` of non-basic ones, and only it may be out of its range.
  struct State {
    Number value;
    std::optional<Number> lower;
    Number upper;
    Sum row = {};
    /// The basic variables whose rows hold this one.
    std::set<Variable> users = {};
  };

  Feasibility search();
  bool repair(Variable basic, const Number& target, bool may_flip);
  void move(Variable free, const Number& step);
  void pivot(Variable basic, Variable free);
  void add_multiple(Variable basic, const Exact& factor, const Sum& sum);
  void charge(const Exact& result);

  std::vector<State> variables_;
  /// Every variable that is out of its range, and perhaps others.
  std::set<Variable> suspects_;
  std::ptrdiff_t work_left_ = 0;
  bool has_empty_range_ = false;
};

}  // namespace onnxverify::spec
