#include "search/verify.h"

#include <algorithm>
#include <cmath>

#include "search/crown.h"

namespace onnxverify::search {
namespace {

template <class T>
Outcome bound_only(const Context& context, const spec::Query& query) {
  Outcome outcome;
  const core::Layer& output = context.plan().output();
  const bool intervals = context.options().method == Method::Intervals;
  outcome.method = intervals ? "intervals" : "CROWN";
  outcome.verdict = query.has_property ? Verdict::Verified : Verdict::None;
  outcome.lower.assign(context.options().output_bounds ? output.size : 0, INFINITY);
  outcome.upper.assign(outcome.lower.size(), -INFINITY);
  double margin = INFINITY;
  Crown<T> crown(context, context.threads());
  for (const spec::Case& which : query.cases) {
    crown.set_box(which);
    if (!(intervals ? crown.propagate_intervals() : crown.propagate())) {
      outcome.verdict = query.has_property ? Verdict::Unknown : Verdict::None;
      outcome.reason = context.describe(crown.fault(), crown.fault_layer());
      std::ranges::fill(outcome.lower, -INFINITY);
      std::ranges::fill(outcome.upper, INFINITY);
      return outcome;
    }
    if (!intervals && !outcome.lower.empty()) {
      crown.refine_outputs();
    }
    for (std::uint32_t j = 0; j < outcome.lower.size(); ++j) {
      outcome.lower[j] =
          std::min<double>(outcome.lower[j], crown.forward().bounds(output).lower[j]);
      outcome.upper[j] =
          std::max<double>(outcome.upper[j], crown.forward().bounds(output).upper[j]);
    }
    const auto claims = plan::lower_claims<T>(context.plan(), query, which, context.semantics());
    const std::vector<double> bounds = crown.bound_rows(claims.rows);
    for (const spec::Clause& clause : claims.clauses) {
      double best = -INFINITY;
      bool excluded = false;
      for (const std::uint32_t row : clause) {
        best = std::max(best, claims.rows[row].margin(bounds[row]));
        excluded = excluded || claims.rows[row].is_excluded_by(bounds[row]);
      }
      margin = std::min(margin, best);
      if (!excluded) {
        outcome.verdict = Verdict::Unknown;
        outcome.reason = "too loose";
      }
    }
  }
  if (std::isfinite(margin)) {
    outcome.margin = margin;
  }
  return outcome;
}

}  // namespace

Outcome verify(const plan::CompiledPlan& plan, const spec::Query& query, const Options& options) {
  const Context context(plan, options);
  return options.semantics == Semantics::Real ? bound_only<double>(context, query)
                                              : bound_only<float>(context, query);
}

}  // namespace onnxverify::search
