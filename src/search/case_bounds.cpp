#include "search/case_bounds.h"

#include <algorithm>

#include "proof/softmax_outputs.h"
#include "search/names.h"

namespace onnxverify::search {
namespace {

/// Steps of alpha-CROWN for each end of a neuron, and for each claim or output.
constexpr int kEndSteps = 12;
constexpr int kClaimSteps = 40;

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

CaseBounds::CaseBounds(Crown<float>& crown, const spec::Query& query, const spec::Case& which,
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

Tuner& CaseBounds::tuner() {
  if (!tuner_) {
    tuner_ = std::make_unique<Tuner>(crown_, recorder_);
  }
  return *tuner_;
}

template <class T>
void CaseBounds::note_outputs(const core::Forward<T>& forward) {
  for (std::uint32_t j = 0; j < outputs_.size(); ++j) {
    const core::Interval<T> bound = forward.bounds(forward.plan().output())[j];
    outputs_[j] = intersect(core::Interval<double>{bound.lower, bound.upper}, outputs_[j]);
  }
}

template <class T>
void CaseBounds::bound_with(Crown<T>& crown, const plan::Claims<T>& claims, bool intervals) {
  outcome_.method = intervals ? "intervals" : "CROWN";
  crown.set_box(which_);
  if (!(intervals ? crown.propagate_intervals() : crown.propagate())) {
    fault_ = context_.describe(crown.fault(), crown.fault_layer());
    return;
  }
  is_free_of_faults_ = true;
  if (recorder_ != nullptr) {
    recorder_->add_round(crown.forward());
  }
  if (!intervals && !outputs_.empty()) {
    crown.refine_outputs();
    if (!context_.mirrors_device()) {
      proof::tighten_softmax_outputs(crown);
    }
  }
  note_outputs(crown.forward());
  ledger_.note_rows(crown, claims);
  widening_layer_ = is_proved() ? 0 : widening_layer(crown.forward());
}

void CaseBounds::bound_in_double(bool intervals) {
  Crown<double> crown(context_, context_.threads());
  bound_with(crown,
             plan::lower_claims<double>(context_.plan(), query_, which_, context_.semantics()),
             intervals);
}

void CaseBounds::optimise_clauses(int steps) {
  const Ascent::Schedule schedule = {steps, 0.3F, 0.03F};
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
  ascent.keep_inputs(false);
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

void CaseBounds::optimise_everything() {
  outcome_.method = "alpha-CROWN";
  crown_.set_box(which_);
  if (!tuner().tighten(kEndSteps, false)) {
    fault_ = context_.describe(crown_.fault(), crown_.fault_layer());
    return;
  }
  is_free_of_faults_ = true;
  if (!outputs_.empty()) {
    tuner().tighten_outputs(kClaimSteps);
    proof::tighten_softmax_outputs(crown_);
  }
  note_outputs(crown_.forward());
  ledger_.note_rows(crown_, claims_);
  optimise_clauses(kClaimSteps);
  widening_layer_ = is_proved() ? 0 : widening_layer(crown_.forward());
}

/// CROWN's slopes suit no row in particular. For the claims and the outputs alone, two steps from
/// the corner where each bound is attained cost little, and often win back what rounding takes.
void CaseBounds::adjust_last_slopes() {
  constexpr int kSteps = 2;
  // They would not be little where CROWN was hardly more than one pass, nor on smooth functions,
  // whose other lines are dear to make.
  constexpr std::size_t kManyRelus = 120;
  if ((crown_.refined_relus() < kManyRelus && outputs_.empty()) || context_.must_stop()) {
    return;
  }
  tuner().adopt_bounds();
  optimise_clauses(kSteps);
  if (!outputs_.empty()) {
    tuner().tighten_outputs(kSteps);
    note_outputs(crown_.forward());
  }
}

bool CaseBounds::is_within_own_rounding() const {
  if (!crown_.has_bounds() || is_settled()) {
    return false;
  }
  const core::Layer& output = context_.plan().output();
  float magnitude = 0;
  for (std::uint32_t j = 0; j < output.size; ++j) {
    magnitude = std::max(magnitude, crown_.forward().bounds(output)[j].magnitude());
  }
  return ledger_.margin() > -0x1p-11 * magnitude;
}

void CaseBounds::bound_quickly() {
  if (outputs_.empty()) {
    bound_with(crown_, claims_, true);
  } else if (context_.semantics() == core::Semantics::Real) {
    bound_in_double();
  }
  if (!outputs_.empty() || !is_settled()) {
    bound_with(crown_, claims_, false);
  }
  if (!outputs_.empty() && crown_.has_bounds()) {
    adjust_last_slopes();
  }
}

void CaseBounds::run_method() {
  const Method method = context_.options().method;
  if (method == Method::Auto) {
    bound_quickly();
  } else if (method == Method::AlphaCrown) {
    optimise_everything();
  } else if (context_.semantics() == core::Semantics::Real) {
    bound_in_double(method == Method::Intervals);
  } else {
    bound_with(crown_, claims_, method == Method::Intervals);
    if (method == Method::Crown && is_free_of_faults_ && !context_.mirrors_device()) {
      adjust_last_slopes();
    }
  }
  if (method == Method::AlphaCrown && is_within_own_rounding()) {
    bound_in_double();
  }
  for (std::size_t j = 0; j < outputs_.size(); ++j) {
    outcome_.lower[j] = std::min(outcome_.lower[j], outputs_[j].lower);
    outcome_.upper[j] = std::max(outcome_.upper[j], outputs_[j].upper);
  }
}

void CaseBounds::restore() {
  crown_.set_box(which_);
  if (crown_.propagate() && recorder_ != nullptr) {
    recorder_->add_round(crown_.forward());
  }
}

bool CaseBounds::tighten(const Crown<float>::Tightener& further) {
  if (!tuner().tighten(kEndSteps, true, further)) {
    return false;
  }
  ledger_.note_rows(crown_, claims_);
  return true;
}

std::string CaseBounds::weakness() const {
  if (!is_free_of_faults_) {
    return fault_;
  }
  return "too loose at node `" + context_.compiled().name(widening_layer_) +
         "`, where the bounds widen most";
}

}  // namespace onnxverify::search
