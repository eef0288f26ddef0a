// For each element of each node, the latest input position that it can depend on.
//
// It works on the Graph, whose weights are exact. A term is left out only if one of its factors is
// exactly 0, which removes it from every execution as long as the other factor is finite.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "graph/graph.h"

namespace onnxverify::analysis {

/// An index along the causal axis, or one of these two. Both come before every index.
using Position = std::int32_t;
inline constexpr Position kAlwaysZero = -2;
inline constexpr Position kNoPosition = -1;

/// For some Softmax nodes, the entries whose exponential is exactly 0 though no hard mask says so.
using Cuts = std::map<graph::NodeId, std::vector<bool>>;

/// The position of each element of the joined `ports`: kNoPosition in a tensor without that axis.
std::vector<Position> positions_along(std::span<const graph::Port> ports, std::size_t axis);

class Dependence {
 public:
  /// `graph` must outlive it.
  Dependence(const graph::Graph& graph, std::vector<Position> input_positions, Cuts cuts);

  [[nodiscard]] const std::vector<Position>& of_outputs() const { return latest_[graph_.output]; }

  /// For an output element that depends on something after `position`: the node to blame.
  [[nodiscard]] graph::NodeId entry(std::uint32_t element, Position position) const;

 private:
  struct Hop;

  [[nodiscard]] Position latest_of(graph::NodeId id, std::uint32_t j) const;
  [[nodiscard]] bool is_cut(graph::NodeId id, std::uint32_t j) const;
  template <class Visit>
  void for_each_source(graph::NodeId id, std::uint32_t j, Visit visit) const;
  [[nodiscard]] std::vector<Hop> path_to(std::uint32_t element, Position position) const;

  const graph::Graph& graph_;
  Cuts cuts_;
  std::vector<std::vector<Position>> latest_;
};

}  // namespace onnxverify::analysis
