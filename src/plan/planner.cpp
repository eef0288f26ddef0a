#include "plan/planner.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <map>

#include "core/primitives/softmax.h"
#include "onnxverify/error.h"
#include "plan/chains.h"
#include "plan/directed.h"
#include "plan/layout.h"
#include "plan/steps.h"

namespace onnxverify::plan {
namespace {

using core::Primitive;

static_assert(std::endian::native == std::endian::little, "Plans are little-endian");
static_assert(graph::kNoElement == core::kNoElement);

constexpr std::size_t kWordBytes = sizeof(std::uint32_t);

/// The nearest float32, or an infinity past the largest.
float to_float(double value) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  return std::abs(value) > kLargest
             ? std::copysign(std::numeric_limits<float>::infinity(), value > 0 ? 1.0F : -1.0F)
             : static_cast<float>(value);
}

template <class Convert>
std::vector<float> to_floats(const std::vector<double>& values, Convert convert) {
  std::vector<float> floats(values.size());
  std::ranges::transform(values, floats.begin(), convert);
  return floats;
}

/// Appends each layer's parameters and constants to the Plan.
class Encoder {
 public:
  Encoder(std::vector<std::uint32_t>& words, const std::vector<Step>& steps, Layout layout)
      : words_(words), steps_(steps), layout_(layout) {}

  template <class Item>
  std::uint32_t append(const std::vector<Item>& items) {
    return append_bytes(items.data(), items.size() * sizeof(Item));
  }

  std::uint32_t parameters(const Step& step, const Price& price) {
    switch (step.primitive) {
      case Primitive::Constant:
        return record(core::ConstantParameters{append(step.as<graph::Constant>().values),
                                               append(step.as<graph::Constant>().radius)});
      case Primitive::Linear:
      case Primitive::LinearInt8:
        return linear(step, price);
      case Primitive::ScaleShift:
        return scale_shift(step, price);
      case Primitive::Add:
        return record(
            core::AddParameters{step.as<graph::Add>().subtract ? 1U : 0U, price.second_terms});
      case Primitive::Sum:
      case Primitive::Max:
        return record(core::GroupParameters{index_map(step).second, append(*index_map(step).first),
                                            float_above(price.hidden_shift),
                                            step.rectifies ? 1U : 0U});
      case Primitive::ArgMax: {
        const std::vector<float>& labels = step.as<graph::ArgMax>().labels;
        return record(
            core::GroupParameters{static_cast<std::uint32_t>(labels.size()), append(labels), 0, 0});
      }
      case Primitive::Activation:
        return activation(step.as<core::Activation>());
      case Primitive::Product:
        return product(step, price);
      case Primitive::Softmax:
        return softmax(step.as<graph::Softmax>());
      case Primitive::Normalize: {
        const auto& normalize = step.as<graph::Normalize>();
        return record(core::NormalizeParameters{normalize.width, normalize.centers ? 1U : 0U,
                                                normalize.epsilon});
      }
      default:
        return 0;
    }
  }

 private:
  std::uint32_t append_bytes(const void* bytes, std::size_t count) {
    const std::size_t at = words_.size();
    if (count == 0) {
      return 0;
    }
    if (at + count / kWordBytes >= std::size_t{1} << 30U) {
      throw Error("the model is too large: its Plan would pass 4 GB");
    }
    words_.resize(at + (count + kWordBytes - 1) / kWordBytes);
    std::memcpy(&words_[at], bytes, count);
    return static_cast<std::uint32_t>(at);
  }

  template <class Record>
  std::uint32_t record(const Record& fields) {
    return append_bytes(&fields, sizeof fields);
  }

  /// Field by field, so that its padding is zeros and a Plan's bytes depend on the model alone.
  std::uint32_t activation(const core::Activation& from) {
    static_assert(sizeof from == 3 * kWordBytes && offsetof(core::Activation, approximate) == 1);
    return append(std::vector<std::uint32_t>{
        static_cast<std::uint32_t>(from.function) | (from.approximate ? 0x100U : 0U),
        std::bit_cast<std::uint32_t>(from.first), std::bit_cast<std::uint32_t>(from.second)});
  }

  /// `hidden(j)` is what a shift before the layer adds to element j, before the layer's own scale.
  template <class Hidden>
  core::AffineParameters shifts(Affine& affine, Hidden hidden) {
    for (std::size_t j = 0; j < affine.scale.size(); ++j) {
      affine.shift_magnitude[j] += hidden(j) != 0 ? hidden(j) * std::abs(affine.scale[j]) : 0;
    }
    return {static_cast<std::uint32_t>(affine.shift.size()), 0,
            append(to_floats(affine.shift, to_float)),
            append(to_floats(affine.shift_magnitude, float_above))};
  }

  std::uint32_t scale_shift(const Step& step, const Price& price) {
    Affine affine = step.affine;
    core::AffineParameters fields = shifts(affine, [&](std::size_t) { return price.hidden_shift; });
    fields.scale_at = append(to_floats(affine.scale, to_float));
    return record(fields);
  }

