// The Graph under construction.
//
// Operators emit primitives freely. When a later node recognises a whole function, it emits that
// from the original input, and `finish` drops whatever nothing reads any more. An intermediate
// result that is used elsewhere therefore stays right.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <variant>
#include <vector>

#include "import/value.h"

namespace onnxverify::import {

inline constexpr const char* kNotFinite =
    "a constant is infinite or NaN, which is supported only as a Softmax's mask or a Clip's limit";

/// The ONNX node that a primitive is emitted for.
struct Origin {
  std::size_t position = 0;
  std::string name;
};

/// A constant laid out for a Linear, and the Scale that follows it, if any.
struct Weights {
  std::shared_ptr<const std::vector<float>> matrix;
  graph::Coefficients scale;
};

class Builder {
 public:
  explicit Builder(std::size_t input_size);

  void set_origin(Origin origin) { origin_ = std::move(origin); }
  /// Counts four-byte words that are about to be written, against the limit for the whole model.
  void charge(std::size_t words);

  NodeId emit(graph::Operation operation, std::vector<NodeId> inputs, std::size_t size);
  /// A variant of an earlier node, with its size and its name.
  NodeId emit_again(NodeId original, graph::Operation operation, std::vector<NodeId> inputs);
  /// The elements `index` of a node: the node itself, a Gather emitted before, or a new one.
  NodeId gather(NodeId source, Index index);
  /// A node that holds the value in row-major order.
  NodeId materialize(const Value& value);
  /// Marks a node that only a pattern can give a meaning to. It is an error if it stays in use.
  void refuse_if_used(NodeId id, std::string reason) { refusals_[id] = std::move(reason); }

  [[nodiscard]] std::size_t node_count() const { return graph_.nodes.size(); }
  /// References and pointers into the graph last until the next node is emitted.
  [[nodiscard]] const graph::Node& node(NodeId id) const { return graph_.nodes[id]; }
  template <class Operation>
  [[nodiscard]] const Operation* operation(NodeId id) const {
    return std::get_if<Operation>(&graph_.nodes[id].operation);
  }
  /// The node's activation if it is that function, or else null.
  [[nodiscard]] const core::Activation* activation(NodeId id, core::Function function) const;

  /// Where to keep one arrangement of a constant, so that all its uses share it.
  Weights& shared_weights(const Value& constant, Integers arrangement);

  struct Result {
    graph::Graph graph;
    /// Origin::position for each node of the graph.
    std::vector<std::size_t> origins;
    /// Origin::position and reason for each refused node that is in use.
    std::vector<std::pair<std::size_t, std::string>> refusals;
  };
  /// Hands over the Input and the nodes that `output` needs, or with `keep_unused` all nodes.
  Result finish(NodeId output, bool keep_unused);

 private:
  NodeId emit_constant(const Value& value);
  NodeId emit_gather(NodeId source, Index index);
  [[nodiscard]] std::vector<NodeId> steps_from_input(NodeId last) const;

  graph::Graph graph_;
  Origin origin_;
  std::vector<std::size_t> origins_;
  std::size_t words_ = 0;
  std::unordered_multimap<std::size_t, NodeId> gathers_;
  /// By the last step of an input's normalization and the Gather that was moved before it.
  std::map<std::pair<NodeId, NodeId>, NodeId> reordered_steps_;
  std::unordered_map<NodeId, std::string> refusals_;
  std::map<std::tuple<std::shared_ptr<const Numbers>, std::shared_ptr<const Map>, Integers>,
           Weights>
      weights_;
};

/// Cuts a list down to the shortest whole number of `unit`s whose repetition gives it.
template <class T, class Equal = std::equal_to<>>
void keep_one_period(std::vector<T>& list, std::size_t unit = 1, Equal equal = {}) {
  // The periods that divide the length are the multiples of the shortest one, so it is reached by
  // taking out one prime factor at a time.
  std::size_t period = list.size();
  const auto repeats_every = [&](std::size_t shorter) {
    for (std::size_t j = shorter; j < period; ++j) {
      if (!equal(list[j], list[j - shorter])) {
        return false;
      }
    }
    return true;
  };
  std::size_t rest = list.size() / unit;
  for (std::size_t prime = 2; rest > 1; ++prime) {
    prime = prime * prime > rest ? rest : prime;
    for (; rest % prime == 0; rest /= prime) {
      period = repeats_every(period / prime) ? period / prime : period;
    }
  }
  list.resize(period);
  list.shrink_to_fit();
}

}  // namespace onnxverify::import
