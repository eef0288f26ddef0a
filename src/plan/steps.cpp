#include "plan/steps.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

namespace onnxverify::plan {
namespace {

using core::Primitive;

/// In the order of graph::Operation.
constexpr std::array<Primitive, std::variant_size_v<graph::Operation>> kPrimitives = {
    Primitive::Input,      Primitive::Constant, Primitive::Linear,   Primitive::ScaleShift,
    Primitive::ScaleShift, Primitive::Add,      Primitive::Concat,   Primitive::Sum,
    Primitive::Sum,        Primitive::Max,      Primitive::ArgMax,   Primitive::Activation,
    Primitive::Product,    Primitive::Softmax,  Primitive::Normalize};

bool fits_int8(const std::vector<float>& weights) {
  return std::ranges::all_of(weights, [](float weight) {
    return weight >= -128 && weight <= 127 && weight == std::trunc(weight);
  });
}

/// How often each node is read by nodes that the output needs; the output counts as read.
std::vector<std::uint32_t> count_reads(const graph::Graph& graph) {
  std::vector<std::uint32_t> reads(graph.nodes.size());
  reads[graph.output] = 1;
  for (std::size_t id = graph.output; id > 0; --id) {
    for (const graph::NodeId input : graph.nodes[id].inputs) {
      reads[input] += reads[id] > 0 ? 1 : 0;
    }
  }
  return reads;
}

class Fuser {
 public:
  Fuser(const graph::Graph& graph, core::Layout layout)
      : graph_(graph), layout_(layout), reads_(count_reads(graph)), step_of_(graph.nodes.size()) {
    for (graph::NodeId id = 0; id < graph.nodes.size(); ++id) {
      const graph::Node& node = graph.nodes[id];
      if (reads_[id] > 0 && std::holds_alternative<graph::Max>(node.operation)) {
        pooled_.insert(node.inputs[0]);
      }
      if (const auto* linear = std::get_if<graph::Linear>(&node.operation)) {
        ++sharers_[linear->weights.get()];
      }
    }
  }

  std::vector<Step> run() {
    for (graph::NodeId id = 0; id <= graph_.output; ++id) {
      if (id == 0 || reads_[id] > 0) {
        take(id);
      }
    }
    return std::move(steps_);
  }

 private:
  void take(graph::NodeId id) {
    const graph::Node& node = graph_.nodes[id];
    if (is_left_to_max(id)) {
      step_of_[id] = step_of_[node.inputs[0]];
      return;
    }
    step_of_[id] = joins_its_input(node) ? step_of_[node.inputs[0]] : begin_step(node);
    Step& step = steps_[step_of_[id]];
    step.result = id;
    if (const auto* scale = std::get_if<graph::Scale>(&node.operation)) {
      step.affine.multiply(scale->factors, node.size);
      step.affine.exact = step.affine.exact && !step.is_linear();
    } else if (const auto* shift = std::get_if<graph::Shift>(&node.operation)) {
      step.affine.add(shift->terms, node.size);
    }
  }

  std::uint32_t begin_step(const graph::Node& node) {
    const auto index = static_cast<std::uint32_t>(steps_.size());
    Step step;
    step.node = &node;
    step.primitive = kPrimitives[node.operation.index()];
    if (step.is_linear() && layout_ != core::Layout::Host &&
        fits_int8(*step.as<graph::Linear>().weights)) {
      step.primitive = Primitive::LinearInt8;
    }
    step.rectifies = step.primitive == Primitive::Max && is_left_to_max(node.inputs[0]);
    for (const graph::NodeId input : node.inputs) {
      step.inputs.push_back(step_of_[input]);
      steps_[step_of_[input]].readers.push_back(index);
    }
    steps_.push_back(std::move(step));
    return index;
  }

