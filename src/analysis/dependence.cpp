#include "analysis/dependence.h"

#include <algorithm>
#include <cmath>

#include "core/primitives/product.h"
#include "core/primitives/window.h"

namespace onnxverify::analysis {
namespace {

using graph::NodeId;

template <class... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <class... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

bool is_zero(const graph::Coefficients& constants, std::uint32_t j) {
  return constants.roundings == 0 && constants.values[j % constants.values.size()] == 0;
}

graph::MaskEntry mask_of(const graph::Softmax& softmax, std::uint32_t j) {
  return softmax.mask.empty() ? graph::MaskEntry{} : softmax.mask[j % softmax.mask.size()];
}

/// Whether element j is exactly 0 once all its sources are.
bool keeps_zero(const graph::Operation& operation, std::uint32_t j) {
  return std::visit(
      Overloaded{
          [&](const graph::Constant& constant) {
            return constant.values[j] == 0 && (constant.radius.empty() || constant.radius[j] == 0);
          },
          [&](const graph::Shift& shift) { return is_zero(shift.terms, j); },
          [](const graph::ArgMax&) { return false; }, [](const core::Activation&) { return false; },
          [](const graph::Softmax&) { return false; },
          [](const graph::Normalize&) { return false; }, [](const auto&) { return true; }},
      operation);
}

/// Calls `visit` with each input element that has a weight other than 0 in output j.
template <class Visit>
void for_each_weighted(const graph::Linear& linear, std::uint32_t j, Visit visit) {
  const core::Geometry& geometry = linear.geometry;
  const std::uint32_t channel = j % geometry.output_channels;
  const std::uint32_t place = j / geometry.output_channels;
  const std::uint32_t row = place / geometry.x.output;
  const std::uint32_t inputs = geometry.group_inputs();
  const std::uint32_t first = channel / geometry.group_outputs() * inputs;
  core::for_each_source(
      geometry, {row / geometry.y.output, row % geometry.y.output, place % geometry.x.output},
      [&](std::uint32_t source, std::uint32_t tap) {
        for (std::uint32_t i = 0; i < inputs; ++i) {
          const std::size_t at = (std::size_t{tap} * inputs + i) * geometry.output_channels;
          if ((*linear.weights)[at + channel] != 0) {
            visit(source * geometry.input_channels + first + i);
          }
        }
      });
}

/// The length of the runs of outputs that all have the same sources.
std::uint32_t shared_run(const graph::Operation& operation) {
  if (const auto* normalize = std::get_if<graph::Normalize>(&operation)) {
    return normalize->width;
  }
  const auto* softmax = std::get_if<graph::Softmax>(&operation);
  return softmax != nullptr ? softmax->width : 1;
}

}  // namespace

std::vector<Position> positions_along(std::span<const graph::Port> ports, std::size_t axis) {
  std::vector<Position> positions;
  for (const graph::Port& port : ports) {
    std::int64_t stride = 1;
    for (std::size_t later = axis + 1; later < port.shape.size(); ++later) {
      stride *= port.shape[later];
    }
    for (std::uint32_t i = 0; i < port.size; ++i) {
      positions.push_back(axis < port.shape.size()
                              ? static_cast<Position>(i / stride % port.shape[axis])
                              : kNoPosition);
    }
  }
  return positions;
}

bool Dependence::is_cut(NodeId id, std::uint32_t j) const {
  const auto cut = cuts_.find(id);
  return mask_of(std::get<graph::Softmax>(graph_.nodes[id].operation), j).offset == -INFINITY ||
         (cut != cuts_.end() && cut->second[j]);
}

/// Calls `visit(node, element)` for all that element j is made of. For a Softmax, that is what its
/// row's denominator is made of.
template <class Visit>
void Dependence::for_each_source(NodeId id, std::uint32_t j, Visit visit) const {
  const graph::Node& node = graph_.nodes[id];
  const auto read = [&](std::uint32_t i) {
    if (i != graph::kNoElement) {
      visit(node.inputs[0], i);
    }
  };
  const auto read_run = [&](std::size_t first, std::size_t count, auto element_of) {
    for (std::size_t i = first; i < first + count; ++i) {
      read(element_of(static_cast<std::uint32_t>(i)));
    }
  };
  const auto read_group = [&](const auto& groups) {
    read_run(std::size_t{j} * groups.width, groups.width, [&](auto i) { return groups.index[i]; });
  };
  const auto read_product = [&](const graph::Product& product) {
    auto [p, q] = core::dot_start(product.shape, j);
    for (std::uint32_t k = 0; k < product.shape.depth; ++k, ++p, q += product.shape.columns) {
      if (latest_[node.inputs[0]][p] != kAlwaysZero && latest_[node.inputs[1]][q] != kAlwaysZero) {
        visit(node.inputs[1], q);
        read(p);
      }
    }
  };
  const auto read_joined = [&](const graph::Concat&) {
    auto input = node.inputs.begin();
    std::uint32_t i = j;
    for (; i >= graph_.nodes[*input].size; ++input) {
      i -= graph_.nodes[*input].size;
    }
    visit(*input, i);
  };
  const auto read_scores = [&](const graph::Softmax& softmax) {
    read_run(j - j % softmax.width, softmax.width, [&](std::uint32_t i) {
      return is_cut(id, i) || mask_of(softmax, i).replaces ? graph::kNoElement : i;
    });
  };
  std::visit(Overloaded{read_product, read_joined, read_scores,
                        [&](const graph::Linear& linear) { for_each_weighted(linear, j, read); },
                        [&](const graph::Scale& scale) {
                          read(is_zero(scale.factors, j) ? graph::kNoElement : j);
                        },
                        [&](const graph::Gather& gather) { read(gather.index[j]); },
                        [&](const graph::Sum& sum) { read_group(sum); },
                        [&](const graph::Max& max) { read_group(max); },
                        [&](const graph::ArgMax& choice) {
                          read_run(j * choice.labels.size(), choice.labels.size(), std::identity());
                        },
                        [&](const graph::Normalize& normalize) {
                          read_run(j - j % normalize.width, normalize.width, std::identity());
                        },
                        [&](const auto& /*elementwise*/) {
                          for (const NodeId input : node.inputs) {
                            visit(input, j);
                          }
                        }},
             node.operation);
}

Position Dependence::latest_of(NodeId id, std::uint32_t j) const {
  Position latest = keeps_zero(graph_.nodes[id].operation, j) ? kAlwaysZero : kNoPosition;
  for_each_source(
      id, j, [&](NodeId node, std::uint32_t i) { latest = std::max(latest, latest_[node][i]); });
  return latest;
}

Dependence::Dependence(const graph::Graph& graph, std::vector<Position> input_positions, Cuts cuts)
    : graph_(graph), cuts_(std::move(cuts)), latest_(graph.output + 1) {
  latest_[0] = std::move(input_positions);
  for (NodeId id = 1; id <= graph.output; ++id) {
    const graph::Node& node = graph.nodes[id];
    const std::uint32_t run = shared_run(node.operation);
    std::vector<Position>& latest = latest_[id];
    for (std::uint32_t j = 0; j < node.size; j += run) {
      latest.insert(latest.end(), run, latest_of(id, j));
    }
    // A cut entry's weight is 0, but its logarithm still follows its own score.
    const auto* softmax = std::get_if<graph::Softmax>(&node.operation);
    for (std::uint32_t j = 0; softmax != nullptr && j < node.size; ++j) {
      if (is_cut(id, j)) {
        latest[j] =
            softmax->logarithm ? std::max(latest[j], latest_[node.inputs[0]][j]) : kAlwaysZero;
      }
    }
  }
}

/// One node on the way from a late input to an early output.
struct Dependence::Hop {
  NodeId node;
  std::uint32_t element;
  std::uint32_t source_element;
  /// Whether the element also has a source that is early enough.
  bool mixes;
};

std::vector<Dependence::Hop> Dependence::path_to(std::uint32_t element, Position position) const {
  std::vector<Hop> path;
  for (NodeId id = graph_.output; id != 0;) {
    Hop hop{id, element, 0, false};
    NodeId late_source = 0;
    for_each_source(id, element, [&](NodeId node, std::uint32_t i) {
      if (latest_[node][i] > position) {
        late_source = node;
        hop.source_element = i;
      } else {
        hop.mixes = hop.mixes || latest_[node][i] >= 0;
      }
    });
    path.push_back(hop);
    id = late_source;
    element = hop.source_element;
  }
  std::ranges::reverse(path);
  return path;
}

/// Tensors have no positions of their own, and causal layers also mix early with late, on behalf
/// of the late position. So blame the first mixing that shows itself to be wrong: a query that sees
/// a key to its right, or a node none of whose elements stops at the first position, or at this
/// one.
NodeId Dependence::entry(std::uint32_t element, Position position) const {
  const std::vector<Hop> path = path_to(element, position);
  const auto looks_ahead = [&](const Hop& hop) {
    const auto* softmax = std::get_if<graph::Softmax>(&graph_.nodes[hop.node].operation);
    return softmax != nullptr &&
           hop.source_element % softmax->width > hop.element / softmax->width % softmax->queries;
  };
  const auto lacks = [&](const Hop& hop, Position latest) {
    return std::ranges::find(latest_[hop.node], latest) == latest_[hop.node].end();
  };
  NodeId last_mixing = 0;
  NodeId last_move = graph_.output;
  for (const Hop& hop : path) {
    if (hop.mixes && (looks_ahead(hop) || lacks(hop, 0) || lacks(hop, position))) {
      return hop.node;
    }
    last_mixing = hop.mixes ? hop.node : last_mixing;
    last_move = hop.element != hop.source_element ? hop.node : last_move;
  }
  return last_mixing != 0 ? last_mixing : last_move;
}

}  // namespace onnxverify::analysis
