// Memory safety for a Plan of any bytes. Wrong numbers can only make wrong numbers, so this is
// about what becomes an address: offsets, sizes, index maps, neuron bits, and the leaders that a
// Max keeps.
#include "device/validate_plan.h"

#include "core/bits.h"

namespace onnxverify::device {
namespace {

using core::Layer;
using core::Primitive;

bool overlap(std::uint32_t a, std::uint32_t a_size, std::uint32_t b, std::uint32_t b_size) {
  return a < b + b_size && b < a + a_size && b_size != 0;
}

class LayerCheck {
 public:
  LayerCheck(core::Plan plan, std::uint32_t words, std::uint32_t index)
      : plan_(plan), words_(words), index_(index), layer_(plan.layer(index)) {}

  /// The layers before this one have passed.
  [[nodiscard]] bool passes() const {
    const core::Header& header = plan_.header();
    return layer_.primitive < Primitive::Count && core::is_linked(layer_.primitive) &&
           (index_ == 0) == is(Primitive::Input) && layer_.size != 0 &&
           (!layer_.has(Layer::kSelects) || layer_.input_count != 0) &&
           within(layer_.bounds, times(2, layer_.size), header.values) &&
           within(layer_.tile, layer_.size, header.tile_neurons) && inputs_fit() &&
           parameters_fit() && core::relaxation_size(plan_, layer_) < kCountLimit &&
           within(layer_.relaxation, kept(layer_), header.values) &&
           layer_.activation < header.layers &&
           (layer_.activation == 0 ||
            plan_.layer(layer_.activation).primitive == Primitive::Activation);
  }

  /// Once all layers have passed: nothing else writes where a Max keeps its leaders.
  [[nodiscard]] bool keeps_indices_apart() const {
    for (std::uint32_t i = 0; is(Primitive::Max) && kept(layer_) != 0 && i < plan_.layer_count();
         ++i) {
      const Layer& other = plan_.layer(i);
      if (overlap(layer_.relaxation, kept(layer_), other.bounds, 2 * other.size) ||
          (i != index_ &&
           overlap(layer_.relaxation, kept(layer_), other.relaxation, kept(other)))) {
        return false;
      }
    }
    return true;
  }

 private:
  /// Constant for a primitive that is not linked, so that its checks are not linked either.
  [[nodiscard, gnu::always_inline]] bool is(Primitive primitive) const {
    return core::is_linked(primitive) && layer_.primitive == primitive;
  }
  [[nodiscard]] std::uint32_t kept(const Layer& layer) const {
    return static_cast<std::uint32_t>(core::relaxation_size(plan_, layer));
  }
  [[nodiscard]] bool holds(std::uint32_t at, std::uint32_t count) const {
    return within(at, count, words_);
  }
  template <class Parameters>
  [[nodiscard]] bool passes(bool (LayerCheck::*fits)(const Parameters&) const) const {
    return holds(layer_.parameters_at, kWordsOf<Parameters>) &&
           (this->*fits)(plan_.parameters<Parameters>(layer_));
  }
  /// Whether the layer has `arity` inputs, and the first has `size` neurons.
  [[nodiscard]] bool reads(std::uint32_t arity, std::uint32_t size) const {
    return layer_.input_count == arity && plan_.input(layer_).size == size;
  }
  [[nodiscard]] bool has_rows_of(std::uint32_t width) const {
    return reads(1, layer_.size) && width != 0 && layer_.size % width == 0;
  }

  [[nodiscard]] bool inputs_fit() const {
    if (!holds(layer_.inputs_at, layer_.input_count)) {
      return false;
    }
    std::uint32_t total = 0;
    for (std::uint32_t place = 0; place < layer_.input_count; ++place) {
      if (plan_.input_index(layer_, place) >= index_) {
        return false;
      }
      const Layer& input = plan_.input(layer_, place);
      if (overlap(layer_.bounds, 2 * layer_.size, input.bounds, 2 * input.size)) {
        return false;
      }
      total = core::min(total + input.size, kCountLimit);
    }
    return !is(Primitive::Concat) || total == layer_.size;
  }

  [[nodiscard]] bool parameters_fit() const {
    if (is(Primitive::Linear) || is(Primitive::LinearInt8)) {
      return passes(&LayerCheck::linear);
    }
    if (is(Primitive::Sum) || is(Primitive::Max) || is(Primitive::ArgMax)) {
      return passes(&LayerCheck::groups);
    }
    return is(Primitive::Constant)     ? passes(&LayerCheck::constant)
           : is(Primitive::ScaleShift) ? reads(1, layer_.size) && passes(&LayerCheck::affine)
           : is(Primitive::Add)        ? passes(&LayerCheck::add)
           : is(Primitive::Activation) ? passes(&LayerCheck::activation)
           : is(Primitive::Product)    ? passes(&LayerCheck::product)
           : is(Primitive::Softmax)    ? passes(&LayerCheck::softmax)
           : is(Primitive::Normalize)  ? passes(&LayerCheck::normalize)
                                       : is(Primitive::Input) || is(Primitive::Concat);
  }

  [[nodiscard]] bool constant(const core::ConstantParameters& given) const {
    return holds(given.values_at, layer_.size) && holds(given.radius_at, layer_.size);
  }