  /// For intervals alone, a ReLU between a Linear layer and a Max needs no layer of its own. No end
  /// of a Linear layer's bounds is subnormal, so the Max has nothing to flush.
  [[nodiscard]] bool is_left_to_max(graph::NodeId id) const {
    const graph::Node& node = graph_.nodes[id];
    const auto* activation = std::get_if<core::Activation>(&node.operation);
    return layout_ == core::Layout::IntervalsOnly && activation != nullptr &&
           activation->function == core::Function::Relu && reads_[id] == 1 &&
           pooled_.contains(id) && steps_[step_of_[node.inputs[0]]].is_linear();
  }

  [[nodiscard]] bool joins_its_input(const graph::Node& node) const {
    if (kPrimitives[node.operation.index()] != Primitive::ScaleShift ||
        reads_[node.inputs[0]] > 1) {
      return false;
    }
    const Step& before = steps_[step_of_[node.inputs[0]]];
    const auto* scale = std::get_if<graph::Scale>(&node.operation);
    if (scale == nullptr || before.primitive != Primitive::Linear) {
      return before.primitive == Primitive::ScaleShift || (scale == nullptr && before.is_linear());
    }
    // A scale goes into the weights if it is one for each channel and they are this layer's own.
    // Weights that a device keeps as int8 take none on the host either, so that both round alike.
    const auto& linear = before.as<graph::Linear>();
    return linear.geometry.output_channels % scale->factors.values.size() == 0 &&
           sharers_.at(linear.weights.get()) == 1 && !fits_int8(*linear.weights);
  }

  const graph::Graph& graph_;
  core::Layout layout_;
  std::vector<std::uint32_t> reads_;
  std::vector<std::uint32_t> step_of_;
  std::map<const void*, std::uint32_t> sharers_;
  /// The nodes that a Max reads.
  std::set<graph::NodeId> pooled_;
  std::vector<Step> steps_;
};

}  // namespace

double largest_magnitude(const std::vector<double>& values) {
  double largest = 0;
  for (const double value : values) {
    largest = std::isnan(value) ? INFINITY : std::max(largest, std::abs(value));
  }
  return largest;
}

void Affine::repeat(std::size_t period, std::uint32_t size) {
  const std::size_t before = scale.size();
  const std::size_t after = std::min<std::size_t>(std::lcm(before, period), size);
  for (std::vector<double>* values : {&scale, &shift, &shift_magnitude}) {
    values->resize(after);
    for (std::size_t j = before; j < after; ++j) {
      (*values)[j] = (*values)[j - before];
    }
  }
}

void Affine::multiply(const graph::Coefficients& factors, std::uint32_t size) {
  repeat(factors.values.size(), size);
  for (std::size_t j = 0; j < scale.size(); ++j) {
    const double factor = factors.values[j % factors.values.size()];
    scale[j] *= factor;
    if (shift_magnitude[j] != 0) {
      shift[j] *= factor;
      shift_magnitude[j] *= std::abs(factor);
    }
  }
  exact = exact && !scales && !shifts && factors.roundings == 0;
  roundings += factors.roundings + 1;
  gain *= std::max(1.0, largest_magnitude(factors.values));
  scales = true;
}

void Affine::add(const graph::Coefficients& terms, std::uint32_t size) {
  repeat(terms.values.size(), size);
  for (std::size_t j = 0; j < shift.size(); ++j) {
    const double term = terms.values[j % terms.values.size()];
    shift[j] += term;
    shift_magnitude[j] += std::abs(term);
  }
  exact = exact && !shifts && terms.roundings == 0;
  roundings += terms.roundings + 1;
  raw_shift += largest_magnitude(terms.values);
  shifts = true;
}

std::vector<Step> fuse(const graph::Graph& graph, core::Layout layout) {
  return Fuser(graph, layout).run();
}

std::pair<const std::vector<std::uint32_t>*, std::uint32_t> index_map(const Step& step) {
  if (const auto* gather = std::get_if<graph::Gather>(&step.node->operation)) {
    return {&gather->index, 1};
  }
  if (const auto* sum = std::get_if<graph::Sum>(&step.node->operation)) {
    return {&sum->index, sum->width};
  }
  return {&step.as<graph::Max>().index, step.as<graph::Max>().width};
}

}  // namespace onnxverify::plan
