#include "search/ascent.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/elementary.h"
#include "core/primitives/groups.h"
#include "core/primitives/primitives.h"
#include "search/relaxed.h"

namespace onnxverify::search {
namespace {

using Group = Slots<float>::Group;

/// Beside the step of a slope: that of a multiplier, in units of its scale, and that of a weight.
constexpr float kMultiplierPace = 5;
constexpr float kWeightPace = 0.5F;

/// The arrays of one layer's slots, each [slot or parameter][lane].
struct SlotArrays {
  const float* seen;
  float* positions;
  float* means;
  float* squares;
};

inline float clamp(float x, float lowest, float highest) {
  return core::min(core::max(x, lowest), highest);
}

ONNXVERIFY_VECTORIZED void blend_values(float* means, const float* x, std::size_t lanes,
                                        float blend) {
  ONNXVERIFY_EACH_LANE(lane, lanes) {
    means[lane] = blend == 1 ? x[lane] : means[lane] + blend * (x[lane] - means[lane]);
  }
}

ONNXVERIFY_VECTORIZED void step_relus(const LaneNetwork& net, const Group& group,
                                      const TunedPass<float>::Reached& reached, SlotArrays arrays,
                                      Adam adam) {
  const core::Layer& layer = net.plan().layer(group.layer);
  const auto lines = core::line_arrays(net.forward().relaxation(layer), layer.size);
  const std::size_t lanes = net.lanes();
  for (std::size_t i = 0; i < reached.slots.size(); ++i) {
    const std::uint32_t j = reached.neurons[i];
    const std::size_t first = reached.slots[i] * lanes;
    const float* input = net.read(net.plan().input_index(layer), j);
    float* output = net.row(group.layer, j);
    const core::Line<float> chord = {lines.upper_slope[j], lines.upper_intercept[j]};
    ONNXVERIFY_EACH_LANE(lane, lanes) {
      const std::size_t at = first + lane;
      const float x = input[lane];
      const float a = arrays.seen[at];
      const float slope = arrays.positions[at];
      output[lane] = a < 0 ? chord.slope * x + chord.intercept : slope * x;
      arrays.positions[at] = clamp(slope + adam.step(core::max(a, 0.0F) * x, arrays.means[at],
                                                     arrays.squares[at], a * chord.intercept),
                                   0, 1);
    }
  }
}

ONNXVERIFY_VECTORIZED void step_fans(const LaneNetwork& net, const Group& group,
                                     const TunedPass<float>::Reached& reached, SlotArrays arrays,
                                     Adam adam) {
  const std::uint32_t input = net.plan().input_index(net.plan().layer(group.layer));
  const std::size_t lanes = net.lanes();
  std::array<float, kMostLanes> inputs{};
  for (std::size_t i = 0; i < reached.slots.size(); ++i) {
    const std::size_t slot = reached.slots[i];
    std::copy_n(net.read(input, reached.neurons[i]), lanes, inputs.begin());
    float* output = net.row(group.layer, reached.neurons[i]);
    for (std::size_t side = 0; side < 2; ++side) {
      const core::Fan<float> fan = group.fans[2 * slot + side];
      const float sign = side == 0 ? 1 : -1;
      const core::Line<float> middle = {fan.slope[1], fan.intercept[1]};
      const core::Line<float> to_last = {fan.slope[2] - fan.slope[1],
                                         fan.intercept[2] - fan.intercept[1]};
      const core::Line<float> from_first = {fan.slope[1] - fan.slope[0],
                                            fan.intercept[1] - fan.intercept[0]};
      ONNXVERIFY_EACH_LANE(lane, lanes) {
        const std::size_t at = (2 * slot + side) * lanes + lane;
        const float x = inputs[lane];
        const float a = arrays.seen[slot * lanes + lane];
        const float position = arrays.positions[at];
        const float before = output[lane];
        const float above = to_last.slope * x + to_last.intercept;
        const float below = from_first.slope * x + from_first.intercept;
        // At 0 it goes towards the neighbour that is better there.
        const float rise = (position != 0 ? position : sign * above) > 0 ? above : below;
        const float wanted = sign * core::max(sign * a, 0.0F) * rise;
        const float gradient =
            position != 0 ? wanted : (sign * above > 0 ? wanted : core::min(wanted, 0.0F));
        output[lane] =
            sign * a >= 0 ? middle.slope * x + middle.intercept + position * rise : before;
        arrays.positions[at] =
            clamp(position + adam.step(gradient, arrays.means[at], arrays.squares[at]), -1, 1);
      }
    }
  }
}

ONNXVERIFY_VECTORIZED void follow_contests(const LaneNetwork& net, std::uint32_t index,
                                           const TunedPass<float>::Reached& reached,
                                           const float* seen) {
  const core::Layer& layer = net.plan().layer(index);
  const auto lines = core::line_arrays(net.forward().relaxation(layer), layer.size);
  const std::uint32_t* leaders = core::max_leaders(net.forward(), layer);
  const std::size_t lanes = net.lanes();
  for (std::size_t i = 0; i < reached.slots.size(); ++i) {
    const std::uint32_t j = reached.neurons[i];
    const core::Lines<float> both = {{lines.lower_slope[j], lines.lower_intercept[j]},
                                     {lines.upper_slope[j], lines.upper_intercept[j]}};
    const float* a = seen + reached.slots[i] * lanes;
    const float* x = net.read(net.plan().input_index(layer), leaders[j]);
    float* y = net.row(index, j);
    ONNXVERIFY_EACH_LANE(lane, lanes) {
      y[lane] = a[lane] < 0 ? both.upper.slope * x[lane] + both.upper.intercept
                            : both.lower.slope * x[lane] + both.lower.intercept;
    }
  }
}

/// The nearest weights that are not negative and sum to 1.
void project_to_simplex(std::vector<float>& weights) {
  float level = -INFINITY;
  for (std::size_t counted = 0, before = 1; counted != before;) {
    before = std::exchange(counted, 0);
    float total = 0;
    for (const float weight : weights) {
      total += weight > level ? weight : 0;
      counted += weight > level ? 1 : 0;
    }
    level = std::max(level, (total - 1) / static_cast<float>(counted));
  }
  for (float& weight : weights) {
    weight = std::max(0.0F, weight - level);
  }
}

}  // namespace

Ascent::Ascent(core::Backward<float>& backward, const Slots<float>& slots)
    : pass_(backward, slots), net_(backward.forward()) {}

void Ascent::prepare(const Schedule& schedule, int iteration) {
  const auto done = static_cast<float>(iteration + 1);
  adam_.keeps = iteration == 0 ? 0 : 1;
  const float progress = (done - 1) / static_cast<float>(schedule.steps);
  adam_.rate = schedule.first_rate *
               core::rough_power(schedule.last_rate / schedule.first_rate, progress) *
               std::sqrt(1 - core::rough_power(Adam::kMemory, done)) /
               (1 - core::rough_power(Adam::kMomentum, done));
  blend_ = 2 / (done + 1);
  const core::Backward<float>& backward = pass_.backward();
  net_.set_lanes(pass_.stride());
  // The coefficients are done with, and their tiles have the lifetimes that the values need.
  for (std::uint32_t index = 0; index <= pass_.top(); ++index) {
    net_.tensor(index) = {backward.coefficients(net_.plan().layer(index)),
                          backward.active(net_.plan().layer(index))};
  }
  if (iteration > 0) {
    return;
  }
  if (const std::size_t needed = pass_.slots().parameters() * pass_.stride(); needed > capacity_) {
    capacity_ = 2 * needed;
    means_ = plan::Buffer<float>(capacity_);
    squares_ = plan::Buffer<float>(capacity_);
  }
  has_weights_ = false;
  for (std::uint32_t lane = 0; lane < pass_.count(); ++lane) {
    multiplier_moments_[lane].resize(pass_.lane(lane).restrictions.size());
    weight_moments_[lane].resize(pass_.lane(lane).rows.size());
    row_values_[lane].assign(pass_.lane(lane).rows.size(), 0);
    has_weights_ = has_weights_ || pass_.lane(lane).rows.size() > 1;
  }
}

void Ascent::step(const Schedule& schedule, int iteration) {
  prepare(schedule, iteration);
  const core::Plan plan = net_.plan();
  std::uint32_t last = pass_.top();
  // Past the last slot, values matter only to the weights of rows.
  for (; !has_weights_ && last > 0 && pass_.slots().group(last) == nullptr; --last) {
  }
  bool started = false;
  for (std::uint32_t index = 0; index <= last; ++index) {
    const core::Layer& layer = plan.layer(index);
    if (!pass_.backward().is_active(layer)) {
      continue;
    }
    if (!started && layer.has(core::Layer::kBox)) {
      choose_corner(net_, index);
      started = true;
    } else if (const Group* group = pass_.slots().group(index)) {
      group->is_max ? run_contests(index) : step_activation(index);
    } else {
      run_relaxed(net_, index);
    }
    if (index == 0 && keeps_inputs_) {
      inputs_.resize(layer.size * net_.lanes());
      core::for_each_bit(net_.tensor(0).present, 0, layer.size, [&](std::uint32_t i) {
        blend_values(&inputs_[i * net_.lanes()], net_.row(0, i), net_.lanes(), blend_);
      });
    }
    if (has_weights_) {
      add_row_values(index);
    }
  }
  if (has_weights_) {
    step_weights();
  }
}

float Ascent::input(std::uint32_t element, std::uint32_t lane) const {
  const bool known = !inputs_.empty() && core::test_bit(net_.tensor(0).present, element);
  return known ? inputs_[element * net_.lanes() + lane]
               : net_.forward().bounds(net_.plan().layer(0))[element].middle();
}

void Ascent::step_activation(std::uint32_t index) {
  const Group& group = *pass_.slots().group(index);
  const TunedPass<float>::Reached& reached = pass_.reached(index);
  const std::uint32_t input = net_.plan().input_index(net_.plan().layer(index));
  const std::size_t first = group.first_parameter * net_.lanes();
  // The layer may work in place, so restricted inputs are read before it runs.
  restricted_.clear();
  for (const auto& placed : pass_.placed(index)) {
    restricted_.push_back(
        net_.read(input, pass_.lane(placed.lane).restrictions[placed.place].neuron)[placed.lane]);
  }
  run_middle_lines(net_, index, reached.neurons);
  const SlotArrays arrays = {pass_.seen(group.first_slot), pass_.positions(group.first_parameter),
                             means_.data() + first, squares_.data() + first};
  if (group.fans.empty()) {
    step_relus(net_, group, reached, arrays, adam_);
  } else {
    step_fans(net_, group, reached, arrays, adam_);
  }
  for (std::size_t i = 0; i < restricted_.size(); ++i) {
    step_restriction(pass_.placed(index)[i], restricted_[i]);
  }
}

/// A Max has nothing to tune, but the gradients above it need the line that each lane took.
void Ascent::run_contests(std::uint32_t index) {
  const core::Layer& layer = net_.plan().layer(index);
  const std::uint32_t input = net_.plan().input_index(layer);
  run_relaxed(net_, index);
  follow_contests(net_, index, pass_.reached(index),
                  pass_.seen(pass_.slots().group(index)->first_slot));
  for (const auto& placed : pass_.placed(index)) {
    const Restriction<float>& held = pass_.lane(placed.lane).restrictions[placed.place];
    if (placed.coefficient < 0 && held.leader != core::kNoElement) {
      net_.row(index, held.neuron)[placed.lane] =
          held.lines.upper.slope * net_.read(input, held.leader)[placed.lane] +
          held.lines.upper.intercept;
    }
  }
}

void Ascent::step_restriction(const TunedPass<float>::Placed& placed, float x) {
  Restriction<float>& restriction = pass_.lane(placed.lane).restrictions[placed.place];
  // Each choice is an index, since no branch here could be predicted.
  const std::array lines = {restriction.lines.upper, restriction.lines.lower};
  const core::Line<float> line = lines[static_cast<std::size_t>(placed.coefficient > 0)];
  net_.row(restriction.layer, restriction.neuron)[placed.lane] = line.slope * x + line.intercept;

  const float before = restriction.multiplier;
  const std::size_t pushes_up = static_cast<std::size_t>(before > 0) |
                                (static_cast<std::size_t>(before == 0) &
                                 static_cast<std::size_t>(x < restriction.range.middle()));
  const float gradient =
      std::array{restriction.range.upper, restriction.range.lower}[pushes_up] - x;
  Moments& moments = multiplier_moments_[placed.lane][placed.place];
  const float after = before + restriction.scale * kMultiplierPace *
                                   adam_.step(gradient, moments.mean, moments.square);
  // The part of it that is above 0, or below.
  restriction.multiplier = (after + std::array{-1.0F, 1.0F}[pushes_up] * core::abs(after)) / 2;
}

void Ascent::add_row_values(std::uint32_t index) {
  for (std::uint32_t lane = 0; pass_.has_terms(index) && lane < pass_.count(); ++lane) {
    const Lane<float>& of = pass_.lane(lane);
    for (std::size_t place = 0; place < of.rows.size(); ++place) {
      for (const core::RowTerm<float>& term : of.rows[place]->terms) {
        row_values_[lane][place] +=
            term.layer == index ? term.coefficient * net_.read(index, term.neuron)[lane] : 0;
      }
    }
  }
}

void Ascent::step_weights() {
  for (std::uint32_t lane = 0; lane < pass_.count(); ++lane) {
    Lane<float>& of = pass_.lane(lane);
    std::vector<float>& values = row_values_[lane];
    float mean = 0;
    for (std::size_t place = 0; place < values.size(); ++place) {
      values[place] -= static_cast<float>(of.rows[place]->limit);
      mean += of.weights[place] * values[place];
    }
    for (std::size_t place = 0; values.size() > 1 && place < values.size(); ++place) {
      Moments& moments = weight_moments_[lane][place];
      of.weights[place] +=
          kWeightPace * adam_.step(values[place] - mean, moments.mean, moments.square);
    }
    project_to_simplex(of.weights);
    std::ranges::fill(values, 0);
  }
}

}  // namespace onnxverify::search
