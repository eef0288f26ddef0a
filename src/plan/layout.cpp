#include "plan/layout.h"

#include <algorithm>
#include <map>

#include "core/bits.h"
#include "core/primitives/window.h"
#include "onnxverify/error.h"

namespace onnxverify::plan {
namespace {

using core::Layer;
using core::Primitive;

/// First-fit allocation of offsets.
class Arena {
 public:
  explicit Arena(std::uint64_t alignment) : alignment_(alignment) {}

  std::uint32_t take(std::uint64_t wanted) {
    const std::uint64_t size = aligned(wanted);
    auto gap = std::ranges::find_if(gaps_, [&](const auto& free) {
      return free.second >= size || free.first + free.second == end_;
    });
    std::uint64_t offset = end_;
    if (gap != gaps_.end()) {
      const auto [first, length] = *gap;
      offset = first;
      gaps_.erase(gap);
      if (length > size) {
        gaps_[first + size] = length - size;
      }
    }
    end_ = std::max(end_, offset + size);
    if (end_ > kLimit) {
      throw Error("the model is too large: its bounds need more than 2^31 numbers");
    }
    return static_cast<std::uint32_t>(offset);
  }

  void give_back(std::uint64_t offset, std::uint64_t size) {
    auto gap = gaps_.emplace(offset, aligned(size)).first;
    if (gap != gaps_.begin() && std::prev(gap)->first + std::prev(gap)->second == offset) {
      --gap;
    }
    for (auto next = std::next(gap);
         next != gaps_.end() && gap->first + gap->second == next->first;) {
      gap->second += next->second;
      next = gaps_.erase(next);
    }
  }

  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(end_); }

 private:
  static constexpr std::uint64_t kLimit = std::uint64_t{1} << 31U;
  [[nodiscard]] std::uint64_t aligned(std::uint64_t size) const {
    return (size + alignment_ - 1) / alignment_ * alignment_;
  }

  std::uint64_t alignment_;
  std::uint64_t end_ = 0;
  std::map<std::uint64_t, std::uint64_t> gaps_;
};

bool is_relaxed(Primitive primitive) {
  return primitive == Primitive::Max || primitive == Primitive::ArgMax ||
         primitive == Primitive::Activation || primitive == Primitive::Product ||
         primitive == Primitive::Softmax || primitive == Primitive::Normalize;
}

bool selects(const Step& step) {
  return step.primitive == Primitive::Max || (step.is_movement() && step.inputs.size() == 1) ||
         (step.primitive == Primitive::Activation &&
          step.as<core::Activation>().function == core::Function::Relu);
}

/// The most places in an index map that name one element.
std::uint32_t most_repeats(const Step& step, std::uint32_t input_size) {
  std::vector<std::uint32_t> counts(input_size);
  std::uint32_t most = 1;
  for (const std::uint32_t element : *index_map(step).first) {
    most = element == graph::kNoElement ? most : std::max(most, ++counts[element]);
  }
  return most;
}

/// The most additions that substituting `step` makes to one coefficient of its input at `place`.
std::uint32_t additions(const Step& step, std::size_t place, std::uint32_t input_size,
                        std::uint32_t chunk) {
  if (step.is_linear()) {
    const core::Geometry& geometry = step.as<graph::Linear>().geometry;
    return (core::readers_of(geometry) + chunk - 1) / chunk;
  }
  if (step.primitive == Primitive::Product) {
    const core::ProductShape& shape = step.as<graph::Product>().shape;
    return ((place == 0 ? shape.columns : shape.rows) + chunk - 1) / chunk;
  }
  return step.primitive == Primitive::Sum || step.primitive == Primitive::Max
             ? most_repeats(step, input_size)
             : 1;
}

/// How well a tensor's interval describes it.
enum class Fit : std::uint8_t {
  Loose,        ///< CROWN may be tighter.
  Tight,        ///< Each neuron's bounds are as good as CROWN's.
  Independent,  ///< And the neurons vary independently of each other.
};

Fit fit_of(const Step& step, const std::vector<Fit>& fits, bool repeats) {
  Fit inputs = Fit::Independent;
  for (const std::uint32_t input : step.inputs) {
    inputs = std::min(inputs, fits[input]);
  }
  if (step.inputs.empty() || step.primitive == Primitive::ScaleShift) {
    return inputs;
  }
  if (step.is_movement()) {
    return repeats || step.inputs.size() > 1 ? std::min(inputs, Fit::Tight) : inputs;
  }
  if (step.is_linear() || step.primitive == Primitive::Sum) {
    return inputs == Fit::Independent ? Fit::Tight : Fit::Loose;
  }
  const bool monotone = step.primitive == Primitive::Activation ||
                        step.primitive == Primitive::Max || step.primitive == Primitive::ArgMax;
  return monotone ? Fit::Tight : Fit::Loose;
}

/// The steps that a Product reads, as they are or moved or scaled. Its planes depend on their
/// bounds even where an activation before them is a straight line.
std::vector<bool> find_factors(const std::vector<Step>& steps) {
  std::vector<bool> factors(steps.size());
  for (std::size_t i = steps.size(); i-- > 0;) {
    const Step& step = steps[i];
    const bool hands_on = step.is_movement() || step.primitive == Primitive::ScaleShift;
    for (const std::uint32_t input : step.inputs) {
      factors[input] =
          factors[input] || step.primitive == Primitive::Product || (hands_on && factors[i]);
    }
  }
  return factors;
}

/// Whether the layer's bounds are read after its readers have been stepped.
bool keeps_bounds(const std::vector<Step>& steps, std::size_t i, const Layer& layer,
                  core::Layout layout) {
  const auto read_by = [&](auto test) {
    return std::ranges::any_of(steps[i].readers,
                               [&](std::uint32_t reader) { return test(steps[reader]); });
  };
  if (layout == core::Layout::Host || i == 0 || i + 1 == steps.size() ||
      read_by([](const Step& reader) { return reader.primitive == Primitive::Softmax; })) {
    return true;
  }
  return layout == core::Layout::Compact &&
         (layer.has(Layer::kBox) || layer.primitive == Primitive::Constant ||
          layer.primitive == Primitive::ArgMax || read_by([&](const Step& reader) {
            const bool scatters = !reader.is_linear() && reader.primitive != Primitive::Product;
            return reader.primitive == Primitive::Activation || (scatters && layer.merges > 1);
          }));
}

/// What is kept goes first, so that the buffers that come and go leave no gaps in it.
std::uint32_t lay_out_values(const std::vector<Step>& steps,
                             std::span<const std::uint64_t> relaxations, core::Layout layout,
                             std::span<Layer> layers) {
  Arena arena(layout == core::Layout::Host ? 16 : 1);
  std::vector<bool> kept(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    kept[i] = keeps_bounds(steps, i, layers[i], layout);
    layers[i].bounds = kept[i] ? arena.take(2 * std::uint64_t{layers[i].size}) : 0;
    layers[i].relaxation = arena.take(relaxations[i]);
  }
  std::vector<std::size_t> reads(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (!kept[i]) {
      layers[i].bounds = arena.take(2 * std::uint64_t{layers[i].size});
    }
    for (const std::uint32_t input : steps[i].inputs) {
      if (++reads[input] == steps[input].readers.size() && !kept[input]) {
        arena.give_back(layers[input].bounds, 2 * std::uint64_t{layers[input].size});
      }
    }
  }
  return arena.size();
}

bool works_in_place(Primitive primitive) {
  return primitive == Primitive::ScaleShift || primitive == Primitive::Activation ||
         primitive == Primitive::Add || primitive == Primitive::Softmax ||
         primitive == Primitive::Normalize;
}

/// A tile lives from the substitution of its layer's last reader to that of the layer itself.
std::uint32_t lay_out_tiles(const std::vector<Step>& steps, std::span<Layer> layers) {
  Arena arena(1);
  std::vector<bool> placed(steps.size());
  const auto place = [&](std::size_t i) {
    if (!placed[i]) {
      layers[i].tile = arena.take(layers[i].size);
      placed[i] = true;
    }
  };
  for (std::size_t i = steps.size(); i-- > 0;) {
    place(i);
    const Step& step = steps[i];
    const bool hands_on =
        works_in_place(step.primitive) && steps[step.inputs[0]].readers.size() == 1;
    if (hands_on) {
      layers[step.inputs[0]].tile = layers[i].tile;
      placed[step.inputs[0]] = true;
    }
    std::ranges::for_each(step.inputs, place);
    if (!hands_on) {
      arena.give_back(layers[i].tile, layers[i].size);
    }
  }
  return arena.size();
}

}  // namespace

