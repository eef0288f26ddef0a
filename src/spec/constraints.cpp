// Emptiness is Farkas' lemma: no point of a box meets rows a.x <= b if some sum of them with
// non-negative multipliers fails all over the box. The rows' violations at the point that minimises
// their squares are such multipliers. A rough search proposes them, and exact arithmetic checks.
// What that leaves open goes to an exact simplex, which starts from the search's point.
#include "spec/constraints.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <iterator>
#include <map>
#include <utility>

#include "spec/exact.h"
#include "support/deadline.h"

namespace onnxverify::spec {
namespace {

/// Chains of constraints longer than this pass no bound along.
constexpr int kPropagationRounds = 16;
constexpr int kSearchSteps = 2048;
/// Terms visited in the searches for one region.
constexpr std::size_t kSearchWork = std::size_t{1} << 24U;

Clause constraints_of(const Clause& clause, const std::vector<Row>& rows) {
  Clause constraints;
  std::ranges::copy_if(clause, std::back_inserter(constraints), [&](std::uint32_t row) {
    return rows[row].terms.back().side == Term::Side::Input;  // Outputs sort last.
  });
  return constraints;
}

/// The end of its input's range where a term is least.
double least_end(const Term& term, const Case& box) {
  return term.coefficient.upper > 0 ? box.lower[term.element].lower : box.upper[term.element].upper;
}

/// At most the least value of a term whose `least_end` is finite.
Exact least_value(const Term& term, const Case& box) {
  const double end = least_end(term, box);
  return Exact(end) * Exact(end < 0 ? term.coefficient.upper : term.coefficient.lower);
}

/// Sets the end of the term's input that `term <= room` limits, if it is missing.
bool limit_term(const Term& term, const Exact& room, Case& box) {
  const bool is_upper = term.coefficient.upper > 0;
  Enclosure& end = (is_upper ? box.upper : box.lower)[term.element];
  if (std::isfinite(end.lower) || term.coefficient.lower == 0 || term.coefficient.upper == 0) {
    return false;
  }
  const Enclosure first = (room / Exact(term.coefficient.lower)).enclose();
  const Enclosure second = (room / Exact(term.coefficient.upper)).enclose();
  end = below(first, second) == is_upper ? second : first;
  return true;
}

/// Each term is at most the limit less the least values of the others.
bool fill_missing_ends(const Row& row, Case& box) {
  Exact room(row.limit.upper);
  const Term* unbounded = nullptr;
  for (const Term& term : row.terms) {
    if (std::isfinite(least_end(term, box))) {
      room = room - least_value(term, box);
    } else if (std::exchange(unbounded, &term) != nullptr) {
      return false;
    }
  }
  if (unbounded != nullptr) {
    return limit_term(*unbounded, room, box);
  }
  bool changed = false;
  for (const Term& term : row.terms) {
    changed |= limit_term(term, room + least_value(term, box), box);
  }
  return changed;
}

bool is_bounded(const Case& box) {
  const auto finite = [](const Enclosure& end) { return std::isfinite(end.lower); };
  return std::ranges::all_of(box.lower, finite) && std::ranges::all_of(box.upper, finite);
}

void fill_missing_ends(Case& box, const std::vector<Row>& rows) {
  Clause shared = constraints_of(box.clauses.front(), rows);
  for (const Clause& clause : box.clauses) {
    std::erase_if(shared,
                  [&](std::uint32_t row) { return !std::ranges::binary_search(clause, row); });
  }
  bool changed = true;
  for (int round = 0; round < kPropagationRounds && changed; ++round) {
    changed = false;
    for (const std::uint32_t row : shared) {
      changed |= fill_missing_ends(rows[row], box);
    }
  }
}

/// Looks for a point of a bounded box that meets some constraints, or a proof that none does.
class RoughSearch {
 public:
  RoughSearch(const Case& box, const std::vector<Row>& rows, std::size_t& work)
      : box_(box),
        rows_(rows),
        point_(box.lower.size()),
        pull_(point_.size()),
        uses_(pull_),
        work_(work) {}

  /// Empty is proved. Feasible is only what `point` seems to be, in double.
  Feasibility run(const Clause& constraints) {
    std::size_t terms = 0;
    for_each_term(constraints, [&](const Term& term) {
      point_[term.element] =
          box_.lower[term.element].lower / 2 + box_.upper[term.element].upper / 2;
      uses_[term.element] = 0;
      ++terms;
    });
    for_each_term(constraints, [&](const Term& term) { ++uses_[term.element]; });
    std::vector<double> multipliers(constraints.size());
    for (unsigned step = 1; measure_violations(constraints, multipliers); ++step, work_ += terms) {
      Deadline::check();
      if (step > kSearchSteps || work_ >= kSearchWork) {
        return Feasibility::Undecided;
      }
      if (std::has_single_bit(step) && sum_fails_everywhere(constraints, multipliers)) {
        return Feasibility::Empty;
      }
      move_point(constraints, multipliers);
    }
    return Feasibility::Feasible;
  }

  [[nodiscard]] const std::vector<double>& point() const { return point_; }

 private:
  template <class Visit>
  void for_each_term(const Clause& constraints, Visit visit) const {
    for (const std::uint32_t row : constraints) {
      std::ranges::for_each(rows_[row].terms, visit);
    }
  }

