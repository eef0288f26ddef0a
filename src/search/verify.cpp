#include "search/verify.h"

#include <algorithm>
#include <cmath>

#include "search/case_solver.h"

namespace onnxverify::search {
namespace {

/// Gathers what the cases come to.
class Tally {
 public:
  explicit Tally(Outcome& outcome) : outcome_(outcome) {}

  void add(CaseSolver& solver) {
    margin_ = std::min(margin_, solver.margin());
    if (solver.is_violated()) {
      outcome_.counterexample = solver.counterexample();
    } else if (!solver.is_proved() && outcome_.reason.empty()) {
      outcome_.reason = solver.reason();
    }
    all_proved_ = all_proved_ && solver.is_proved();
  }

  /// For cases that there was no time for, or no need.
  void skip(const Context& context) {
    margin_ = -INFINITY;
    all_proved_ = false;
    std::ranges::fill(outcome_.lower, -INFINITY);
    std::ranges::fill(outcome_.upper, INFINITY);
    outcome_.reason = context.interrupted() ? "interrupted" : "out of time";
  }

  void finish(bool has_property) {
    if (std::isfinite(margin_)) {
      outcome_.margin = margin_;
    }
    if (outcome_.counterexample) {
      outcome_.verdict = Verdict::Violated;
      outcome_.reason.clear();
    } else if (has_property) {
      outcome_.verdict = all_proved_ ? Verdict::Verified : Verdict::Unknown;
    }
  }

 private:
  Outcome& outcome_;
  double margin_ = INFINITY;
  bool all_proved_ = true;
};

}  // namespace

Outcome verify(const plan::CompiledPlan& plan, const spec::Query& query, const Options& options,
               certificate::Recorder* recorder) {
  const Context context(plan, options);
  Outcome outcome;
  outcome.lower.assign(options.output_bounds ? plan.view().output().size : 0, INFINITY);
  outcome.upper.assign(outcome.lower.size(), -INFINITY);
  Crown<float> crown(context, context.threads());
  Tally tally(outcome);

  // Every case gets the quick methods before any gets the slow ones.
  std::vector<std::unique_ptr<CaseSolver>> open;
  for (const spec::Case& which : query.cases) {
    if (&which != query.cases.data() && (outcome.counterexample || context.must_stop())) {
      tally.skip(context);
      break;
    }
    auto solver = std::make_unique<CaseSolver>(
        crown, query, which, outcome,
        recorder != nullptr ? recorder->add_case(options.output_bounds) : nullptr);
    solver->bound();
    if (options.method == Method::Auto && query.has_property && !solver->is_proved() &&
        !solver->is_violated()) {
      if (query.cases.size() > 1) {
        solver->release_memory();
      }
      open.push_back(std::move(solver));
    } else {
      tally.add(*solver);
    }
  }
  for (std::unique_ptr<CaseSolver>& solver : open) {
    if (!outcome.counterexample && !context.must_stop()) {
      solver->search(query.cases.size() == 1);
    }
    tally.add(*solver);
    solver.reset();
  }
  tally.finish(query.has_property);
  if (recorder != nullptr && outcome.counterexample) {
    recorder->set_counterexample(outcome.counterexample->input);
  }
  return outcome;
}

}  // namespace onnxverify::search
