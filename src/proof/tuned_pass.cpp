#include "proof/tuned_pass.h"

#include <algorithm>
#include <utility>

#include "core/functions/relu.h"
#include "core/padding.h"
#include "core/primitives/primitives.h"
#include "proof/contest.h"

namespace onnxverify::proof {

using core::abs;
using core::down;
using core::kUnit;
using core::up;

template <class T>
Restriction<T> restrict(const core::Forward<T>& forward, std::uint32_t layer, std::uint32_t neuron,
                        core::Interval<T> range) {
  const core::Layer& of = forward.plan().layer(layer);
  if (of.primitive == core::Primitive::Max) {
    const Contest<T> contest = contest_among(forward, of, neuron, range);
    return {layer, neuron, range, {{}, contest.upper}, 0, 1, contest.leader};
  }
  const auto& activation = forward.plan().template parameters<core::Activation>(of);
  const core::Lines<T> lines = activation.function == core::Function::Relu
                                   ? core::relu_lines(range)
                                   : core::relax(activation, range, forward.semantics());
  return {layer, neuron, range, core::padded(lines, range), 0, 1};
}

template <class T>
TunedPass<T>::TunedPass(core::Backward<T>& pass, const Slots<T>& slots)
    : pass_(pass),
      slots_(slots),
      reached_(pass.plan().layer_count()),
      placed_(pass.plan().layer_count()) {}

template <class T>
void TunedPass<T>::begin(std::uint32_t count, Ending ending, std::optional<std::uint32_t> ends_of) {
  count_ = count;
  stride_ = (std::size_t{count} + kVectorLanes - 1) / kVectorLanes * kVectorLanes;
  ending_ = ending;
  ends_of_ = ends_of;
  has_positions_ = has_run_ = false;
  if (const std::size_t needed = std::max(slots_.parameters(), slots_.count()) * stride_;
      needed > capacity_) {
    capacity_ = 2 * needed;
    positions_ = plan::Buffer<T>(capacity_);
    seen_ = plan::Buffer<T>(capacity_);
  }
  lanes_.resize(std::max<std::size_t>(lanes_.size(), count));
  for (std::uint32_t index = 0; index < count; ++index) {
    // A lane that is left empty still runs, and its last end may lie outside this layer.
    lanes_[index].end = {};
    lanes_[index].rows.clear();
    lanes_[index].weights.clear();
    lanes_[index].restrictions.clear();
  }
  place_restrictions();
}

template <class T>
void TunedPass<T>::reset_positions() {
  for (const std::uint32_t layer : slots_.layers()) {
    const auto& group = *slots_.group(layer);
    for (std::uint32_t slot = 0; slot < group.neurons.size(); ++slot) {
      std::fill_n(positions(group.first_parameter + slot * group.parameters_each()),
                  stride_ * group.parameters_each(), slots_.initial_position(group, slot));
    }
  }
  has_positions_ = true;
}

template <class T>
void TunedPass<T>::place_restrictions() {
  for (std::vector<Placed>& list : placed_) {
    list.clear();
  }
  for (std::uint32_t index = 0; index < count_; ++index) {
    for (std::uint32_t place = 0; place < lanes_[index].restrictions.size(); ++place) {
      placed_[lanes_[index].restrictions[place].layer].push_back({index, place, 0});
    }
  }
}

template <class T>
void TunedPass<T>::run() {
  const core::Plan plan = pass_.plan();
  if (!has_run_) {
    has_terms_.assign(plan.layer_count(), false);
    for (std::uint32_t index = 0; index < count_; ++index) {
      for (const plan::ClaimRow<T>* row : lanes_[index].rows) {
        std::ranges::for_each(row->terms, [&](const auto& term) { has_terms_[term.layer] = true; });
      }
    }
  }
  pass_.begin(static_cast<std::uint32_t>(stride_), ending_ == Ending::AtBoxes && !has_terms_[0]);
  for (std::uint32_t index = top() + 1; index-- > 0;) {
    seed(index);
    if (plan.layer(index).primitive == core::Primitive::Max) {
      substitute_max(index);
    } else if (slots_.group(index) != nullptr || !placed_[index].empty()) {
      substitute_activation(index);
    } else if (index > 0 || ending_ != Ending::BeforeInput) {
      pass_.substitute(index);
    }
  }
  has_run_ = true;
}

template <class T>
void TunedPass<T>::seed(std::uint32_t index) {
  for (std::uint32_t at = 0; ends_of_ == index && at < count_; ++at) {
    const core::End end = lanes_[at].end;
    pass_.add_term(pass_.plan().layer(index), end.neuron, at, end.upper != 0 ? T(-1) : T(1));
  }
  for (std::uint32_t at = 0; !ends_of_ && (has_terms_[index] || index == 0) && at < count_; ++at) {
    for (std::size_t place = 0; place < lanes_[at].rows.size(); ++place) {
      const T weight = lanes_[at].weights[place];
      seed_row(index, at, *lanes_[at].rows[place], weight > core::kDust<T> ? weight : 0);
    }
  }
}

template <class T>
void TunedPass<T>::seed_row(std::uint32_t index, std::uint32_t lane, const plan::ClaimRow<T>& row,
                            T weight) {
  for (core::RowTerm<T> term : row.terms) {
    if (weight != 1) {
      term.coefficient *= weight;
      term.uncertainty = up<3>(term.uncertainty * weight + 2 * kUnit<T> * abs(term.coefficient));
    }
    core::seed_terms(pass_, index, &term, 1, lane);
  }
  if (index == 0 && row.limit != 0) {
    pass_.add_constant(lane, -plan::round_up<T>(up(weight * row.limit)));
  }
}

template <class T>
void TunedPass<T>::substitute_activation(std::uint32_t index) {
  const core::Layer& layer = pass_.plan().layer(index);
  const core::LineArrays<T> lines =
      core::line_arrays(pass_.forward().relaxation(layer), layer.size);
  for (Placed& placed : placed_[index]) {
    const std::uint32_t neuron = lanes_[placed.lane].restrictions[placed.place].neuron;
    pass_.activate(layer, neuron);
    placed.coefficient =
        std::exchange(pass_.coefficients(layer)[neuron * stride_ + placed.lane], 0);
  }
  if (const auto* group = slots_.group(index)) {
    substitute_slots(*group, lines);
  } else {
    pass_.kernels().substitute_lines(pass_.tile(layer), lines);
  }
  for (const Placed& placed : placed_[index]) {
    substitute_restriction(layer, placed);
  }
  pass_.send(layer, pass_.plan().input(layer));
}

template <class T>
auto TunedPass<T>::list_reached(const typename Slots<T>::Group& group) -> const Reached& {
  const std::uint32_t* active = pass_.active(pass_.plan().layer(group.layer));
  Reached& reached = reached_[group.layer];
  reached.neurons.clear();
  reached.slots.clear();
  for (std::uint32_t slot = 0; slot < group.neurons.size(); ++slot) {
    if (core::test_bit(active, group.neurons[slot])) {
      reached.neurons.push_back(group.neurons[slot]);
      reached.slots.push_back(slot);
      if (!has_positions_ && !has_run_) {
        std::fill_n(positions(group.first_parameter + slot * group.parameters_each()),
                    stride_ * group.parameters_each(), slots_.initial_position(group, slot));
      }
    }
  }
  return reached;
}

template <class T>
void TunedPass<T>::substitute_slots(const typename Slots<T>::Group& group,
                                    const core::LineArrays<T>& lines) {
  const core::Layer& layer = pass_.plan().layer(group.layer);
  const Reached& reached = list_reached(group);
  const auto flip = [active = pass_.active(layer)](std::uint32_t j) {
    active[j / core::kWordBits] ^= 1U << (j % core::kWordBits);
  };
  std::ranges::for_each(reached.neurons, flip);
  pass_.kernels().substitute_lines(pass_.tile(layer), lines);
  pass_.kernels().substitute_tuned(pass_.tile(layer),
                                   {reached.neurons.data(), reached.slots.data(),
                                    static_cast<std::uint32_t>(reached.slots.size()), lines,
                                    group.fans.empty() ? nullptr : group.fans.data(),
                                    positions(group.first_parameter), seen(group.first_slot)});
  std::ranges::for_each(reached.neurons, flip);
}

/// The row gains -multiplier * (x - end), which is not above 0 anywhere in the subproblem.
template <class T>
void TunedPass<T>::substitute_restriction(const core::Layer& layer, const Placed& placed) {
  const Restriction<T>& restriction = lanes_[placed.lane].restrictions[placed.place];
  const core::Line<T> line =
      placed.coefficient > 0 ? restriction.lines.lower : restriction.lines.upper;
  const T multiplier = restriction.multiplier;
  const T coefficient = placed.coefficient * line.slope - multiplier;
  pass_.coefficients(layer)[restriction.neuron * stride_ + placed.lane] = coefficient;
  const T from_line = placed.coefficient * line.intercept;
  const T from_end =
      multiplier * (multiplier > 0 ? restriction.range.lower : restriction.range.upper);
  const T mass = abs(from_line) + abs(from_end) + abs(coefficient) * restriction.range.magnitude();
  pass_.add_constant(placed.lane, from_line + from_end - 5 * kUnit<T> * mass);
}

/// A Max is at least each member whoever wins, so only negative coefficients heed a restriction.
template <class T>
void TunedPass<T>::substitute_max(std::uint32_t index) {
  const core::Layer& layer = pass_.plan().layer(index);
  T* const rows = pass_.coefficients(layer);
  for (Placed& placed : placed_[index]) {
    const std::uint32_t neuron = lanes_[placed.lane].restrictions[placed.place].neuron;
    T& held = rows[neuron * stride_ + placed.lane];
    placed.coefficient =
        core::test_bit(pass_.active(layer), neuron) && held < 0 ? std::exchange(held, 0) : 0;
  }
  if (const auto* group = slots_.group(index)) {
    const Reached& reached = list_reached(*group);
    for (std::size_t i = 0; i < reached.slots.size(); ++i) {
      std::copy_n(rows + reached.neurons[i] * stride_, stride_,
                  seen(group->first_slot + reached.slots[i]));
    }
  }
  pass_.substitute(index);
  for (const Placed& placed : placed_[index]) {
    if (placed.coefficient < 0) {
      substitute_winner(layer, placed);
    }
  }
}

/// The planner did not count this addition, so it pays its share of those that may follow too.
template <class T>
void TunedPass<T>::substitute_winner(const core::Layer& layer, const Placed& placed) {
  const Restriction<T>& restriction = lanes_[placed.lane].restrictions[placed.place];
  const T from_line = placed.coefficient * restriction.lines.upper.intercept;
  pass_.add_constant(placed.lane, down(from_line));
  const core::Layer& input = pass_.plan().input(layer);
  const std::uint32_t leader = restriction.leader;
  if (leader == core::kNoElement || !core::test_bit(pass_.forward().live(input), leader)) {
    return;
  }
  const T coefficient = placed.coefficient * restriction.lines.upper.slope;
  pass_.add_term(input, leader, placed.lane, coefficient);
  const T mass = abs(coefficient) + abs(pass_.coefficients(input)[leader * stride_ + placed.lane]);
  pass_.add_constant(placed.lane, -up<4>(core::growth<T>(input.merges) * mass *
                                         pass_.forward().bounds(input)[leader].magnitude()));
}

#define ONNXVERIFY_INSTANTIATE(T)                                                         \
  template class TunedPass<T>;                                                            \
  template Restriction<T> restrict(const core::Forward<T>&, std::uint32_t, std::uint32_t, \
                                   core::Interval<T>);
ONNXVERIFY_FOR_EACH_SCALAR(ONNXVERIFY_INSTANTIATE)

}  // namespace onnxverify::proof
