#include "sdp/second_order.h"

#include <algorithm>
#include <numeric>

#include "core/primitives/normalize.h"

namespace onnxverify::sdp {
namespace {

using core::Layer;
using core::Primitive;

/// With these limits a pass takes some seconds and a few hundred megabytes.
constexpr double kMostWork = 3e11;
constexpr std::size_t kMostInputs = 1024;
constexpr std::size_t kMostSymbols = 3072;
constexpr std::size_t kMostRefined = kMostTerms / 2;
constexpr std::size_t kWidestLayer = 2048;
/// A layer of scores or statistics, which is cheap to bound well.
constexpr std::size_t kSmallLayer = 64;

template <class Wanted>
std::vector<std::uint32_t> neurons_of(const Layer& layer, Wanted wanted) {
  std::vector<std::uint32_t> neurons(layer.size);
  std::iota(neurons.begin(), neurons.end(), 0U);
  std::erase_if(neurons, std::not_fn(wanted));
  return neurons;
}

bool every(std::uint32_t /*neuron*/) {
  return true;
}

}  // namespace

bool is_small_enough(const proof::Crown<double>& crown) {
  const core::Forward<double>& forward = crown.forward();
  const core::Plan plan = forward.plan();
  std::size_t inputs = 0;
  for (std::uint32_t j = 0; j < plan.layer(0).size; ++j) {
    inputs += varies(forward.bounds(plan.layer(0))[j]) ? 1 : 0;
  }
  std::size_t refined = 0;
  std::size_t widest = plan.output().size;
  for (std::uint32_t index = 0; index < plan.layer_count(); ++index) {
    const Layer& layer = plan.layer(index);
    if (layer.has(Layer::kRefined) || layer.primitive == Primitive::Normalize) {
      refined += layer.size;
      widest = std::max<std::size_t>(widest, layer.size);
    }
  }
  return inputs <= kMostInputs && refined <= kMostRefined && widest <= kWidestLayer;
}

template <class T>
bool lost_track_of_a_gain(const proof::Crown<T>& crown, double factor) {
  const core::Plan plan = crown.forward().plan();
  for (std::uint32_t index = 0; index < plan.layer_count() && index <= crown.fault_layer();
       ++index) {
    const Layer& layer = plan.layer(index);
    if (layer.primitive != Primitive::Normalize) {
      continue;
    }
    if (index == crown.fault_layer()) {
      return crown.fault() == core::Fault::Undefined;
    }
    const std::uint32_t width = plan.parameters<core::NormalizeParameters>(layer).width;
    for (std::uint32_t first = 0; first < layer.size; first += width) {
      const core::Interval<T> gain = core::NormalizedGroup<T>(crown.forward(), layer, first).gain();
      if (gain.upper > factor * gain.lower) {
        return true;
      }
    }
  }
  return false;
}
template bool lost_track_of_a_gain(const proof::Crown<float>&, double);
template bool lost_track_of_a_gain(const proof::Crown<double>&, double);

SecondOrder::SecondOrder(proof::Crown<double>& crown)
    : crown_(crown), bounds_(crown.context(), symbols_) {}

bool SecondOrder::propagate() {
  if (!is_small_enough(crown_)) {
    return false;
  }
  const bool has_bounds = crown_.propagate([this](std::uint32_t index) { refine(index); },
                                           proof::Statistics::FromBackwardPasses,
                                           [this](std::uint32_t index) { describe(index); });
  if (has_bounds) {
    adopt_up_to(crown_.forward().plan().output_index());
  }
  return has_bounds;
}

/// A step may take half of the work that is left. Without it, the layer keeps what CROWN gave it.
bool SecondOrder::affords(double work, std::size_t symbols) {
  if (2 * work > kMostWork - work_ || symbols_.count + symbols > kMostSymbols) {
    return false;
  }
  work_ += work;
  return !crown_.context().must_stop();
}

Forms SecondOrder::expand(std::uint32_t index, std::span<const std::uint32_t> neurons) {
  std::vector<Row> rows;
  for (const std::uint32_t neuron : neurons) {
    rows.push_back({{{index, neuron, 1, 0}}});
  }
  return expansion_->expand(rows);
}

void SecondOrder::adopt_up_to(std::uint32_t index) {
  if (!expansion_) {
    expansion_.emplace(crown_.context(), crown_.forward(), symbols_);
  }
  for (; adopted_ <= index; ++adopted_) {
    expansion_->adopt(adopted_);
    if (layer(adopted_).primitive == Primitive::Activation) {
      add_activations(adopted_);
    } else if (described_ && described_->normalization.layer == adopted_) {
      add_normalization(adopted_);
    }
  }
}

void SecondOrder::add_activations(std::uint32_t index) {
  const core::Forward<double>& forward = crown_.forward();
  const auto& activation = forward.plan().parameters<core::Activation>(layer(index));
  std::vector<DescribedNeuron> neurons;
  for (std::uint32_t j = 0; j < layer(index).size; ++j) {
    const Interval x = forward.input_bounds(layer(index))[j];
    if (const auto made = describe_neuron(activation, x, forward.semantics(), j)) {
      neurons.push_back(*made);
    }
  }
  const auto has_hinge = [](const DescribedNeuron& each) { return each.hinge.has_value(); };
  const std::size_t hinges =
      std::stable_partition(neurons.begin(), neurons.end(), has_hinge) - neurons.begin();
  if (neurons.empty() || !affords(double(hinges) * bounds_.work_of_a_bend(), neurons.size())) {
    return;
  }
  if (hinges != 0) {
    add_hinges(index, std::span(neurons).first(hinges));
  }
  symbols_.activations.push_back({index, symbols_.count, {}});
  std::ranges::transform(neurons, std::back_inserter(symbols_.activations.back().each),
                         &DescribedNeuron::symbol);
  symbols_.count += neurons.size();
  expansion_->use_activations();
}

void SecondOrder::add_hinges(std::uint32_t index, std::span<const DescribedNeuron> neurons) {
  Hinges hinges = {symbols_.count, {}, {}};
  std::vector<std::uint32_t> places;
  for (const DescribedNeuron& neuron : neurons) {
    places.push_back(neuron.symbol.neuron);
    hinges.each.push_back(neuron.hinge.value_or(Hinge()));
  }
  hinges.inputs = expand(crown_.forward().plan().input_index(layer(index)), places);
  for (std::size_t k = 0; k < places.size(); ++k) {
    hinges.inputs.center[k] -= hinges.each[k].kink;
    symbols_.pad(hinges.inputs, k);
  }
  const std::vector<double> bends = bounds_.bends(hinges.inputs);
  for (std::size_t k = 0; k < places.size(); ++k) {
    hinges.each[k].bend = bends[k];
  }
  symbols_.hinges.push_back(std::move(hinges));
}

void SecondOrder::describe(std::uint32_t normalize) {
  adopt_up_to(normalize - 1);
  const core::Plan plan = crown_.forward().plan();
  const auto& parameters = plan.parameters<core::NormalizeParameters>(layer(normalize));
  const std::uint32_t groups = layer(normalize).size / parameters.width;
  if (!affords(groups * bounds_.work_of_a_group(parameters.width), 2 * std::size_t{groups})) {
    return;
  }
  const std::uint32_t input = plan.input_index(layer(normalize));
  described_ =
      describe_normalization(bounds_, parameters, expand(input, neurons_of(layer(input), every)));
  if (!described_) {
    return;
  }
  described_->normalization.layer = normalize;
  for (std::uint32_t group = 0; group < described_->means.size(); ++group) {
    auto& known = core::statistics_of(crown_.forward(), layer(normalize), group * parameters.width);
    known.plain = intersect(described_->means[group] * double(parameters.width), known.plain);
    known.variance = described_->normalization.groups[group].variance;
  }
}

void SecondOrder::add_normalization(std::uint32_t index) {
  const std::uint32_t width = described_->normalization.width;
  const core::BoundArrays<double> y = crown_.forward().bounds(layer(index));
  for (std::uint32_t first = 0; first < layer(index).size; first += width) {
    const core::NormalizedGroup<double> group(crown_.forward(), layer(index), first);
    for (std::uint32_t j = first; j < first + width; ++j) {
      const Interval real = described_->outputs[j];
      y.set(j, intersect(real.widened(group.execution_error(real.magnitude())), y[j]));
    }
  }
  symbols_.count = described_->normalization.gains.columns();
  std::ranges::copy(described_->product_magnitudes,
                    std::back_inserter(symbols_.product_magnitudes));
  symbols_.normalizations.push_back(std::move(described_->normalization));
  described_.reset();
  expansion_->use_normalization();
}

void SecondOrder::refine(std::uint32_t index) {
  const Layer& refined = layer(index);
  if (refined.primitive == Primitive::Softmax) {
    return;
  }
  crown_.refine(index);
  // Adopting a Normalize tightens it. That cannot wait for a second one that reads it, whose
  // Statistics refer to the middle of these bounds.
  adopt_up_to(index);
  if ((refined.activation == 0 && refined.size > kSmallLayer) || !affords(0)) {
    return;
  }
  const core::Forward<double>& forward = crown_.forward();
  const std::vector<std::uint32_t> neurons =
      neurons_of(refined, [&](std::uint32_t j) { return core::is_unstable(forward, refined, j); });
  if (!affords(double(neurons.size()) * bounds_.work_of_a_bend())) {
    return;
  }
  const Forms forms = expand(index, neurons);
  const std::vector<double> bends = bounds_.bends(forms);
  const core::BoundArrays<double> x = forward.bounds(refined);
  for (std::size_t k = 0; k < neurons.size(); ++k) {
    x.set(neurons[k], intersect(box_range(forms, k, bends[k]), x[neurons[k]]));
  }
  // A smooth function is unstable everywhere, and gains less from each bound.
  refine_ends(index, forms, neurons, [&](std::uint32_t j) {
    return refined.size <= kSmallLayer ||
           kink_of(forward.plan().parameters<core::Activation>(layer(refined.activation)), x[j]);
  });
}

/// The end nearer to 0 goes first, which spares the other end of each ReLU that it settles.
void SecondOrder::refine_ends(std::uint32_t index, const Forms& forms,
                              std::span<const std::uint32_t> neurons,
                              const std::function<bool(std::uint32_t)>& is_wanted) {
  const core::BoundArrays<double> x = crown_.forward().bounds(layer(index));
  for (const double side : {1, -1}) {
    std::vector<Choice> ends;
    for (std::size_t k = 0; k < neurons.size(); ++k) {
      if (core::is_unstable(crown_.forward(), layer(index), neurons[k]) && is_wanted(neurons[k])) {
        ends.push_back({k, forms.center[k] < 0 ? side : -side});
      }
    }
    if (!affords(double(ends.size()) * bounds_.work_of_a_bound())) {
      return;
    }
    const std::vector<double> found = bounds_.upper(forms, ends);
    for (std::size_t i = 0; i < ends.size(); ++i) {
      core::tighten_end(x, {neurons[ends[i].row], ends[i].sign > 0 ? 1U : 0U}, -found[i]);
    }
  }
}

void SecondOrder::refine_outputs() {
  crown_.refine_outputs();
  const std::uint32_t index = crown_.forward().plan().output_index();
  if (affords(0)) {
    const std::vector<std::uint32_t> neurons = neurons_of(layer(index), every);
    refine_ends(index, expand(index, neurons), neurons, every);
  }
}

std::vector<double> SecondOrder::bound_rows(std::span<const Row> rows) {
  std::vector<double> found = crown_.bound_rows(rows);
  // A few at a time, since a property may have very many.
  for (std::size_t first = 0; first < rows.size(); first += kSmallLayer) {
    const std::size_t count = std::min(kSmallLayer, rows.size() - first);
    if (!affords(double(count) * bounds_.work_of_a_bound())) {
      break;
    }
    const Forms forms = expansion_->expand(rows.subspan(first, count));
    std::vector<Choice> ends;
    for (std::size_t k = 0; k < forms.size(); ++k) {
      ends.push_back({k, -1});
    }
    const std::vector<double> negated = bounds_.upper(forms, ends);
    for (std::size_t k = 0; k < forms.size(); ++k) {
      found[first + k] = std::max(found[first + k], -negated[k]);
    }
  }
  return found;
}

}  // namespace onnxverify::sdp
