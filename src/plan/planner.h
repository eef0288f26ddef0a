// Graph to Plan bytes: fuses affine chains, prices their rounding, and lays out the workspace.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/plan.h"
#include "graph/graph.h"

namespace onnxverify::plan {

using core::Layout;

/// Plan bytes, and what the host knows about them besides.
class CompiledPlan {
 public:
  CompiledPlan(const graph::Graph& graph, Layout layout);

  [[nodiscard]] core::Plan view() const { return core::Plan(words_.data()); }
  [[nodiscard]] std::span<const std::uint32_t> words() const { return words_; }
  /// The ONNX node that a layer came from.
  [[nodiscard]] const std::string& name(std::uint32_t layer) const { return names_[layer]; }
  /// The Graph node whose tensor the layer makes.
  [[nodiscard]] graph::NodeId node(std::uint32_t layer) const { return nodes_[layer]; }

 private:
  std::vector<std::uint32_t> words_;
  std::vector<std::string> names_;
  std::vector<graph::NodeId> nodes_;
};

}  // namespace onnxverify::plan
