#include "graph/graph.h"

#include <array>
#include <utility>

namespace onnxverify::graph {

NodeId Graph::add(Operation operation, std::vector<NodeId> sources, std::size_t size,
                  std::string name) {
  nodes.push_back({std::move(operation), std::move(sources), static_cast<std::uint32_t>(size),
                   std::move(name)});
  return static_cast<NodeId>(nodes.size() - 1);
}

std::string_view primitive_name(const Operation& operation) {
  static constexpr std::array<std::string_view, std::variant_size_v<Operation>> kNames = {
      "Input", "Constant", "Conv",   "Scale",      "Shift",   "Add",     "Concat",   "Gather",
      "Sum",   "Max",      "ArgMax", "Activation", "Product", "Softmax", "Normalize"};
  const auto* linear = std::get_if<Linear>(&operation);
  return linear != nullptr && linear->geometry.taps() == 1 ? "Dense" : kNames[operation.index()];
}

}  // namespace onnxverify::graph
