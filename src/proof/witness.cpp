#include "proof/witness.h"

#include <algorithm>
#include <cmath>

#include "proof/crown.h"
#include "spec/exact.h"

namespace onnxverify::proof {
namespace {

/// A sum that rounds up, and stays exact as long as it can, so that ties are decided.
class UpperSum {
 public:
  void add_product(double a, double b) {
    const double product = a * b;
    add(std::fma(a, b, -product) > 0 ? std::nextafter(product, INFINITY) : product);
  }
  [[nodiscard]] double value() const { return sum_; }

 private:
  void add(double term) {
    const double sum = sum_ + term;
    const double part = sum - sum_;
    const double lost = (sum_ - (sum - part)) + (term - part);
    sum_ = lost > 0 ? std::nextafter(sum, INFINITY) : sum;
  }

  double sum_ = 0;
};

/// Whether a sum that is at most `greatest` meets the row.
bool is_within_limit(const spec::Row& row, double greatest) {
  const bool limit_is_above = row.limit.lower < row.limit.upper;
  return row.strict && !limit_is_above ? greatest < row.limit.lower : greatest <= row.limit.lower;
}

bool has_output(const spec::Row& row) {
  return std::ranges::any_of(
      row.terms, [](const spec::Term& term) { return term.side == spec::Term::Side::Output; });
}

/// The real numbers that a counterexample's input stands for. Where the box holds no float32, the
/// point of the region is not the float32 that it rounds to.
core::Interval<double> real_input(const spec::Case& which, std::uint32_t i, float value) {
  const bool inside = which.lower[i].upper <= value && value <= which.upper[i].lower;
  return inside ? core::Interval<double>::point(value)
                : core::Interval<double>{which.lower[i].lower, which.upper[i].upper};
}

/// For a row with inputs alone: whether the point of the region meets it too.
bool holds_in_region(const spec::Row& row, const spec::Case& which, std::span<const float> input) {
  UpperSum sum;
  for (const spec::Term& term : row.terms) {
    const core::Interval<double> range = real_input(which, term.element, input[term.element]);
    const double value = term.coefficient.upper > 0 ? range.upper : range.lower;
    sum.add_product(value > 0 ? term.coefficient.upper : term.coefficient.lower, value);
  }
  return is_within_limit(row, sum.value());
}

bool holds(const spec::Row& row, const Counterexample& point) {
  UpperSum sum;
  for (const spec::Term& term : row.terms) {
    const float value =
        (term.side == spec::Term::Side::Input ? point.input : point.output)[term.element];
    if (!std::isfinite(value)) {
      return false;
    }
    sum.add_product(value > 0 ? term.coefficient.upper : term.coefficient.lower, value);
  }
  return is_within_limit(row, sum.value());
}

/// Whether one of the clauses holds for everything that the semantics allow at the point.
template <class T>
bool holds_surely(const Context& context, const spec::Query& query, const spec::Case& which,
                  std::span<const spec::Clause* const> clauses, const Counterexample& point) {
  Crown<T> crown(context, 1);
  for (std::uint32_t i = 0; i < point.input.size(); ++i) {
    const core::Interval<double> real = real_input(which, i, point.input[i]);
    const bool is_point = real.lower == point.input[i] && real.upper == point.input[i];
    crown.box().set(
        i, is_point || context.semantics() == core::Semantics::Float32
               ? core::Interval<T>::point(point.input[i])
               : core::Interval<T>{plan::round_down<T>(real.lower), plan::round_up<T>(real.upper)});
  }
  const auto is_sure = [&](const spec::Clause* clause) {
    std::vector<plan::ClaimRow<T>> negations;
    for (const std::uint32_t id : *clause) {
      if (has_output(query.rows[id])) {
        negations.push_back(
            plan::lower_negation<T>(context.plan(), query.rows[id], context.semantics()));
      }
    }
    const std::vector<double> bounds = crown.bound_rows(negations);
    return std::ranges::equal(
        negations, bounds, [](const auto& row, double bound) { return row.is_excluded_by(bound); });
  };
  return (crown.propagate_intervals() && std::ranges::any_of(clauses, is_sure)) ||
         (crown.propagate() && std::ranges::any_of(clauses, is_sure));
}

}  // namespace

InwardBox::InwardBox(const spec::Case& which) {
  for (std::size_t i = 0; i < which.lower.size(); ++i) {
    const auto low = plan::round_up<float>(which.lower[i].upper);
    const auto high = plan::round_down<float>(which.upper[i].lower);
    const float first = low <= high ? low : spec::nearest_float(which.lower[i]);
    lower.push_back(first);
    upper.push_back(low <= high ? high : first);
  }
}

std::optional<Counterexample> confirm(const Context& context, const spec::Query& query,
                                      const spec::Case& which, std::span<const float> input) {
  constexpr std::size_t kMostTried = 8;
  const InwardBox box(which);
  for (std::size_t i = 0; i < input.size(); ++i) {
    if (!(box.lower[i] <= input[i] && input[i] <= box.upper[i] && std::isfinite(input[i]))) {
      return std::nullopt;
    }
  }
  Counterexample point;
  point.input.assign(input.begin(), input.end());
  point.output = context.evaluate(input);
  std::vector<const spec::Clause*> met;
  for (const spec::Clause& clause : which.clauses) {
    if (met.size() < kMostTried && std::ranges::all_of(clause, [&](std::uint32_t id) {
          const spec::Row& row = query.rows[id];
          return holds(row, point) && (has_output(row) || holds_in_region(row, which, input));
        })) {
      met.push_back(&clause);
    }
  }
  if (met.empty()) {
    return std::nullopt;
  }
  const bool sure = holds_surely<float>(context, query, which, met, point) ||
                    holds_surely<double>(context, query, which, met, point);
  if (context.semantics() == core::Semantics::Real && !sure) {
    return std::nullopt;
  }
  if (context.semantics() == core::Semantics::Real) {
    Options executed = context.options();
    executed.semantics = Semantics::Float32;
    point.every_execution =
        holds_surely<double>(Context(context.compiled(), executed), query, which, met, point);
  } else {
    point.every_execution = sure;
  }
  return point;
}

}  // namespace onnxverify::proof
