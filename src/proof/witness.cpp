#include "proof/witness.h"

#include <algorithm>
#include <cmath>

#include "proof/crown.h"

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
  const bool limit_is_above = row.limit.lower < row.limit.upper;
  return row.strict && !limit_is_above ? sum.value() < row.limit.lower
                                       : sum.value() <= row.limit.lower;
}

/// Whether one of the clauses holds for everything that the semantics allow at the point.
template <class T>
bool holds_surely(const Context& context, const spec::Query& query, const spec::Case& which,
                  std::span<const spec::Clause* const> clauses, const Counterexample& point) {
  Crown<T> crown(context, 1);
  for (std::uint32_t i = 0; i < point.input.size(); ++i) {
    // Where the box holds no float32, the real point that stands behind it is not this one.
    const bool inside =
        which.lower[i].upper <= point.input[i] && point.input[i] <= which.upper[i].lower;
    crown.box().set(i, inside || context.semantics() == core::Semantics::Float32
                           ? core::Interval<T>::point(point.input[i])
                           : core::Interval<T>{plan::round_down<T>(which.lower[i].lower),
                                               plan::round_up<T>(which.upper[i].upper)});
  }
  const auto is_sure = [&](const spec::Clause* clause) {
    std::vector<plan::ClaimRow<T>> negations;
    for (const std::uint32_t id : *clause) {
      const auto& terms = query.rows[id].terms;
      if (std::ranges::any_of(terms, [](const spec::Term& term) {
            return term.side == spec::Term::Side::Output;
          })) {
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
    const double middle = which.lower[i].upper / 2 + which.upper[i].lower / 2;
    const float nearest = low - middle < middle - high ? low : high;
    lower.push_back(low <= high ? low : nearest);
    upper.push_back(low <= high ? high : nearest);
  }
}

std::optional<Counterexample> confirm(const Context& context, const spec::Query& query,
                                      const spec::Case& which, std::span<const float> input) {
  constexpr std::size_t kMostTried = 8;
  const InwardBox box(which);
  for (std::size_t i = 0; i < input.size(); ++i) {
    if (!(box.lower[i] <= input[i] && input[i] <= box.upper[i])) {
      return std::nullopt;
    }
  }
  Counterexample point;
  point.input.assign(input.begin(), input.end());
  point.output = context.evaluate(input);
  std::vector<const spec::Clause*> met;
  for (const spec::Clause& clause : which.clauses) {
    if (met.size() < kMostTried && std::ranges::all_of(clause, [&](std::uint32_t id) {
          return holds(query.rows[id], point);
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