  std::uint32_t weights(const Step& step, const Affine& affine) {
    const auto& linear = step.as<graph::Linear>();
    const std::vector<float>& raw = *linear.weights;
    std::uint32_t& at = weights_at_[&raw];
    if (at != 0) {
      return at;
    }
    if (step.primitive == Primitive::LinearInt8) {
      return at = append(std::vector<std::int8_t>(raw.begin(), raw.end()));
    }
    at = append(raw);
    const std::size_t channels = linear.geometry.output_channels;
    for (std::size_t first = 0; affine.scales && first < raw.size(); first += channels) {
      for (std::size_t channel = 0; channel < channels; ++channel) {
        const float folded = to_float(raw[first + channel] * affine.scale[channel]);
        words_[at + first + channel] = std::bit_cast<std::uint32_t>(folded);
      }
    }
    return at;
  }

  std::uint32_t linear(const Step& step, const Price& price) {
    // The kernels like long runs of biases. A device pays for them in flash.
    const std::size_t run = layout_ == Layout::Host ? 256 : 64;
    const core::Geometry& geometry = step.as<graph::Linear>().geometry;
    const std::size_t channels = geometry.output_channels;
    Affine affine = step.affine;
    affine.repeat(channels, step.size());
    if (affine.shift.size() < run) {
      affine.repeat(run / affine.shift.size() * affine.shift.size(), step.size());
    }
    const std::uint32_t weights_at = weights(step, affine);
    const core::AffineParameters bias = shifts(affine, [&](std::size_t j) {
      return price.hidden_shift * price.weight_sums[j % channels];
    });
    return record(core::LinearParameters{geometry, weights_at, bias,
                                         price.hidden_shift > 0 ? 1U : 0U, price.joined_terms});
  }

  std::uint32_t product(const Step& step, const Price& price) {
    const core::ProductShape& shape = step.as<graph::Product>().shape;
    const auto* first = std::get_if<graph::Softmax>(&steps_[step.inputs[0]].node->operation);
    const bool averages = first != nullptr && !first->logarithm && first->width == shape.depth;
    return record(core::ProductParameters{
        shape,
        averages ? 1U : 0U,
        price.sum_limit,
        {float_above(price.hidden_shift), float_above(price.second_hidden_shift)}});
  }

  std::uint32_t softmax(const graph::Softmax& from) {
    using Kind = core::MaskEntry::Kind;
    std::vector<core::MaskEntry> mask;
    for (const graph::MaskEntry& entry : from.mask) {
      const Kind open = entry.replaces ? Kind::Replaces : Kind::Adds;
      // NaN, or a bonus that could overflow the sum that it joins, is +infinity: a fault.
      const float offset = entry.offset <= core::kHugeScore ? to_float(entry.offset) : INFINITY;
      mask.push_back({entry.offset == -INFINITY ? Kind::Blocks : open, offset});
    }
    return record(core::SoftmaxParameters{
        from.width, from.logarithm ? 1U : 0U, from.guards_empty_rows ? 1U : 0U,
        from.spelled_out ? 1U : 0U, static_cast<std::uint32_t>(mask.size()), append(mask)});
  }

  std::vector<std::uint32_t>& words_;
  const std::vector<Step>& steps_;
  Layout layout_;
  std::map<const void*, std::uint32_t> weights_at_;
};

/// Enough for most Plans, so that large weights are not moved as the words grow.
std::size_t expected_words(const std::vector<Step>& steps) {
  std::map<const void*, std::size_t> weights;
  std::size_t words = 0;
  for (const Step& step : steps) {
    words += 1024 + 3 * step.affine.shift.size();
    if (step.is_linear()) {
      const auto& linear = step.as<graph::Linear>();
      words += weights.emplace(linear.weights.get(), 0).second ? linear.weights->size() : 0;
      words += 2 * std::size_t{linear.geometry.output_channels};
    }
  }
  return words;
}

}  // namespace

CompiledPlan::CompiledPlan(const graph::Graph& graph, Layout layout) {
  const std::vector<Step> steps = fuse(graph, layout);
  const std::vector<Price> prices = price_chains(steps);
  core::Header header{};
  header.magic = core::kPlanMagic;
  header.version = core::kPlanVersion;
  header.layout = layout;
  header.layers = static_cast<std::uint32_t>(steps.size());
  header.chunk = 32;
  std::vector<core::Layer> layers(steps.size());
  words_.reserve(expected_words(steps));
  words_.resize((sizeof header + layers.size() * sizeof(core::Layer)) / kWordBytes);
  const auto write_records = [&] {
    std::memcpy(words_.data(), &header, sizeof header);
    std::memcpy(&words_[sizeof header / kWordBytes], layers.data(),
                layers.size() * sizeof(core::Layer));
  };

  Encoder encoder(words_, steps, layout);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    layers[i].primitive = steps[i].primitive;
    layers[i].size = steps[i].size();
    layers[i].input_count = static_cast<std::uint32_t>(steps[i].inputs.size());
    layers[i].inputs_at = encoder.append(steps[i].inputs);
    layers[i].parameters_at = encoder.parameters(steps[i], prices[i]);
    layers[i].rounding = prices[i].rounding;
    names_.push_back(steps[i].node->name);
    nodes_.push_back(steps[i].result);
  }
  mark_layers(steps, header.chunk, layers);
  write_records();

  std::vector<std::uint64_t> relaxations;
  relaxations.reserve(layers.size());
  for (const core::Layer& layer : layers) {
    relaxations.push_back(core::relaxation_size(view(), layer));
  }
  lay_out(steps, relaxations, header, layers);
  header.words = static_cast<std::uint32_t>(words_.size());
  write_records();
  header.checksum = core::plan_checksum(words_.data(), header.words);
  write_records();
}

}  // namespace onnxverify::plan
