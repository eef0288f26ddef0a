#include "import/schedule.h"

#include <functional>
#include <queue>

namespace onnxverify::import {
namespace {

void index_producers(const std::vector<OnnxNode>& nodes, const Names& given, Scope& scope) {
  for (const OnnxNode& node : nodes) {
    for (const std::string& name : node.outputs) {
      if (!name.empty() && (given.contains(name) || scope.values.contains(name) ||
                            !scope.producers.emplace(name, &node).second)) {
        refuse("tensor `{}` is defined twice", name);
      }
    }
  }
}

struct Dependencies {
  std::vector<std::size_t> needed_nodes;
  /// For each node, its inputs that a node makes, and the nodes that read its outputs.
  std::vector<std::size_t> waiting;
  std::vector<std::vector<std::size_t>> readers;
};

Dependencies trace_back(const std::vector<OnnxNode>& nodes, const Names& given,
                        const std::vector<std::string>& outputs, Scope& scope) {
  const std::size_t count = nodes.size();
  Dependencies found{{}, std::vector<std::size_t>(count), decltype(found.readers)(count)};
  std::vector<bool> seen(count);
  // Returns the position of the tensor's producer, or `count` if it needs none.
  const auto need = [&](const std::string& name) {
    scope.needed.insert(name);
    if (given.contains(name)) {
      return count;
    }
    const auto producer = scope.producers.find(name);
    if (producer == scope.producers.end()) {
      refuse("the model has no tensor `{}`", name);
    }
    const auto position = static_cast<std::size_t>(producer->second - nodes.data());
    if (!seen[position]) {
      seen[position] = true;
      found.needed_nodes.push_back(position);
    }
    return position;
  };
  for (const std::string& name : outputs) {
    need(name);
  }
  for (std::size_t next = 0; next < found.needed_nodes.size(); ++next) {
    const std::size_t reader = found.needed_nodes[next];
    for (const std::string& name : nodes[reader].inputs) {
      if (const std::size_t producer = name.empty() ? count : need(name); producer != count) {
        found.readers[producer].push_back(reader);
        ++found.waiting[reader];
      }
    }
  }
  return found;
}

}  // namespace

std::vector<std::size_t> schedule(const std::vector<OnnxNode>& nodes, const Names& given,
                                  const std::vector<std::string>& outputs, Scope& scope) {
  index_producers(nodes, given, scope);
  auto [needed_nodes, waiting, readers] = trace_back(nodes, given, outputs, scope);
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (const std::size_t position : needed_nodes) {
    if (waiting[position] == 0) {
      ready.push(position);
    }
  }
  std::vector<std::size_t> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const std::size_t reader : readers[order.back()]) {
      if (--waiting[reader] == 0) {
        ready.push(reader);
      }
    }
  }
  for (const std::size_t position : needed_nodes) {
    if (waiting[position] != 0) {
      refuse("node `{}` depends on a cycle in the graph", nodes[position].name);
    }
  }
  return order;
}

}  // namespace onnxverify::import