  /// Sets each row's violation over its squared length. False if the point meets them all. It aims
  /// a little inside each row, which it then crosses instead of only coming ever closer.
  bool measure_violations(const Clause& constraints, std::vector<double>& multipliers) const {
    constexpr double kInside = 0x1p-14;
    bool violated = false;
    for (std::size_t i = 0; i < constraints.size(); ++i) {
      const Row& row = rows_[constraints[i]];
      double excess = -row.limit.upper;
      double length = 0;
      double range = 0;
      for (const Term& term : row.terms) {
        const double width = box_.upper[term.element].upper - box_.lower[term.element].lower;
        excess += term.coefficient.lower * point_[term.element];
        length += term.coefficient.lower * term.coefficient.lower;
        range += std::abs(term.coefficient.lower) * width;
      }
      const double multiplier = (excess + kInside * range) / length;
      multipliers[i] = multiplier > 0 && std::isfinite(multiplier) ? multiplier : 0;
      violated |= row.strict ? excess >= 0 : excess > 0;
    }
    return violated;
  }

  /// A projected gradient step. Dividing by the rows that use an input keeps it from overshooting.
  void move_point(const Clause& constraints, const std::vector<double>& multipliers) {
    for (std::size_t i = 0; i < constraints.size(); ++i) {
      for (const Term& term : rows_[constraints[i]].terms) {
        pull_[term.element] += multipliers[i] * term.coefficient.lower;
      }
    }
    for_each_term(constraints, [&](const Term& term) {
      const std::uint32_t i = term.element;
      const double moved = point_[i] - std::exchange(pull_[i], 0) / uses_[i];
      point_[i] = std::min(std::max(moved, box_.lower[i].lower), box_.upper[i].upper);
    });
  }

  [[nodiscard]] bool sum_fails_everywhere(const Clause& constraints,
                                          const std::vector<double>& multipliers) const {
    std::map<std::uint32_t, std::pair<Exact, Exact>> coefficients;
    Exact excess;
    bool strict = false;
    for (std::size_t i = 0; i < constraints.size(); ++i) {
      const Row& row = rows_[constraints[i]];
      const Exact multiplier(multipliers[i]);
      strict |= row.strict && multipliers[i] > 0;
      excess = excess - multiplier * Exact(row.limit.upper);
      for (const Term& term : row.terms) {
        auto& [low, high] = coefficients[term.element];
        low = low + multiplier * Exact(term.coefficient.lower);
        high = high + multiplier * Exact(term.coefficient.upper);
      }
    }
    for (const auto& [element, range] : coefficients) {
      const Exact lower(box_.lower[element].lower);
      const Exact upper(box_.upper[element].upper);
      excess = excess + std::min({range.first * lower, range.first * upper, range.second * lower,
                                  range.second * upper});
    }
    return excess.sign() > 0 || (strict && excess.sign() == 0);
  }

  const Case& box_;
  const std::vector<Row>& rows_;
  std::vector<double> point_;
  std::vector<double> pull_;
  std::vector<double> uses_;
  std::size_t& work_;
};

/// An end that the constraints themselves have supplied says nothing new, and does no harm.
ExactEnd exact_end(const Case& box, const WrittenEnds& written, std::uint32_t i, bool is_upper) {
  return written(i, is_upper)
      .value_or(ExactEnd{Exact(is_upper ? box.upper[i].upper : box.lower[i].lower)});
}

Simplex make_simplex(const Formula& formula, const Clause& constraints, const Case& box,
                     const WrittenEnds& written, const std::vector<double>& guess) {
  Simplex simplex;
  std::map<std::uint32_t, Simplex::Variable> variables;
  for (const std::uint32_t row : constraints) {
    for (const Term& term : formula.rows()[row].terms) {
      const std::uint32_t i = term.element;
      if (const auto [known, is_new] = variables.try_emplace(i); is_new) {
        known->second = simplex.add_variable(exact_end(box, written, i, false),
                                             exact_end(box, written, i, true),
                                             Exact(std::isfinite(guess[i]) ? guess[i] : 0));
      }
    }
  }
  for (const std::uint32_t row : constraints) {
    Deadline::check();
    Simplex::Sum sum;
    for (const LinearForm::Summand& summand : formula.constraint(row).summands) {
      sum.emplace(variables.at(summand.element), summand.coefficient);
    }
    simplex.add_constraint(std::move(sum),
                           {-formula.constraint(row).constant, formula.rows()[row].strict});
  }
  return simplex;
}

}  // namespace

void ConstraintCheck::apply(Case& each, const WrittenEnds& written) {
  const std::vector<Row>& rows = formula_.rows();
  if (std::ranges::all_of(each.clauses, [&](const Clause& clause) {
        return constraints_of(clause, rows).empty();
      })) {
    found_a_point_ = true;
    return;
  }
  if (!is_bounded(each)) {
    fill_missing_ends(each, rows);
  }
  if (!std::ranges::equal(each.upper, each.lower, std::not_fn(below))) {
    each.clauses.clear();
  }
  if (!is_bounded(each)) {
    return;
  }
  RoughSearch search(each, rows, search_work_);
  const auto decide = [&](const Clause& constraints) {
    const Feasibility rough = search.run(constraints);
    // A clause that is kept in vain costs only time, once the region is known to have a point.
    if (rough == Feasibility::Empty ||
        (found_a_point_ && (rough == Feasibility::Feasible || exact_work_left_ < 0))) {
      return rough;
    }
    const Feasibility exact =
        make_simplex(formula_, constraints, each, written, search.point()).solve(exact_work_left_);
    found_a_point_ |= exact == Feasibility::Feasible;
    return exact;
  };
  std::map<Clause, bool> is_empty;
  std::erase_if(each.clauses, [&](const Clause& clause) {
    const auto [known, is_new] = is_empty.try_emplace(constraints_of(clause, rows));
    if (is_new) {
      known->second = decide(known->first) == Feasibility::Empty;
    }
    return known->second;
  });
}

}  // namespace onnxverify::spec
