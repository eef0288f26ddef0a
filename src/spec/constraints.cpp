// An exact simplex decides whether any point meets the constraints. Its steps are dear, so a rough
// search in double goes first, and most often leaves it only a point to confirm.
#include "spec/constraints.h"

#include <algorithm>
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
constexpr int kSweeps = 1024;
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
  const auto finite = [](const Enclosure& end) {
    return std::isfinite(end.lower) && std::isfinite(end.upper);
  };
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

/// Looks for a point of a bounded box that meets some constraints, by the relaxation method: it
/// steps across each row that the point fails, in turn.
class RoughSearch {
 public:
  RoughSearch(const Case& box, const std::vector<Row>& rows, std::size_t& work)
      : box_(box), rows_(rows), point_(box.lower.size()), work_(work) {}

  /// Whether `point` seems to meet them all.
  bool run(const Clause& constraints) {
    for (const std::uint32_t row : constraints) {
      for (const Term& term : rows_[row].terms) {
        point_[term.element] =
            box_.lower[term.element].lower / 2 + box_.upper[term.element].upper / 2;
      }
    }
    bool meets_all = false;
    for (int sweep = 0; !meets_all && sweep < kSweeps && (sweep == 0 || work_ < kSearchWork);
         ++sweep) {
      Deadline::check();
      meets_all = true;
      for (const std::uint32_t row : constraints) {
        meets_all = meets_or_steps(rows_[row]) && meets_all;
      }
    }
    return meets_all;
  }

  [[nodiscard]] const std::vector<double>& point() const { return point_; }

 private:
  /// It aims past the row, and a little inside, so as to cross it and not only come ever closer.
  bool meets_or_steps(const Row& row) {
    constexpr double kOvershoot = 1.5;
    constexpr double kInside = 0x1p-30;
    double excess = -row.limit.upper;
    double length = 0;
    double size = 0;
    for (const Term& term : row.terms) {
      const double coefficient = term.coefficient.lower;
      excess += coefficient * point_[term.element];
      length += coefficient * coefficient;
      size += std::abs(coefficient * point_[term.element]);
    }
    work_ += row.terms.size();
    if (row.strict ? excess < 0 : excess <= 0) {
      return true;
    }
    const double step = (kOvershoot * excess + kInside * size) / length;
    for (const Term& term : row.terms) {
      const std::uint32_t i = term.element;
      // A NaN ends at the lower end.
      point_[i] = std::min(std::max(box_.lower[i].lower, point_[i] - step * term.coefficient.lower),
                           box_.upper[i].upper);
    }
    return false;
  }

  const Case& box_;
  const std::vector<Row>& rows_;
  std::vector<double> point_;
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
                                             exact_end(box, written, i, true), Exact(guess[i]));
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
    const bool seems_feasible = search.run(constraints);
    // A clause that is kept in vain costs only time, once the region is known to have a point.
    if (found_a_point_ && (seems_feasible || exact_work_left_ < 0)) {
      return Feasibility::Undecided;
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
