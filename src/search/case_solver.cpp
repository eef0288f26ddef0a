#include "search/case_solver.h"

#include <algorithm>
#include <cstdio>

#include "proof/softmax_outputs.h"
#include "search/input_splitting.h"
#include "search/knob.h"
#include "search/names.h"
#include "search/neuron_splitting.h"

namespace onnxverify::search {
namespace {

constexpr std::uint64_t kNoLimit = std::uint64_t{1} << 60U;
#define TRACE(...)                                       \
  if (KNOB(TRACE, 0) > 0) {                              \
    std::fprintf(stderr, "[%.4f] ", context_.seconds()); \
    std::fprintf(stderr, __VA_ARGS__);                   \
    std::fprintf(stderr, "\n");                          \
  }

std::size_t varying_inputs(const InwardBox& box) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < box.lower.size(); ++i) {
    count += box.lower[i] < box.upper[i] ? 1 : 0;
  }
  return count;
}

/// The layer with the greatest ratio of its mean width to that of its first input, from a sample.
template <class T>
std::uint32_t widening_layer(const core::Forward<T>& forward) {
  constexpr std::uint32_t kSample = 256;
  const core::Plan plan = forward.plan();
  std::vector<double> widths;
  std::pair<double, std::uint32_t> widest = {0, plan.output_index()};
  for (std::uint32_t index = 0; index < plan.layer_count(); ++index) {
    const core::Layer& layer = plan.layer(index);
    widths.push_back(mean_width(forward, layer, layer.size / kSample | 1U));
    if (layer.input_count > 0 && widths[plan.input_index(layer)] > 0) {
      widest = std::max(widest, {widths.back() / widths[plan.input_index(layer)], index});
    }
  }
  return widest.second;
}

}  // namespace

CaseSolver::CaseSolver(Crown<float>& crown, const spec::Query& query, const spec::Case& which,
                       Outcome& outcome, CaseRecorder* recorder)
    : context_(crown.context()),
      crown_(crown),
      query_(query),
      which_(which),
      outcome_(outcome),
      recorder_(recorder),
      claims_(plan::lower_claims<float>(context_.plan(), query, which, context_.semantics())),
      ledger_(which.clauses.size()),
      outputs_(outcome.lower.size(), {-INFINITY, INFINITY}) {}

Tuner& CaseSolver::tuner() {
  if (!tuner_) {
    tuner_ = std::make_unique<Tuner>(crown_, recorder_);
  }
  return *tuner_;
}

Goal& CaseSolver::goal() {
  if (!goal_) {
    goal_ = std::make_unique<Goal>(context_, query_, which_, claims_);
    goal_->recorder = recorder_;
  }
  return *goal_;
}

template <class T>
void CaseSolver::note_outputs(const core::Forward<T>& forward) {
  for (std::uint32_t j = 0; j < outputs_.size(); ++j) {
    const core::Interval<T> bound = forward.bounds(forward.plan().output())[j];
    outputs_[j] = intersect(core::Interval<double>{bound.lower, bound.upper}, outputs_[j]);
  }
}

template <class T>
void CaseSolver::bound_with(Crown<T>& crown, const plan::Claims<T>& claims, bool intervals) {
  outcome_.method = intervals ? "intervals" : "CROWN";
  crown.set_box(which_);
  if (!(intervals ? crown.propagate_intervals() : crown.propagate())) {
    fault_ = context_.describe(crown.fault(), crown.fault_layer());
    return;
  }
  has_bounds_ = true;
  if (recorder_ != nullptr) {
    recorder_->add_round(crown.forward());
  }
  if (!intervals && !outputs_.empty()) {
    crown.refine_outputs();
    proof::tighten_softmax_outputs(crown);
  }
  note_outputs(crown.forward());
  ledger_.note_rows(crown, claims);
  widening_layer_ = is_proved() ? 0 : widening_layer(crown.forward());
}

