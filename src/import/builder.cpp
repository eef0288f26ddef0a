#include "import/builder.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "import/capacity.h"
#include "support/deadline.h"

namespace onnxverify::import {
namespace {

/// Longer runs of Scale and Shift than this are not an input's normalization.
constexpr std::size_t kMaxInputSteps = 8;

bool is_identity(const Index& index, std::size_t size) {
  bool identity = index.size() == size;
  for (std::size_t j = 0; identity && j < size; ++j) {
    identity = index[j] == j;
  }
  return identity;
}

std::size_t hash_of(NodeId source, const Index& index) {
  std::size_t hash = source;
  for (const std::uint32_t element : index) {
    hash = hash * 1'000'003 + element;
  }
  return hash;
}

void reorder(graph::Coefficients& coefficients, const Index& index) {
  std::vector<double> values(index.size());
  for (std::size_t j = 0; j < index.size(); ++j) {
    values[j] = coefficients.values[index[j] % coefficients.values.size()];
  }
  keep_one_period(values);
  coefficients.values = std::move(values);
}

}  // namespace

Builder::Builder(std::size_t input_size) {
  origin_ = {std::numeric_limits<std::size_t>::max(), "input"};
  emit(graph::Input{}, {}, input_size);
}

void Builder::charge(std::size_t words) {
  Deadline::check();
  words_ += words;
  if (words_ > kMaxWorkWords) {
    throw LimitError(fmt::format(
        "node `{}`: folded constants, index maps and weights are past the limit of {} bytes",
        origin_.name, 4 * kMaxWorkWords));
  }
}

NodeId Builder::emit(graph::Operation operation, std::vector<NodeId> inputs, std::size_t size) {
  if (size_of({static_cast<std::int64_t>(size)}) == 0) {
    refuse("computing with an empty tensor is not supported");
  }
  if (node_count() == kMaxNodes) {
    throw LimitError(fmt::format("node `{}`: the model is past the limit of {} primitives",
                                 origin_.name, kMaxNodes));
  }
  charge(origin_.name.size() / 4);
  origins_.push_back(origin_.position);
  return graph_.add(std::move(operation), std::move(inputs), size, origin_.name);
}

NodeId Builder::emit_again(NodeId original, graph::Operation operation,
                           std::vector<NodeId> inputs) {
  const NodeId id = emit(std::move(operation), std::move(inputs), node(original).size);
  charge(node(original).name.size() / 4);
  graph_.nodes[id].name = node(original).name;
  origins_[id] = origins_[original];
  return id;
}

const core::Activation* Builder::activation(NodeId id, core::Function function) const {
  const auto* found = operation<core::Activation>(id);
  return found != nullptr && found->function == function ? found : nullptr;
}

/// The Scales and Shifts from the input up to `last`, or none if anything else is on the way.
std::vector<NodeId> Builder::steps_from_input(NodeId last) const {
  std::vector<NodeId> steps;
  for (NodeId id = last; id != 0; id = node(id).inputs[0]) {
    const bool affine =
        operation<graph::Scale>(id) != nullptr || operation<graph::Shift>(id) != nullptr;
    if (!affine || refusals_.contains(id) || steps.size() == kMaxInputSteps) {
      return {};
    }
    steps.insert(steps.begin(), id);
  }
  return steps;
}

NodeId Builder::emit_gather(NodeId source, Index index) {
  const std::size_t hash = hash_of(source, index);
  for (auto [known, end] = gathers_.equal_range(hash); known != end; ++known) {
    if (node(known->second).inputs[0] == source &&
        operation<graph::Gather>(known->second)->index == index) {
      return known->second;
    }
  }
  const std::size_t size = index.size();
  charge(size);
  const NodeId id = emit(graph::Gather{std::move(index)}, {source}, size);
  gathers_.emplace(hash, id);
  return id;
}

NodeId Builder::gather(NodeId source, Index index) {
  if (is_identity(index, node(source).size)) {
    return source;
  }
  const std::vector<NodeId> steps = steps_from_input(source);
  if (steps.empty() || index.size() != node(source).size ||
      std::ranges::find(index, kNoElement) != index.end()) {
    return emit_gather(source, std::move(index));
  }
  // Reorder the input before its normalization, which then lies next to the first layer and has
  // one coefficient a channel.
  NodeId last = emit_gather(0, index);
  const auto [known, is_new] = reordered_steps_.try_emplace({source, last});
  if (!is_new) {
    return known->second;
  }
  for (const NodeId step : steps) {
    graph::Operation moved = node(step).operation;
    auto* scale = std::get_if<graph::Scale>(&moved);
    charge(2 * index.size());
    reorder(scale != nullptr ? scale->factors : std::get<graph::Shift>(moved).terms, index);
    last = emit_again(step, std::move(moved), {last});
  }
  known->second = last;
  return last;
}

NodeId Builder::emit_constant(const Value& value) {
  const std::size_t size = value.size();
  const std::uint32_t roundings = value.numbers->roundings;
  charge(2 * size);
  graph::Constant constant;
  bool finite = true;
  for (std::size_t j = 0; j < size; ++j) {
    const double real = value.real(j);
    if (!is_float(value.type) && std::abs(real) > 0x1p24) {
      refuse("the integer {} is too large to compute with in float32", value.integer(j));
    }
    finite = finite && std::isfinite(real);
    constant.values.push_back(static_cast<float>(real));
    if (roundings > 0 && real != 0) {
      // One rounding for the stored value, one to spare; and never a subnormal radius.
      constant.radius.resize(size);
      constant.radius[j] =
          static_cast<float>(std::max(std::abs(real) * (roundings + 2) * 0x1p-24, 0x1p-126));
    }
  }
  const NodeId id = emit(std::move(constant), {}, size);
  if (!finite) {
    refuse_if_used(id, kNotFinite);
  }
  return id;
}

NodeId Builder::materialize(const Value& value) {
  if (value.is_constant()) {
    return emit_constant(value);
  }
  if (!value.map) {
    return value.node;
  }
  charge(value.size());
  return gather(value.node, value.map->index);
}

Weights& Builder::shared_weights(const Value& constant, Integers arrangement) {
  return weights_[{constant.numbers, constant.map, std::move(arrangement)}];
}

Builder::Result Builder::finish(NodeId output, bool keep_unused) {
  std::vector<bool> used(node_count());
  used[0] = true;
  used[output] = true;
  for (NodeId id = output; id > 0; --id) {
    for (const NodeId input : node(id).inputs) {
      used[input] = used[input] || used[id];
    }
  }
  Result result;
  std::vector<NodeId> renumbered(node_count());
  for (NodeId id = 0; id < used.size(); ++id) {
    if (!used[id] && !keep_unused) {
      continue;
    }
    renumbered[id] = static_cast<NodeId>(result.graph.nodes.size());
    for (NodeId& input : result.graph.nodes.emplace_back(std::move(graph_.nodes[id])).inputs) {
      input = renumbered[input];
    }
    result.origins.push_back(origins_[id]);
    if (const auto refusal = refusals_.find(id); refusal != refusals_.end() && used[id]) {
      result.refusals.emplace_back(origins_[id], refusal->second);
    }
  }
  result.graph.output = renumbered[output];
  return result;
}

}  // namespace onnxverify::import
