#include "core/backward.h"

#include "core/bits.h"
#include "core/primitives/primitives.h"

namespace onnxverify::core {
namespace {

/// A Host Plan keeps its lines, and its passes may run side by side. Otherwise there is one pass at
/// a time, and it borrows the forward pass's terms, which have room for either use.
std::size_t own_scratch_bytes(Plan plan) {
  return plan.is_for_host() ? 2 * sizeof(CombineTerm) * plan.header().chunk : 0;
}

}  // namespace

template <class T>
Backward<T>::Backward(const Forward<T>& forward, std::uint32_t max_lanes, void* memory)
    : forward_(&forward),
      tiles_(static_cast<T*>(memory)),
      constant_(tiles_ + std::size_t{plan().header().tile_neurons} * max_lanes),
      scratch_(own_scratch_bytes(plan()) != 0 ? static_cast<void*>(constant_ + max_lanes)
                                              : forward.terms()),
      columns_(reinterpret_cast<std::uint32_t*>(constant_ + max_lanes) +
               own_scratch_bytes(plan()) / sizeof(std::uint32_t)),
      active_(columns_ + plan().header().columns) {}

template <class T>
std::size_t Backward<T>::bytes(Plan plan, std::uint32_t max_lanes) {
  const Header& header = plan.header();
  return (std::size_t{header.tile_neurons} + 1) * max_lanes * sizeof(T) + own_scratch_bytes(plan) +
         (std::size_t{header.columns} + header.bit_words) * sizeof(std::uint32_t);
}

template <class T>
void Backward<T>::begin(std::uint32_t rows, bool stops_at_boxes) {
  const std::uint32_t multiple = kernels().lane_multiple;
  lanes_ = (rows + multiple - 1) / multiple * multiple;
  stops_at_boxes_ = stops_at_boxes;
  __builtin_memset(constant_, 0, lanes_ * sizeof(T));
  __builtin_memset(active_, 0, plan().header().bit_words * sizeof(std::uint32_t));
}

template <class T>
bool Backward<T>::is_active(const Layer& layer) const {
  const std::uint32_t* bits = active(layer);
  for (std::uint32_t word = 0, words = words_for(layer.size); word < words; ++word) {
    if (bits[word] != 0) {
      return true;
    }
  }
  return false;
}

template <class T>
void Backward<T>::activate(const Layer& layer, std::uint32_t neuron) const {
  if (!test_bit(active(layer), neuron)) {
    set_bit(active(layer), neuron);
    __builtin_memset(coefficients(layer) + std::size_t{neuron} * lanes_, 0, lanes_ * sizeof(T));
  }
}

template <class T>
void Backward<T>::add_term(const Layer& layer, std::uint32_t neuron, std::uint32_t lane,
                           T coefficient) {
  activate(layer, neuron);
  T& held = coefficients(layer)[std::size_t{neuron} * lanes_ + lane];
  const bool rounds = held != 0;
  held += coefficient;
  if (rounds) {
    add_constant(lane, -up<2>(kUnit<T> * abs(held) * forward_->bounds(layer)[neuron].magnitude()));
  }
}

template <class T>
void Backward<T>::scatter(const Layer& layer, const Layer& input, Scatter<T> job) const {
  const BoundArrays<T> x = forward_->bounds(input);
  job.target = coefficients(input);
  job.target_active = active(input);
  job.target_live = forward_->live(input);
  job.merge_error = input.merges > 1 ? growth<T>(input.merges) * (1 + growth<T>(job.width + 2)) : 0;
  job.target_lower = x.lower;
  job.target_upper = x.upper;
  kernels().scatter(tile(layer), job);
}

template <class T>
void Backward<T>::send(const Layer& layer, const Layer& input, T sign) const {
  if (is_linked(Feature::Scatter) && input.tile != layer.tile) {
    Scatter<T> job{};
    job.last = layer.size;
    job.width = 1;
    job.sign = sign;
    scatter(layer, input, job);
    return;
  }
  // The planner shares a tile only with an input that nothing else reads, and never under a minus.
  const std::uint32_t* from = active(layer);
  const std::uint32_t* live = forward_->live(input);
  std::uint32_t* to = active(input);
  for (std::uint32_t word = 0, words = words_for(layer.size); word < words; ++word) {
    to[word] = from[word] & live[word];
  }
}

template <class T>
void Backward<T>::concretize(const Layer& layer) const {
  const BoundArrays<T> y = forward_->bounds(layer);
  kernels().substitute_lines(tile(layer), {nullptr, y.lower, nullptr, y.upper});
}

template <class T>
void Backward<T>::substitute(std::uint32_t index) {
  const Layer& layer = plan().layer(index);
  if (!is_active(layer)) {
    return;
  }
  if (stops_at_boxes_ && layer.has(Layer::kBox)) {
    concretize(layer);
    return;
  }
  with_rule(layer.primitive, [&]<class Rule>(Rule) { Rule::substitute(*this, layer); });
}

template <class T>
void Backward<T>::substitute_from(std::uint32_t index) {
  for (std::uint32_t next = index + 1; next-- > 0;) {
    substitute(next);
  }
}

template <class T>
T Backward<T>::lower_bound(std::uint32_t lane) const {
  // Each of a pass's operations, fewer than 2^46, may underflow by 2^-126, on a coefficient whose
  // neuron is no larger than `largest`. An overflow leaves the constant infinite or NaN.
  const T bound = down(constant_[lane] - T(0x1p-80) * forward_->largest());
  return is_finite(bound) ? bound : -kInfinity<T>;
}

#define ONNXVERIFY_INSTANTIATE(T) template class Backward<T>;
ONNXVERIFY_FOR_EACH_SCALAR(ONNXVERIFY_INSTANTIATE)

}  // namespace onnxverify::core