void CaseSolver::bound_in_double(bool intervals) {
  Crown<double> crown(context_, context_.threads());
  bound_with(crown,
             plan::lower_claims<double>(context_.plan(), query_, which_, context_.semantics()),
             intervals);
}

void CaseSolver::optimise_clauses(int steps) {
  const Ascent::Schedule schedule = {steps, static_cast<float>(KNOB(CRATE, 0.3)),
                                     static_cast<float>(std::pow(KNOB(CEND, 0.1), 1.0 / steps))};
  // A lane for each row by itself, and one more for a clause's rows together.
  std::vector<std::pair<std::uint32_t, std::span<const std::uint32_t>>> lanes;
  for (std::uint32_t clause = 0; clause < claims_.clauses.size(); ++clause) {
    const std::span<const std::uint32_t> rows = claims_.clauses[clause];
    for (std::size_t place = 0; rows.size() > 1 && place < rows.size(); ++place) {
      lanes.emplace_back(clause, rows.subspan(place, 1));
    }
    lanes.emplace_back(clause, rows);
  }
  Ascent& ascent = tuner().ascent(0);
  TunedPass<float>& pass = ascent.pass();
  ascent.keep_values(false);
  for (std::size_t first = 0; first < lanes.size(); first += crown_.max_lanes()) {
    pass.begin(
        static_cast<std::uint32_t>(std::min<std::size_t>(crown_.max_lanes(), lanes.size() - first)),
        TunedPass<float>::Ending::AtBoxes);
    for (std::uint32_t lane = 0; lane < pass.count(); ++lane) {
      for (const std::uint32_t row : lanes[first + lane].second) {
        pass.lane(lane).rows.push_back(&claims_.rows[row]);
        pass.lane(lane).weights.push_back(1 /
                                          static_cast<float>(lanes[first + lane].second.size()));
      }
    }
    for (int iteration = 0; iteration <= steps && !context_.must_stop(); ++iteration) {
      pass.run();
      for (std::uint32_t lane = 0; lane < pass.count(); ++lane) {
        const std::uint32_t clause = lanes[first + lane].first;
        if (recorder_ != nullptr && pass.bound(lane) > 0 && !ledger_.is_excluded(clause)) {
          recorder_->exclude(clause, claims_, pass, lane);
        }
        ledger_.note(clause, pass.bound(lane), pass.bound(lane) > 0);
      }
      if (iteration < steps) {
        ascent.step(schedule, iteration);
      }
    }
  }
}

void CaseSolver::optimise_everything() {
  outcome_.method = "alpha-CROWN";
  crown_.set_box(which_);
  if (!tuner().tighten(static_cast<int>(KNOB(TSTEPS, 6)), false)) {
    fault_ = context_.describe(crown_.fault(), crown_.fault_layer());
    return;
  }
  has_bounds_ = true;
  if (!outputs_.empty()) {
    tuner().tighten_outputs(static_cast<int>(KNOB(CSTEPS, 20)));
    proof::tighten_softmax_outputs(crown_);
  }
  note_outputs(crown_.forward());
  ledger_.note_rows(crown_, claims_);
  optimise_clauses(static_cast<int>(KNOB(CSTEPS, 20)));
  widening_layer_ = is_proved() ? 0 : widening_layer(crown_.forward());
}