  [[nodiscard]] bool affine(const core::AffineParameters& given) const {
    const std::uint32_t last =
        core::max(given.scale_at, core::max(given.shift_at, given.shift_magnitude_at));
    return given.period != 0 && holds(last, given.period);
  }

  [[nodiscard]] bool linear(const core::LinearParameters& given) const {
    const core::Geometry& shape = given.geometry;
    if ((!core::is_linked(core::Feature::Convolution) && !shape.is_dense()) || shape.groups == 0 ||
        shape.input_channels % shape.groups != 0 || shape.output_channels % shape.groups != 0) {
      return false;
    }
    std::uint32_t inputs = times(shape.images, shape.input_channels);
    std::uint32_t outputs = times(shape.images, shape.output_channels);
    std::uint32_t weights = times(shape.group_inputs(), shape.output_channels);
    for (std::uint32_t i = 0; i < 2; ++i) {
      const core::Axis& axis = i == 0 ? shape.y : shape.x;
      // With these below the limit, no place along the axis wraps.
      const std::uint32_t stride = times(axis.output, axis.stride);
      const std::uint32_t dilation = times(axis.taps, axis.dilation);
      if (stride == 0 || dilation == 0 || (stride | dilation | axis.padding) >= kCountLimit) {
        return false;
      }
      inputs = times(inputs, axis.input);
      outputs = times(outputs, axis.output);
      weights = times(weights, axis.taps);
    }
    return reads(1, inputs) && outputs == layer_.size && weights != 0 && weights < kCountLimit &&
           holds(given.weights_at, is(Primitive::LinearInt8) ? (weights + 3) / 4 : weights) &&
           shape.group_inputs() <= plan_.header().columns && affine(given.bias) &&
           given.bias.period % shape.output_channels == 0;
  }

  [[nodiscard]] bool add(const core::AddParameters& /*given*/) const {
    return reads(2, layer_.size) && plan_.input(layer_, 1).size == layer_.size;
  }

  [[nodiscard]] bool groups(const core::GroupParameters& given) const {
    const std::uint32_t members = times(layer_.size, given.width);
    if (is(Primitive::ArgMax)) {
      return reads(1, members) && holds(given.table_at, given.width);
    }
    if (layer_.input_count != 1 || members == 0 || !holds(given.table_at, members)) {
      return false;
    }
    for (std::uint32_t k = 0; k < members; ++k) {
      const std::uint32_t member = plan_.at<std::uint32_t>(given.table_at)[k];
      if (member != core::kNoElement && member >= plan_.input(layer_).size) {
        return false;
      }
    }
    return true;
  }

  [[nodiscard]] bool activation(const core::Activation& given) const {
    const auto approximate = *reinterpret_cast<const std::uint8_t*>(&given.approximate);
    return reads(1, layer_.size) && approximate <= 1 && given.function < core::Function::Count &&
           core::is_linked(given.function);
  }

  [[nodiscard]] bool product(const core::ProductParameters& given) const {
    const core::ProductShape& shape = given.shape;
    const std::uint32_t rows = times(shape.batch, shape.rows);
    return reads(2, times(rows, shape.depth)) && layer_.size == times(rows, shape.columns) &&
           plan_.input(layer_, 1).size == times(times(shape.batch, shape.depth), shape.columns) &&
           shape.depth <= plan_.header().columns &&
           (given.averages == 0 || plan_.input(layer_).primitive == Primitive::Softmax);
  }

  [[nodiscard]] bool softmax(const core::SoftmaxParameters& given) const {
    return has_rows_of(given.width) &&
           (given.mask_at == 0 ||
            (given.mask_period != 0 &&
             holds(given.mask_at, times(given.mask_period, kWordsOf<core::MaskEntry>))));
  }

  [[nodiscard]] bool normalize(const core::NormalizeParameters& given) const {
    return has_rows_of(given.width);
  }

  core::Plan plan_;
  std::uint32_t words_;
  std::uint32_t index_;
  const Layer& layer_;
};

}  // namespace

std::uint32_t times(std::uint32_t a, std::uint32_t b) {
  return static_cast<std::uint32_t>(core::min<std::uint64_t>(std::uint64_t{a} * b, kCountLimit));
}

bool is_safe(core::Plan plan, std::uint32_t words) {
  if (words < kWordsOf<core::Header>) {
    return false;
  }
  const core::Header& header = plan.header();
  // The terms' room also holds the lines of a word of neurons.
  if (header.layers == 0 || header.chunk < core::kWordBits ||
      (header.chunk | header.values | header.bit_words | header.tile_neurons | header.columns) >=
          kCountLimit ||
      !within(kWordsOf<core::Header>, times(header.layers, kWordsOf<Layer>), words)) {
    return false;
  }
  std::uint32_t bit_words = 0;
  for (std::uint32_t index = 0; index < header.layers; ++index) {
    const Layer& layer = plan.layer(index);
    if (!LayerCheck(plan, words, index).passes() || layer.bits != bit_words) {
      return false;
    }
    bit_words += core::words_for(layer.size);
    if (bit_words > header.bit_words) {
      return false;
    }
  }
  for (std::uint32_t index = 0; index < header.layers; ++index) {
    if (!LayerCheck(plan, words, index).keeps_indices_apart()) {
      return false;
    }
  }
  return true;
}

}  // namespace onnxverify::device
