#include "proof/slots.h"

#include "core/primitives/primitives.h"

namespace onnxverify::proof {
namespace {

using core::Fan;
using core::Interval;

/// Moves a fan out, by `direction`, past the rounding of a blend and of the product with it.
template <class T>
Fan<T> make_fan(const core::Line<T> (&lines)[3], T magnitude, T direction) {
  T reach = 0;
  for (const core::Line<T>& line : lines) {
    reach = core::max(core::abs(line.slope) * magnitude + core::abs(line.intercept), reach);
  }
  const T error = core::up<3>(12 * core::kUnit<T> * reach);
  Fan<T> fan{};
  for (int i = 0; i < 3; ++i) {
    fan.slope[i] = lines[i].slope;
    fan.intercept[i] = lines[i].intercept + direction * error;
  }
  return fan;
}

/// CROWN's lines in the middle, and on either hand the steepest and the flattest worth trying.
template <class T>
void add_fans(const core::Activation& activation, Interval<T> x, const core::Lines<T>& middle,
              core::Semantics semantics, std::vector<Fan<T>>& fans) {
  const core::SlopeChoices<T> slopes = core::slope_choices(activation, x);
  const auto flat =
      core::relax_with_slopes(activation, x, semantics, slopes.lower.lower, slopes.upper.lower);
  const auto steep =
      core::relax_with_slopes(activation, x, semantics, slopes.lower.upper, slopes.upper.upper);
  fans.push_back(make_fan({flat.lower, middle.lower, steep.lower}, x.magnitude(), T(-1)));
  fans.push_back(make_fan({flat.upper, middle.upper, steep.upper}, x.magnitude(), T(1)));
}

}  // namespace

template <class T>
Slots<T>::Slots(const core::Forward<T>& forward)
    : forward_(forward), groups_(forward.plan().layer_count()) {}

template <class T>
void Slots<T>::clear() {
  layers_.clear();
  next_layer_ = count_ = parameters_ = 0;
}

template <class T>
void Slots<T>::extend_to(std::uint32_t index) {
  for (; next_layer_ <= index; ++next_layer_) {
    const core::Layer& layer = forward_.plan().layer(next_layer_);
    Group& group = groups_[next_layer_];
    group.layer = next_layer_;
    group.first_slot = count_;
    group.first_parameter = parameters_;
    group.is_max = layer.primitive == core::Primitive::Max;
    if (group.is_max) {
      list_contested(layer, group);
    } else if (layer.primitive == core::Primitive::Activation) {
      list_unstable(layer, group);
    }
    const auto count = static_cast<std::uint32_t>(group.neurons.size());
    count_ += count;
    parameters_ += count * group.parameters_each();
    if (count != 0) {
      layers_.push_back(next_layer_);
    }
  }
}

template <class T>
void Slots<T>::list_contested(const core::Layer& layer, Group& group) const {
  const T* upper_slopes = core::line_arrays(forward_.relaxation(layer), layer.size).upper_slope;
  group.neurons.clear();
  for (std::uint32_t j = 0; j < layer.size; ++j) {
    if (upper_slopes[j] != 1) {
      group.neurons.push_back(j);
    }
  }
}

template <class T>
void Slots<T>::list_unstable(const core::Layer& layer, Group& group) const {
  const auto& activation = forward_.plan().template parameters<core::Activation>(layer);
  const core::BoundArrays<T> x = forward_.input_bounds(layer);
  const core::LineArrays<T> lines = core::line_arrays(forward_.relaxation(layer), layer.size);
  group.fans.clear();
  group.neurons.resize(layer.size);
  std::uint32_t count = 0;
  for (std::uint32_t j = 0; j < layer.size; ++j) {
    group.neurons[count] = j;
    if (activation.function == core::Function::Relu) {
      count +=
          static_cast<std::uint32_t>(x.lower[j] < 0) & static_cast<std::uint32_t>(x.upper[j] > 0);
    } else if (!core::is_linear_on(activation, x[j])) {
      ++count;
      add_fans(activation, x[j],
               {{lines.lower_slope[j], lines.lower_intercept[j]},
                {lines.upper_slope[j], lines.upper_intercept[j]}},
               forward_.semantics(), group.fans);
    }
  }
  group.neurons.resize(count);
}

template <class T>
T Slots<T>::initial_position(const Group& of, std::uint32_t slot) const {
  return of.fans.empty() ? forward_.relaxation(forward_.plan().layer(of.layer))[of.neurons[slot]]
                         : 0;
}

template class Slots<float>;
template class Slots<double>;

}  // namespace onnxverify::proof
