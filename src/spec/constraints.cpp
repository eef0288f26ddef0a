// Emptiness is Farkas' lemma: no point of a box meets rows a.x <= b if some sum of them with
// non-negative multipliers fails all over the box. The rows' violations at the point that minimises
// their squares are such multipliers. A rough search proposes them, and exact arithmetic decides.
#include "spec/constraints.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <iterator>
#include <map>
#include <utility>

#include "spec/exact.h"

namespace onnxverify::spec {
namespace {

/// Chains of constraints longer than this pass no bound along.
constexpr int kPropagationRounds = 16;
constexpr int kSearchSteps = 2048;
/// Terms visited in the search for one box.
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

/// Looks for a proof that no point of a bounded box meets some constraints.
class EmptinessSearch {
 public:
  EmptinessSearch(const Case& box, const std::vector<Row>& rows)
      : box_(box), rows_(rows), point_(box.lower.size()), pull_(point_.size()), uses_(pull_) {}

  bool proves_empty(const Clause& constraints) {
    std::size_t terms = 0;
    for_each_term(constraints, [&](const Term& term) {
      point_[term.element] =
          box_.lower[term.element].lower / 2 + box_.upper[term.element].upper / 2;
      uses_[term.element] = 0;
      ++terms;
    });
    for_each_term(constraints, [&](const Term& term) { ++uses_[term.element]; });
    // Equal multipliers settle the plain case of two rows that face away from each other.
    std::vector<double> multipliers(constraints.size(), 1);
    if (work_ < kSearchWork && sum_fails_everywhere(constraints, multipliers)) {
      return true;
    }
    for (unsigned step = 1; step <= kSearchSteps && work_ < kSearchWork; ++step, work_ += terms) {
      if (!measure_violations(constraints, multipliers)) {
        return false;
      }
      if (std::has_single_bit(step) && sum_fails_everywhere(constraints, multipliers)) {
        return true;
      }
      move_point(constraints, multipliers);
    }
    return false;
  }

 private:
  template <class Visit>
  void for_each_term(const Clause& constraints, Visit visit) const {
    for (const std::uint32_t row : constraints) {
      std::ranges::for_each(rows_[row].terms, visit);
    }
  }

  /// Sets each row's violation over its squared length. False if the point meets them all.
  bool measure_violations(const Clause& constraints, std::vector<double>& multipliers) const {
    bool violated = false;
    for (std::size_t i = 0; i < constraints.size(); ++i) {
      const Row& row = rows_[constraints[i]];
      double excess = -row.limit.upper;
      double length = 0;
      for (const Term& term : row.terms) {
        excess += term.coefficient.lower * point_[term.element];
        length += term.coefficient.lower * term.coefficient.lower;
      }
      multipliers[i] = excess > 0 && std::isfinite(excess / length) ? excess / length : 0;
      violated |= multipliers[i] > 0;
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
  std::size_t work_ = 0;
};

}  // namespace

void apply_constraints(Case& each, const std::vector<Row>& rows) {
  if (std::ranges::all_of(each.clauses, [&](const Clause& clause) {
        return constraints_of(clause, rows).empty();
      })) {
    return;
  }
  if (!is_bounded(each)) {
    fill_missing_ends(each, rows);
  }
  if (!std::ranges::equal(each.upper, each.lower, std::not_fn(below))) {
    each.clauses.clear();
  } else if (is_bounded(each)) {
    EmptinessSearch search(each, rows);
    std::map<Clause, bool> is_empty;
    std::erase_if(each.clauses, [&](const Clause& clause) {
      const auto [known, is_new] = is_empty.try_emplace(constraints_of(clause, rows));
      if (is_new) {
        known->second = search.proves_empty(known->first);
      }
      return known->second;
    });
  }
}

}  // namespace onnxverify::spec
