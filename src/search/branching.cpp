#include "search/branching.h"

#include <algorithm>
#include <cmath>

#include "core/primitives/groups.h"
#include "core/primitives/primitives.h"
#include "proof/contest.h"

namespace onnxverify::search {
namespace {

struct Candidate {
  float score = 0;
  std::uint32_t layer = 0;
  std::uint32_t neuron = 0;
  float coefficient = 0;
  /// Where its Trust is, or kNoElement.
  std::uint32_t slot = core::kNoElement;
};

/// The best few candidates of each lane, best first.
class Shortlists {
 public:
  Shortlists(std::size_t lanes, std::size_t length) : length_(length), items_(lanes * length) {}

  /// What a candidate must beat, for each lane.
  [[nodiscard]] const float* bars() const { return bars_.data(); }
  [[nodiscard]] const Candidate& at(std::size_t lane, std::size_t rank) const {
    return items_[lane * length_ + rank];
  }

  void offer(std::size_t lane, const Candidate& candidate) {
    if (!(candidate.score > bars_[lane])) {
      return;
    }
    Candidate* list = &items_[lane * length_];
    std::size_t rank = length_ - 1;
    for (; rank > 0 && list[rank - 1].score < candidate.score; --rank) {
      list[rank] = list[rank - 1];
    }
    list[rank] = candidate;
    bars_[lane] = list[length_ - 1].score;
  }

