#include "search/case_bounds.h"

#include <algorithm>

#include "proof/device_crown.h"
#include "proof/softmax_outputs.h"
#include "sdp/second_order.h"
#include "search/names.h"

namespace onnxverify::search {
namespace {

/// Steps of alpha-CROWN for each end of a neuron, and for each claim or output.
constexpr int kEndSteps = 12;
constexpr int kClaimSteps = 40;
/// From about here, second-order bounds are several times as tight as CROWN's.
constexpr double kLostGain = 1.5;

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

Goal& CaseBounds::goal() {
  if (!goal_) {
    goal_ = std::make_unique<Goal>(context_, query_, which_, claims_);
    goal_->recorder = recorder_;
  }
  return *goal_;
}

template <class T>
void CaseBounds::note_outputs(const core::Forward<T>& forward) {
  for (std::uint32_t j = 0; j < outputs_.size(); ++j) {
    const core::Interval<T> bound = forward.bounds(forward.plan().output())[j];
    outputs_[j] = intersect(core::Interval<double>{bound.lower, bound.upper}, outputs_[j]);
  }
}

/// Takes in a pass over the whole box that has just ended. Returns whether it met no fault.
template <class T>
bool CaseBounds::note_pass(const Crown<T>& crown) {
  if (!crown.has_bounds()) {
    fault_ = context_.describe(crown.fault(), crown.fault_layer());
    return false;
  }
  is_free_of_faults_ = true;
  if (recorder_ != nullptr) {
    recorder_->add_round(crown.forward());
  }
  return true;
}

template <class T>
bool CaseBounds::bound_layers(Crown<T>& crown, bool intervals) {
  outcome_.method = intervals ? "intervals" : "CROWN";
  crown.set_box(which_);
  intervals ? crown.propagate_intervals() : crown.propagate();
  lost_a_gain_ = !intervals && sdp::lost_track_of_a_gain(crown, kLostGain);
  if (!note_pass(crown)) {
    return false;
  }
  if (!intervals && !outputs_.empty()) {
    crown.refine_outputs();
    proof::tighten_softmax_outputs(crown);
  }
  note_outputs(crown.forward());
  return true;
}

template <class T>
void CaseBounds::bound_with(Crown<T>& crown, const plan::Claims<T>& claims, bool intervals) {
  if (bound_layers(crown, intervals)) {
    ledger_.note_rows(crown, claims);
    note_widening(crown.forward());
  }
}

template <class T>
void CaseBounds::note_widening(const core::Forward<T>& forward) {
  widening_layer_ = is_proved() ? 0 : widening_layer(forward);
}

void CaseBounds::bound_in_double(bool intervals) {
  Crown<double> crown(context_, context_.threads());
  bound_with(crown,
             plan::lower_claims<double>(context_.plan(), query_, which_, context_.semantics()),
             intervals);
}

void CaseBounds::optimise_clauses(const Ascent::Schedule& schedule) {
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
    for (int iteration = 0; iteration <= schedule.steps && !context_.must_stop(); ++iteration) {
      pass.run();
      for (std::uint32_t lane = 0; lane < pass.count(); ++lane) {
        const std::uint32_t clause = lanes[first + lane].first;
        if (recorder_ != nullptr && pass.bound(lane) > 0 && !ledger_.is_excluded(clause)) {
          recorder_->exclude(clause, claims_, pass, lane);
        }
        ledger_.note(clause, pass.bound(lane), pass.bound(lane) > 0);
      }
      if (iteration < schedule.steps) {
        ascent.step(schedule, iteration);
      }
    }
  }
}

void CaseBounds::optimise_everything() {
  outcome_.method = "alpha-CROWN";
  crown_.set_box(which_);
  const bool has_bounds = tuner().tighten(kEndSteps, false);
  lost_a_gain_ = sdp::lost_track_of_a_gain(crown_, kLostGain);
  if (!has_bounds) {
    fault_ = context_.describe(crown_.fault(), crown_.fault_layer());
    return;
  }
  is_free_of_faults_ = true;
  if (!outputs_.empty()) {
    tuner().tighten_outputs(kClaimSteps, true);
    proof::tighten_softmax_outputs(crown_);
  }
  note_outputs(crown_.forward());
  ledger_.note_rows(crown_, claims_);
  optimise_clauses({kClaimSteps, 0.3F, 0.03F});
  note_widening(crown_.forward());
}

/// CROWN's slopes suit no row in particular. For the claims and the outputs alone, a step or two
/// from the corner where each bound is attained often win back what rounding takes.
void CaseBounds::bound_by_crown() {
  // That is two more passes. It would double the work where CROWN was hardly more than one pass, or
  // on smooth functions, whose other lines are dear to make.
  constexpr std::size_t kManyRelus = 120;
  if (!bound_layers(crown_, false)) {
    return;
  }
  const bool pays = !outputs_.empty() || (context_.options().method == Method::Crown &&
                                          crown_.refined_relus() >= kManyRelus);
  const bool adjusts = pays && !context_.must_stop();
  // The first run with slopes of their own is the claims' CROWN.
  ledger_.note_rows(crown_, claims_, !adjusts || !outputs_.empty());
  if (adjusts) {
    tuner().adopt_bounds();
    optimise_clauses({1, 0.5F, 0.5F});
  }
  if (adjusts && !outputs_.empty()) {
    tuner().tighten_outputs(2, false);
    note_outputs(crown_.forward());
  }
  note_widening(crown_.forward());
}

void CaseBounds::bound_as_device() {
  outcome_.method = "CROWN";
  crown_.set_box(which_);
  proof::propagate_as_device(crown_, !outputs_.empty());
  if (note_pass(crown_)) {
    note_outputs(crown_.forward());
    ledger_.note_rows(crown_, claims_);
    note_widening(crown_.forward());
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
    bound_by_crown();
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
  } else if (method == Method::Intervals) {
    bound_with(crown_, claims_, true);
  } else if (method == Method::Crown && context_.options().arithmetic == Arithmetic::Ieee) {
    bound_as_device();
  } else {
    bound_by_crown();
  }
  if (method == Method::AlphaCrown && is_within_own_rounding()) {
    bound_in_double();
  }
}

void CaseBounds::bound_to_second_order() {
  const bool would_help = lost_a_gain_ && !(query_.has_property && is_settled());
  if (!(would_help || context_.options().method == Method::SecondOrder) || context_.must_stop()) {
    return;
  }
  // Where a search may follow, it keeps half of the time.
  Options options = context_.options();
  options.timeout_seconds -= context_.seconds();
  options.timeout_seconds /= options.method == Method::Auto && query_.has_property ? 2 : 1;
  const Context hurried(context_.compiled(), options);
  Crown<double> crown(hurried, context_.threads());
  crown.set_box(which_);
  sdp::SecondOrder second_order(crown);
  if (!second_order.propagate()) {
    return;
  }
  outcome_.method = "second-order bounds";
  is_free_of_faults_ = true;
  if (recorder_ != nullptr) {
    recorder_->add_second_order_round();
  }
  // The rows go first, so that their bounds are those of a checker, which wants no outputs.
  const auto claims =
      plan::lower_claims<double>(context_.plan(), query_, which_, context_.semantics());
  ledger_.note_rows(claims, second_order.bound_rows(claims.rows));
  if (!outputs_.empty()) {
    second_order.refine_outputs();
    proof::tighten_softmax_outputs(crown);
    note_outputs(crown.forward());
  }
  note_widening(crown.forward());
}

void CaseBounds::report_outputs() {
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
