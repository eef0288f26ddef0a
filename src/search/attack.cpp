#include "search/attack.h"

#include <algorithm>
#include <cmath>

#include "core/elementary.h"

namespace onnxverify::search {
namespace {

/// Moves one input of every lane against the sign of its smoothed gradient.
ONNXVERIFY_VECTORIZED void move_inputs(const Gradients& gradients, const InwardBox& box,
                                       const float* reaches, float* momenta) {
  constexpr float kMemory = 0.5F;
  const std::size_t lanes = gradients.lanes();
  for (std::uint32_t i = 0; i < box.lower.size(); ++i) {
    const core::Interval<float> range = {box.lower[i], box.upper[i]};
    const float width = range.upper - range.lower;
    const float* gradient = gradients.gradient(i);
    float* momentum = momenta + i * lanes;
    float* x = gradients.values(0, i);
    ONNXVERIFY_EACH_LANE(lane, lanes) {
      const float push = kMemory * momentum[lane] + gradient[lane];
      const float step = reaches[lane] * width;
      momentum[lane] = push;
      x[lane] =
          core::min(core::max(x[lane] - (push > 0 ? step : (push < 0 ? -step : 0)), range.lower),
                    range.upper);
    }
  }
}

/// Small networks can afford many restarts at once.
std::uint32_t lanes_for(core::Plan plan) {
  constexpr double kSmallWork = 4e4;
  return proof::network_work(plan) < kSmallWork ? 32 : 16;
}

}  // namespace

Attack::Attack(Goal& goal, const core::Forward<float>* bounds)
    : goal_(goal),
      gradients_(goal.context, lanes_for(goal.context.plan())),
      clauses_(lanes()),
      distances_(lanes()),
      reaches_(lanes()),
      momentum_(goal.box.lower.size() * lanes()) {
  gradients_.keep_to(bounds);
}

void Attack::place(std::span<const Start> starts) {
  const InwardBox& box = goal_.box;
  const auto share = [this] { return static_cast<float>(random_() >> 7U) * 0x1p-24F; };
  for (std::uint32_t lane = 0; lane < lanes(); ++lane) {
    const Start& start = starts[lane % starts.size()];
    const bool given = lane < starts.size() && !start.point.empty();
    clauses_[lane] = start.clause;
    reaches_[lane] = given ? start.reach : 0.05F + 0.45F * share();
    // Half of the random starts lean towards the faces of the box.
    const float stretch = lane % 2 == 0 ? 1 : 2;
    for (std::uint32_t i = 0; i < box.lower.size(); ++i) {
      const float t = given ? 0 : 0.5F + stretch * (share() - 0.5F);
      const float x = given ? start.point[i] : (1 - t) * box.lower[i] + t * box.upper[i];
      gradients_.values(0, i)[lane] = core::min(core::max(x, box.lower[i]), box.upper[i]);
    }
  }
  std::ranges::fill(momentum_, 0);
}

void Attack::score() {
  seeds_.clear();
  for (std::uint32_t lane = 0; lane < lanes(); ++lane) {
    const plan::ClaimRow<float>* farthest = nullptr;
    distances_[lane] = -INFINITY;
    for (const std::uint32_t id : goal_.claims.clauses[clauses_[lane]]) {
      const plan::ClaimRow<float>& row = goal_.claims.rows[id];
      double distance = -row.limit;
      for (const core::RowTerm<float>& term : row.terms) {
        distance += double{term.coefficient} * gradients_.value(term.layer, term.neuron, lane);
      }
      if (!(distance <= distances_[lane])) {
        distances_[lane] = std::isnan(distance) ? INFINITY : static_cast<float>(distance);
        farthest = &row;
      }
    }
    for (std::size_t place = 0; farthest != nullptr && place < farthest->terms.size(); ++place) {
      const core::RowTerm<float>& term = farthest->terms[place];
      seeds_.push_back({term.layer, term.neuron, lane, term.coefficient});
    }
  }
}

void Attack::note_closest() {
  const auto lane =
      static_cast<std::uint32_t>(std::ranges::min_element(distances_) - distances_.begin());
  if (distances_[lane] < closest_) {
    closest_ = distances_[lane];
    closest_start_.clause = clauses_[lane];
    closest_start_.reach = reaches_[lane];
    closest_start_.point.resize(goal_.box.lower.size());
    for (std::uint32_t i = 0; i < closest_start_.point.size(); ++i) {
      closest_start_.point[i] = gradients_.values(0, i)[lane];
    }
  }
}

/// To show that a point fails in every execution can take a whole CROWN. So after one that may not,
/// the next must be `deeper` times as far inside the unsafe set.
void Attack::offer_closest(float deeper) {
  const auto [last, is_first] = offered_.try_emplace(closest_start_.clause, closest_);
  if (is_first || closest_ < deeper * last->second) {
    last->second = closest_;
    goal_.offer(closest_start_.point);
  }
}

void Attack::descend(int steps) {
  constexpr float kLastReach = 0.03F;
  const float shrink = core::rough_power(kLastReach, 1 / static_cast<float>(std::max(steps, 1)));
  if (!goal_.is_violated()) {
    offered_.clear();
  }
  for (int step = 0; step <= steps && !goal_.is_surely_violated() && gradients_.run(); ++step) {
    score();
    note_closest();
    if (closest_ <= 0) {
      offer_closest(step < steps ? 4 : (goal_.is_violated() ? 1.1F : 1));
    }
    if (step == steps || goal_.context.must_stop()) {
      break;
    }
    gradients_.differentiate(seeds_);
    move_inputs(gradients_, goal_.box, reaches_.data(), momentum_.data());
    std::ranges::for_each(reaches_, [shrink](float& reach) { reach *= shrink; });
  }
}

void Attack::run(std::span<const Start> starts, int steps) {
  constexpr int kPushes = 3;
  constexpr int kPushSteps = 40;
  closest_ = INFINITY;
  place(starts);
  descend(steps);
  // Push a marginal violation deeper, from the same point with steps of every size.
  for (int push = 0; push < kPushes && closest_ <= 0 && !goal_.is_surely_violated(); ++push) {
    std::vector<Start> again(lanes(), closest_start_);
    for (std::uint32_t lane = 0; lane < lanes(); ++lane) {
      again[lane].reach = core::rough_power(
          2, -1 - static_cast<float>(lane * 12 + push * 4) / static_cast<float>(lanes()));
    }
    place(again);
    descend(kPushSteps);
  }
}

}  // namespace onnxverify::search
