#include "spec/simplex.h"

#include <algorithm>
#include <utility>

#include "support/deadline.h"

namespace onnxverify::spec {

Simplex::Variable Simplex::add_variable(const ExactEnd& lower, const ExactEnd& upper,
                                        const Exact& guess) {
  const Number low{lower.value, Exact(lower.strict ? 1 : 0)};
  const Number high{upper.value, Exact(upper.strict ? -1 : 0)};
  has_empty_range_ |= high < low;
  variables_.push_back({std::min(std::max(Number{guess, {}}, low), high), low, high});
  return static_cast<Variable>(variables_.size() - 1);
}

void Simplex::add_constraint(Sum sum, const ExactEnd& limit) {
  const auto basic = static_cast<Variable>(variables_.size());
  for (const auto& [free, coefficient] : sum) {
    variables_[free].users.insert(basic);
  }
  variables_.push_back(
      {{}, std::nullopt, {limit.value, Exact(limit.strict ? -1 : 0)}, std::move(sum)});
  suspects_.insert(basic);
}

Feasibility Simplex::solve(std::ptrdiff_t& work_left) {
  work_left_ = work_left;
  Feasibility result = Feasibility::Undecided;
  try {
    result = search();
  } catch (const UnplacedError&) {
    result = Feasibility::Undecided;  // Out of work, or a number is too long.
  }
  work_left = work_left_;
  return result;
}

/// Always taking the first variable that qualifies is Bland's rule, which cannot cycle. Flips are
/// no part of that argument, so they stop after a while.
Feasibility Simplex::search() {
  if (has_empty_range_) {
    return Feasibility::Empty;
  }
  for (const Variable basic : suspects_) {
    for (const auto& [free, coefficient] : variables_[basic].row) {
      variables_[basic].value = variables_[basic].value + variables_[free].value * coefficient;
    }
  }
  const std::size_t repairs_with_flips = 2 * suspects_.size();
  for (std::size_t repairs = 0; !suspects_.empty();) {
    const Variable basic = suspects_.extract(suspects_.begin()).value();
    const State& state = variables_[basic];
    const Number target =
        std::min(std::max(state.value, state.lower.value_or(state.value)), state.upper);
    if (target != state.value && !repair(basic, target, ++repairs <= repairs_with_flips)) {
      return Feasibility::Empty;
    }
  }
  return Feasibility::Feasible;
}

/// Brings `basic` to `target`. If it cannot, every variable of its row is at the end that helps
/// most, and so no point meets all the ranges. A flip sends a variable that is not enough by itself
/// to that end with no pivot, so that a long row costs its length and not the square of that.
bool Simplex::repair(Variable basic, const Number& target, bool may_flip) {
  Deadline::check();
  const State& state = variables_[basic];
  const bool rises = state.value < target;
  for (const auto& [free, coefficient] : state.row) {
    const State& other = variables_[free];
    const bool upward = rises == (coefficient.sign() > 0);
    const std::optional<Number> end = upward ? other.upper : other.lower;
    charge(other.value.real);
    if (end == other.value) {
      continue;
    }
    const Number step = (target - state.value) * (Exact(1) / coefficient);
    if (may_flip && end && (upward ? *end < other.value + step : other.value + step < *end)) {
      move(free, *end - other.value);
    } else {
      move(free, step);
      pivot(basic, free);
      return true;
    }
  }
  return false;
}

void Simplex::move(Variable free, const Number& step) {
  variables_[free].value = variables_[free].value + step;
  for (const Variable user : variables_[free].users) {
    State& state = variables_[user];
    state.value = state.value + step * state.row.at(free);
    charge(state.value.real);
    suspects_.insert(user);
  }
}

/// Solves the row of `basic` for `free`, and puts that in its place everywhere.
void Simplex::pivot(Variable basic, Variable free) {
  Sum equation = std::exchange(variables_[basic].row, {});
  for (const auto& [each, coefficient] : equation) {
    variables_[each].users.erase(basic);
  }
  const Exact factor = Exact(-1) / equation.extract(free).mapped();
  equation.emplace(basic, Exact(-1));
  add_multiple(free, factor, equation);
  for (const Variable user : std::exchange(variables_[free].users, {})) {
    add_multiple(user, variables_[user].row.extract(free).mapped(), variables_[free].row);
  }
  suspects_.insert(free);
}

void Simplex::add_multiple(Variable basic, const Exact& factor, const Sum& sum) {
  Sum& row = variables_[basic].row;
  for (const auto& [free, coefficient] : sum) {
    const auto [entry, is_new] = row.try_emplace(free);
    entry->second = entry->second + factor * coefficient;
    charge(entry->second);
    if (entry->second.sign() == 0) {
      row.erase(entry);
      variables_[free].users.erase(basic);
    } else if (is_new) {
      variables_[free].users.insert(basic);
    }
  }
}

/// Reducing a fraction takes time that grows as its length, and at last as the square of that.
void Simplex::charge(const Exact& result) {
  const auto words = static_cast<std::ptrdiff_t>(result.bits() / 64);
  work_left_ -= 1 + words + words * words / 128;
  if (work_left_ < 0) {
    throw UnplacedError("the simplex is out of work");
  }
}

}  // namespace onnxverify::spec