void CaseSolver::bound() {
  const Method method = context_.options().method;
  const bool exact = context_.semantics() == core::Semantics::Real;
  if (method == Method::Auto && outputs_.empty()) {
    bound_with(crown_, claims_, true);
  }
  if (KNOB(DOUBLE, 0) > 0) {
    bound_in_double(false);
    return;
  }
  if (exact && (method == Method::Intervals || method == Method::Crown || !outputs_.empty())) {
    bound_in_double(method == Method::Intervals);
  }
  if (method == Method::AlphaCrown) {
    optimise_everything();
  } else if (method == Method::Auto ? !is_proved() || !outputs_.empty() : !exact) {
    bound_with(crown_, claims_, method == Method::Intervals);
    // CROWN's slopes suit no row in particular. For the claims alone, a look at where their bounds
    // are attained costs little, and wins back more than the rounding allowance takes.
    if (method == Method::Crown && has_bounds_) {
      tuner().adopt_bounds();
      optimise_clauses(static_cast<int>(KNOB(QSTEPS, 2)));
      if (!outputs_.empty()) {
        tuner().tighten_outputs(static_cast<int>(KNOB(QSTEPS, 2)));
        note_outputs(crown_.forward());
      }
    }
  }
  for (std::size_t j = 0; j < outputs_.size(); ++j) {
    outcome_.lower[j] = std::min(outcome_.lower[j], outputs_[j].lower);
    outcome_.upper[j] = std::max(outcome_.upper[j], outputs_[j].upper);
  }
  TRACE("bounds %g open %zu", ledger_.margin(), ledger_.open().size());
  if (method == Method::Auto && !ledger_.is_proved() && !is_settled()) {
    attack(worst_corners(), static_cast<int>(KNOB(ASTEPS, 12)));
    TRACE("attack %g", attacks_[0]->closest());
  }
}

std::vector<Attack::Start> CaseSolver::worst_corners() {
  constexpr std::size_t kMostCorners = 8;
  std::vector<Attack::Start> starts;
  std::vector<const plan::ClaimRow<float>*> rows;
  for (const std::uint32_t clause : ledger_.open()) {
    if (starts.size() < kMostCorners && crown_.has_bounds() && !claims_.clauses[clause].empty()) {
      starts.push_back({clause, goal().box.lower});
      rows.push_back(&claims_.rows[claims_.clauses[clause].front()]);
    }
  }
  if (!rows.empty()) {
    const core::Backward<float>& pass = crown_.run_rows(rows);
    const core::Layer& input = context_.plan().layer(0);
    core::for_each_bit(pass.active(input), 0, input.size, [&](std::uint32_t i) {
      for (std::size_t lane = 0; lane < rows.size(); ++lane) {
        starts[lane].point[i] = pass.coefficients(input)[std::size_t{i} * pass.lanes() + lane] > 0
                                    ? goal().box.lower[i]
                                    : goal().box.upper[i];
      }
    });
  }
  for (const std::uint32_t clause : ledger_.open()) {
    if (starts.size() < 2 * kMostCorners) {
      starts.push_back({clause, {}});
    }
  }
  return starts;
}

void CaseSolver::attack(std::vector<Attack::Start> starts, int steps) {
  if (attacks_.empty()) {
    attacks_.push_back(
        std::make_unique<Attack>(goal(), crown_.has_bounds() ? &crown_.forward() : nullptr, 0));
  }
  starts.resize(std::min<std::size_t>(starts.size(), attacks_[0]->lanes()));
  if (!starts.empty()) {
    attacks_[0]->run(starts, steps);
  }
  if (is_violated()) {
    outcome_.method = "gradient attack";
  }
}

