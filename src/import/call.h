// One ONNX node as its lowering sees it. Whatever the lowering does not read is refused afterwards,
// so no attribute or input can be ignored by accident.
#pragma once

#include <deque>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "import/builder.h"
#include "import/onnx_model.h"

namespace onnxverify::import {

/// The model's tensors, by name.
struct Scope {
  /// Those lowered so far.
  std::unordered_map<std::string_view, Value> values;
  std::unordered_map<std::string_view, const OnnxNode*> producers;
  /// Those that an output depends on.
  std::unordered_set<std::string_view> needed;
  /// For an output of an If, a Loop or a node that changes nothing, the first tensor that it is.
  std::unordered_map<std::string_view, std::string_view> aliases;
  /// A copy of a subgraph for each time that it has run, with names of its own. The maps point in.
  std::deque<Subgraph> runs;
  std::size_t nodes_in_runs = 0;
  std::size_t constant_reads = 0;

  [[nodiscard]] std::string_view original(std::string_view name) const;
  /// Both names must last as long as the scope.
  void add_alias(std::string_view name, std::string_view earlier) {
    aliases.emplace(name, original(earlier));
  }
};

class Call {
 public:
  Call(const OnnxNode& node, Scope& scope, Builder& builder);

  [[nodiscard]] Builder& builder() const { return *builder_; }
  [[nodiscard]] Scope& scope() const { return *scope_; }
  [[nodiscard]] const OnnxNode& node() const { return *node_; }
  [[nodiscard]] std::int64_t opset() const { return node_->opset; }
  [[nodiscard]] bool is(std::string_view op_type) const { return node_->op_type == op_type; }
  [[nodiscard]] bool is_one_of(std::initializer_list<std::string_view> op_types) const;

  [[nodiscard]] std::size_t input_count() const {
    return node_->inputs.size() - node_->captured.size();
  }
  [[nodiscard]] bool has_input(std::size_t i) const;
  const Value& input(std::size_t i);
  /// An input that must be float.
  Value floats(std::size_t i);
  /// An input that must not depend on the model's free inputs. `role` names it in messages.
  const Value& constant(std::size_t i, std::string_view role);
  /// A constant that no rounding enters.
  const Value& exact(std::size_t i, std::string_view role);
  const Value& exact_scalar(std::size_t i, std::string_view role);
  Integers integer_input(std::size_t i, std::string_view role);
  /// A list that is the attribute `name` before opset `since`, and input `i` from then on.
  std::optional<Integers> moved_list(std::string_view name, std::size_t i, std::int64_t since);

  /// Null if the node has no such attribute.
  template <class T>
  const T* find(std::string_view name) {
    const AttributeValue* value = read_attribute(name);
    if (value != nullptr && !std::holds_alternative<T>(*value)) {
      refuse("attribute `{}` has the wrong type", name);
    }
    return std::get_if<T>(value);
  }
  template <class T>
  const T& required(std::string_view name) {
    const T* value = find<T>(name);
    if (value == nullptr) {
      refuse("attribute `{}` is missing", name);
    }
    return *value;
  }
  std::int64_t integer(std::string_view name, std::int64_t absent);
  Integers integers(std::string_view name, Integers absent);
  /// An integer that must be 0 or 1.
  bool flag(std::string_view name, bool absent);
  /// A float that must be finite.
  float number(std::string_view name, float absent);
  /// A string that must be one of `choices`; the first if it is absent.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> choices);
  /// Refuses any value of an integer attribute but its default.
  void only(std::string_view name, std::int64_t value);
  /// Accepts an attribute that has no bearing on inference.
  void irrelevant(std::string_view name) { read_attribute(name); }

  [[nodiscard]] std::size_t output_count() const { return node_->outputs.size(); }
  [[nodiscard]] bool has_output(std::size_t i) const;
  [[nodiscard]] bool needs_output(std::size_t i) const;
  void set_output(std::size_t i, Value value);
  /// Refuses whatever was not read, and any needed output that was not set.
  void finish() const;
  /// Once the node is lowered: if it changes nothing, has `producer` look through it.
  void note_if_idle();

  /// The node that makes input `i`, looking into subgraphs and through nodes that change nothing.
  [[nodiscard]] std::optional<Call> producer(std::size_t i) const;
  /// The same, if it is that operator.
  [[nodiscard]] std::optional<Call> producer(std::size_t i, std::string_view op_type) const;
  /// The node of the same graph that makes input `i`, whatever it does: all that a runtime is sure
  /// to see.
  [[nodiscard]] std::optional<Call> written_producer(std::size_t i) const;
  /// The first output of a node that has been lowered.
  [[nodiscard]] const Value& result() const { return scope_->values.at(node_->outputs.front()); }

 private:
  const AttributeValue* read_attribute(std::string_view name);
  [[nodiscard]] std::optional<Call> maker_of(std::string_view name) const;

  const OnnxNode* node_;
  Scope* scope_;
  Builder* builder_;
  std::vector<bool> inputs_read_;
  std::vector<bool> attributes_read_;
};

/// Whether two values are the same variable tensor.
bool same_variable(const Value& first, const Value& second);

}  // namespace onnxverify::import