 private:
  std::size_t length_;
  std::vector<Candidate> items_;
  std::array<float, kMostLanes> bars_{};
};

/// What a neuron's lines cost each lane, given the most that the lower and the upper one can be
/// from the function. Returns whether any lane beats its bar.
ONNXVERIFY_VECTORIZED bool score(const float* a, core::Interval<float> gaps, const float* bars,
                                 std::size_t lanes, float* scores) {
  int beaten = 0;
#pragma omp simd reduction(| : beaten)
  for (std::size_t lane = 0; lane < lanes; ++lane) {
    scores[lane] = a[lane] * (a[lane] < 0 ? -gaps.upper : gaps.lower);
    beaten |= scores[lane] > bars[lane] ? 1 : 0;
  }
  return beaten != 0;
}

/// How far the upper line of a Max is above its leader, in the middle of that one's bounds.
float lead_gap(const core::Forward<float>& forward, const core::Layer& max, std::uint32_t leader,
               core::Line<float> upper) {
  return mean_gap({{1, 0}, upper}, forward.input_bounds(max)[leader]);
}

/// A smooth function can be split again while its lines are further apart than their rounding, and
/// a Max while it has a contest.
float gap_left(const core::Forward<float>& forward, const Slots<float>::Group& group,
               const Restriction<float>& held) {
  const core::Layer& layer = forward.plan().layer(group.layer);
  if (group.is_max) {
    return held.leader != core::kNoElement && held.lines.upper.slope != 1
               ? lead_gap(forward, layer, held.leader, held.lines.upper)
               : 0;
  }
  const bool is_wide = held.range.upper - held.range.lower > 1e-3F * held.range.magnitude();
  return !group.fans.empty() && is_wide ? mean_gap(held.lines, held.range) : 0;
}

void shortlist_layer(const TunedPass<float>& pass, std::uint32_t index,
                     const std::vector<float>& trust, Shortlists& lists) {
  const core::Forward<float>& forward = pass.backward().forward();
  const auto& group = *pass.slots().group(index);
  const auto& reached = pass.reached(index);
  std::array<float, kMostLanes> scores{};
  for (std::size_t i = 0; i < reached.slots.size(); ++i) {
    const std::uint32_t j = reached.neurons[i];
    const std::uint32_t slot = group.first_slot + reached.slots[i];
    const float* a = pass.seen(slot);
    const core::Interval<float> gaps = line_gaps(forward, group, j);
    if (!score(a, {trust[slot] * gaps.lower, trust[slot] * gaps.upper}, lists.bars(), pass.count(),
               scores.data())) {
      continue;
    }
    for (std::uint32_t lane = 0; lane < pass.count(); ++lane) {
      lists.offer(lane, {scores[lane], index, j, a[lane], slot});
    }
  }
  for (const auto& placed : pass.placed(index)) {
    const Restriction<float>& held = pass.lane(placed.lane).restrictions[placed.place];
    lists.offer(placed.lane, {std::abs(placed.coefficient) * gap_left(forward, group, held), index,
                              held.neuron, placed.coefficient});
  }
}

auto on_neuron(std::uint32_t layer, std::uint32_t neuron) {
  return
      [=](const Restriction<float>& held) { return held.layer == layer && held.neuron == neuron; };
}

Branch halves_at(const core::Forward<float>& forward, const Candidate& candidate,
                 core::Interval<float> x, float point) {
  return {{proof::restrict(forward, candidate.layer, candidate.neuron, {x.lower, point}),
           proof::restrict(forward, candidate.layer, candidate.neuron, {point, x.upper})}};
}

/// Parts a Max's two best members. Splits a function at 0, where most bend most, unless that would
/// leave a sliver.
std::optional<Branch> branch_on(const core::Forward<float>& forward, const Lane<float>& lane,
                                const Candidate& candidate) {
  const core::Layer& layer = forward.plan().layer(candidate.layer);
  const auto held =
      std::ranges::find_if(lane.restrictions, on_neuron(candidate.layer, candidate.neuron));
  const core::Interval<float> x =
      held != lane.restrictions.end()
          ? held->range
          : proof::whole_range(forward, candidate.layer, candidate.neuron);
  if (layer.primitive == core::Primitive::Max) {
    const float divide = proof::contest_among(forward, layer, candidate.neuron, x).divide;
    return x.lower < divide && divide < x.upper
               ? std::optional(halves_at(forward, candidate, x, divide))
               : std::nullopt;
  }
  const core::Function function = forward.plan().parameters<core::Activation>(layer).function;
  const bool has_kink = function == core::Function::Relu || function == core::Function::LeakyRelu ||
                        function == core::Function::Abs || function == core::Function::Clip;
  const float sliver = has_kink ? 0 : 0.2F * (x.upper - x.lower);
  const float point = x.lower < -sliver && x.upper > sliver ? 0 : x.middle();
  Branch branch = halves_at(forward, candidate, x, point);
  for (Restriction<float>& half : branch.halves) {
    half.scale = std::abs(candidate.coefficient) *
                 core::max(std::abs(half.lines.upper.slope), has_kink ? 1.0F : 0.05F);
  }
  return branch;
}

/// Bounds both halves of each lane's branch, and leaves the lanes as they were.
void look_ahead(TunedPass<float>& pass, std::vector<std::optional<Branch>>& branches) {
  std::vector<std::optional<Restriction<float>>> replaced(pass.count());
  for (std::size_t side = 0; side < 2; ++side) {
    for (std::uint32_t lane = 0; lane < pass.count(); ++lane) {
      if (!branches[lane]) {
        continue;
      }
      auto& restrictions = pass.lane(lane).restrictions;
      const Restriction<float>& half = branches[lane]->halves[side];
      if (const auto held = std::ranges::find_if(restrictions, on_neuron(half.layer, half.neuron));
          side == 0 && held != restrictions.end()) {
        replaced[lane] = *held;
      }
      impose(restrictions, half);
    }
    pass.place_restrictions();
    pass.run();
    for (std::uint32_t lane = 0; lane < pass.count(); ++lane) {
      if (branches[lane]) {
        branches[lane]->margins[side] = pass.bound(lane);
      }
    }
  }
  for (std::uint32_t lane = 0; lane < pass.count(); ++lane) {
    if (replaced[lane]) {
      impose(pass.lane(lane).restrictions, *replaced[lane]);
    } else if (branches[lane]) {
      pass.lane(lane).restrictions.pop_back();
    }
  }
}

float worth(const Branch& branch) {
  const auto [worse, better] = std::minmax(branch.margins[0], branch.margins[1]);
  return worse + 0.4F * (better - worse);
}

/// Moves a slot's trust towards the share of its promised gain that a split brought.
void learn(float& trust, float share) {
  trust += 0.2F * (core::min(core::max(share, 0.05F), 1.0F) - trust);
}

}  // namespace

core::Interval<float> line_gaps(const core::Forward<float>& forward,
                                const Slots<float>::Group& group, std::uint32_t neuron) {
  const core::Layer& layer = forward.plan().layer(group.layer);
  const auto lines = core::line_arrays(forward.relaxation(layer), layer.size);
  const core::Line<float> upper = {lines.upper_slope[neuron], lines.upper_intercept[neuron]};
  if (group.is_max) {
    return {0, lead_gap(forward, layer, core::max_leaders(forward, layer)[neuron], upper)};
  }
  if (group.fans.empty()) {
    // At its best slope, a ReLU's lower line costs next to nothing.
    return {1e-3F * upper.intercept, upper.intercept};
  }
  return core::Interval<float>::point(
      mean_gap({{lines.lower_slope[neuron], lines.lower_intercept[neuron]}, upper},
               forward.input_bounds(layer)[neuron]));
}

void impose(std::vector<Restriction<float>>& restrictions, const Restriction<float>& half) {
  const auto held = std::ranges::find_if(restrictions, on_neuron(half.layer, half.neuron));
  if (held != restrictions.end()) {
    *held = half;
  } else {
    restrictions.push_back(half);
  }
}

std::vector<std::optional<Branch>> choose_branches(TunedPass<float>& pass,
                                                   const std::vector<bool>& wanted,
                                                   std::vector<float>& trust) {
  constexpr std::size_t kCandidates = 3;
  Shortlists lists(pass.count(), kCandidates);
  trust.resize(pass.slots().count(), 1);
  std::array<float, kMostLanes> before{};
  for (std::uint32_t lane = 0; lane < pass.count(); ++lane) {
    before[lane] = pass.bound(lane);
  }
  const std::vector<float> trusted = trust;
  for (const std::uint32_t layer : pass.slots().layers()) {
    shortlist_layer(pass, layer, trust, lists);
  }
  std::vector<std::optional<Branch>> best(pass.count());
  for (std::size_t rank = 0; rank < kCandidates; ++rank) {
    std::vector<std::optional<Branch>> tried(pass.count());
    for (std::uint32_t lane = 0; lane < pass.count(); ++lane) {
      if (wanted[lane] && lists.at(lane, rank).score > 0) {
        tried[lane] = branch_on(pass.backward().forward(), pass.lane(lane), lists.at(lane, rank));
      }
    }
    if (std::ranges::none_of(tried, [](const auto& branch) { return branch.has_value(); })) {
      continue;
    }
    look_ahead(pass, tried);
    for (std::uint32_t lane = 0; lane < pass.count(); ++lane) {
      if (const Candidate& candidate = lists.at(lane, rank);
          tried[lane] && candidate.slot != core::kNoElement) {
        learn(trust[candidate.slot],
              (worth(*tried[lane]) - before[lane]) * trusted[candidate.slot] / candidate.score);
      }
      if (tried[lane] && (!best[lane] || worth(*tried[lane]) > worth(*best[lane]))) {
        best[lane] = tried[lane];
      }
    }
  }
  return best;
}

}  // namespace onnxverify::search