void mark_layers(const std::vector<Step>& steps, std::uint32_t chunk, std::span<Layer> layers) {
  std::vector<Fit> fits(steps.size());
  const std::vector<bool> factors = find_factors(steps);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    std::uint32_t most = 0;
    for (std::size_t place = 0; place < step.inputs.size(); ++place) {
      const std::uint32_t added = additions(step, place, steps[step.inputs[place]].size(), chunk);
      layers[step.inputs[place]].merges += added;
      most = std::max(most, added);
    }
    fits[i] = fit_of(step, fits, most > 1);
    const bool from_box =
        i == 0 || (step.inputs.size() == 1 && layers[step.inputs[0]].has(Layer::kBox) &&
                   steps[step.inputs[0]].readers.size() == 1);
    if (fits[i] == Fit::Independent && from_box) {
      layers[i].flags |= Layer::kBox;
    }
    if (selects(step)) {
      layers[i].flags |= Layer::kSelects;
    }

    std::vector<std::uint32_t> relaxed = step.readers;
    std::erase_if(relaxed,
                  [&](std::uint32_t reader) { return !is_relaxed(steps[reader].primitive); });
    if (relaxed.size() == 1 && steps[relaxed[0]].primitive == Primitive::Activation &&
        !factors[relaxed[0]]) {
      layers[i].activation = relaxed[0];
    }
    // A sum that several layers read, as in a residual stream, would otherwise pass interval upon
    // interval down the network, and the rounding allowances grow with those.
    const bool is_stream = step.primitive == Primitive::Add && step.readers.size() > 1;
    if ((!relaxed.empty() || is_stream) && fits[i] == Fit::Loose) {
      layers[i].flags |= Layer::kRefined;
      fits[i] = layers[i].activation == 0 ? Fit::Tight : Fit::Loose;
    }
  }
}

void lay_out(const std::vector<Step>& steps, std::span<const std::uint64_t> relaxations,
             core::Header& header, std::span<Layer> layers) {
  header.values = lay_out_values(steps, relaxations, header.layout, layers);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    layers[i].bits = header.bit_words;
    header.bit_words += core::words_for(layers[i].size);
    if (steps[i].is_linear()) {
      header.columns =
          std::max(header.columns, steps[i].as<graph::Linear>().geometry.group_inputs());
    } else if (steps[i].primitive == Primitive::Product) {
      header.columns = std::max(header.columns, steps[i].as<graph::Product>().shape.depth);
    }
  }
  header.tile_neurons = lay_out_tiles(steps, layers);
}

}  // namespace onnxverify::plan