template <class Splitting>
Standing CaseSolver::split(Splitting& splitting, std::uint64_t budget, double attack_share) {
  const std::vector<std::uint32_t> clauses = ledger_.open();
  const std::uint64_t before = outcome_.subproblems;
  Standing standing;
  std::size_t next_clause = 0;
  for (std::uint64_t round = static_cast<std::uint64_t>(attack_share);
       standing.subproblems < budget && !is_settled();
       round = std::min<std::uint64_t>(round + round / 2, attack_share * KNOB(ROUNDS, 8))) {
    standing = splitting.advance(round);
    outcome_.subproblems = before + standing.subproblems;
    TRACE("split %lu open %zu margin %g attack %g", standing.subproblems, splitting.open(),
          standing.margin, attacks_.empty() ? 0 : attacks_[0]->closest());
    if (context_.options().on_progress) {
      context_.options().on_progress({outcome_.subproblems, splitting.open(), standing.margin});
    }
    if (splitting.open() == 0 || standing.stuck || is_settled()) {
      break;
    }
    // Half the lanes follow the search's leads, and the rest start afresh on each clause in turn.
    std::vector<Attack::Start> starts = splitting.take_leads();
    starts.resize(std::min<std::size_t>(starts.size(), attacks_[0]->lanes() * 3 / 4));
    while (starts.size() < attacks_[0]->lanes()) {
      starts.push_back({clauses[next_clause++ % clauses.size()], {}});
    }
    attack(std::move(starts), static_cast<int>(KNOB(BSTEPS, 25)));
  }
  for (const std::uint32_t clause : clauses) {
    ledger_.note(clause, standing.margin, standing.proved);
  }
  stuck_ = standing.stuck;
  return standing;
}

void CaseSolver::split_inputs() {
  outcome_.method = "input splitting";
  // Without bounds over the whole box, every part of it must be shown free of faults.
  if (!has_bounds_) {
    ledger_ = Ledger(which_.clauses.size());
  }
  InputSplitting splitting(goal(), ledger_.open());
  has_bounds_ = split(splitting, kNoLimit, KNOB(IROUND, 64)).proved || has_bounds_;
}

void CaseSolver::split_neurons() {
  outcome_.method = "activation splitting";
  tuner().adopt_bounds();
  for (const int steps : {0, static_cast<int>(KNOB(DSTEPS, 12))}) {
    if (steps > 0 && !is_settled()) {
      if (!tuner().tighten(steps, true)) {
        return;
      }
      ledger_.note_rows(crown_, claims_);
      TRACE("tightened %u slots", tuner().slots().count());
    }
    if (is_settled()) {
      return;
    }
    NeuronSplitting splitting(goal(), tuner(), ledger_.open());
    const std::vector<std::uint32_t> before = ledger_.open();
    const Standing standing =
        split(splitting,
              steps > 0 ? kNoLimit
                        : static_cast<std::uint64_t>(KNOB(FIRST, 0.2) * tuner().slots().count()),
              KNOB(NROUND, 64));
    const std::vector<std::uint32_t> open = splitting.open_clauses();
    for (const std::uint32_t clause : before) {
      if (!standing.stuck && !std::ranges::binary_search(open, clause)) {
        ledger_.note(clause, standing.closed_margin, true);
      }
    }
  }
}

void CaseSolver::search(bool crown_is_fresh) {
  constexpr std::size_t kFewInputs = 10;
  if (!crown_is_fresh) {
    crown_.set_box(which_);
    if (crown_.propagate() && recorder_ != nullptr) {
      recorder_->add_round(crown_.forward());
    }
  }
  if (attacks_.empty()) {
    attack({}, 0);
  }
  if (crown_.has_bounds() && varying_inputs(goal().box) > KNOB(FEW, kFewInputs)) {
    split_neurons();
  }
  if (!is_settled()) {
    split_inputs();
  }
  if (!is_settled()) {
    bound_in_double(false);
  }
  if (is_violated() && !goal_->is_surely_violated()) {
    const std::vector<float> point = counterexample()->input;
    for (const std::uint32_t clause : ledger_.open()) {
      attack({{clause, point, 0.01F}}, goal_->is_surely_violated() ? 0 : 40);
    }
  }
}

std::string CaseSolver::reason() {
  if (!has_bounds_) {
    return fault_;
  }
  if (context_.must_stop()) {
    return context_.interrupted() ? "interrupted" : "out of time";
  }
  if (stuck_) {
    return "inside the rounding allowance: splitting no longer brings the bound nearer";
  }
  return "too loose at node `" + context_.compiled().name(widening_layer_) +
         "`, where the bounds widen most";
}

}  // namespace onnxverify::search
