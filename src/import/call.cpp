#include "import/call.h"

#include <algorithm>
#include <cmath>

namespace onnxverify::import {
namespace {

bool same_tensor(const Value& first, const Value& second) {
  return first.numbers == second.numbers && first.node == second.node &&
         first.shape == second.shape &&
         (first.map == second.map ||
          (first.map && second.map && first.map->index == second.map->index));
}

/// The input that a node only hands on, if it is of a kind that runtimes may then remove.
std::optional<std::size_t> unchanged_input(Call& node) {
  const bool commutes = node.is("Add") || node.is("Mul");
  if (commutes || node.is("Sub") || node.is("Div")) {
    const double neutral = node.is("Add") || node.is("Sub") ? 0 : 1;
    for (std::size_t i = 0; i < (commutes ? 2U : 1U); ++i) {
      if (node.input(i).shape == node.result().shape && is_all(node.input(1 - i), neutral)) {
        return i;
      }
    }
  }
  const bool moves = node.is_one_of(
      {"Identity", "Dropout", "Cast", "CastLike", "Expand", "Slice", "Reshape", "Transpose"});
  if (moves && node.input(0).type == node.result().type &&
      same_tensor(node.input(0), node.result())) {
    return 0;
  }
  return std::nullopt;
}

}  // namespace

std::string_view Scope::original(std::string_view name) const {
  const auto alias = aliases.find(name);
  return alias != aliases.end() ? alias->second : name;
}

Call::Call(const OnnxNode& node, Scope& scope, Builder& builder)
    : node_(&node),
      scope_(&scope),
      builder_(&builder),
      inputs_read_(node.inputs.size()),
      attributes_read_(node.attributes.size()) {}

bool Call::is_one_of(std::initializer_list<std::string_view> op_types) const {
  return std::ranges::find(op_types, node_->op_type) != op_types.end();
}

bool Call::has_input(std::size_t i) const {
  return i < input_count() && !node_->inputs[i].empty();
}

const Value& Call::input(std::size_t i) {
  if (!has_input(i)) {
    refuse("input {} is missing", i);
  }
  inputs_read_[i] = true;
  return scope_->values.at(node_->inputs[i]);
}

Value Call::floats(std::size_t i) {
  Value value = input(i);
  if (!is_float(value.type)) {
    refuse("input `{}` is {}, and only float32 is supported here", node_->inputs[i],
           traits(value.type).name);
  }
  value.type = Type::Float;
  return value;
}

const Value& Call::constant(std::size_t i, std::string_view role) {
  const Value& value = input(i);
  if (!value.is_constant()) {
    refuse("input `{}` ({}) must be a constant", node_->inputs[i], role);
  }
  return value;
}

const Value& Call::exact(std::size_t i, std::string_view role) {
  const Value& value = constant(i, role);
  if (!value.is_exact()) {
    refuse("input `{}` ({}) must not depend on rounding", node_->inputs[i], role);
  }
  return value;
}

const Value& Call::exact_scalar(std::size_t i, std::string_view role) {
  const Value& value = exact(i, role);
  if (value.size() != 1) {
    refuse("input `{}` ({}) must be one number", node_->inputs[i], role);
  }
  return value;
}

Integers Call::integer_input(std::size_t i, std::string_view role) {
  const Value& value = constant(i, role);
  if (is_float(value.type)) {
    refuse("input `{}` ({}) must hold integers", node_->inputs[i], role);
  }
  builder_->charge(2 * value.size());
  Integers list(value.size());
  for (std::size_t j = 0; j < list.size(); ++j) {
    list[j] = value.integer(j);
  }
  return list;
}

std::optional<Integers> Call::moved_list(std::string_view name, std::size_t i, std::int64_t since) {
  if (opset() >= since) {
    return has_input(i) ? std::optional(integer_input(i, name)) : std::nullopt;
  }
  const auto* list = find<Integers>(name);
  return list != nullptr ? std::optional(*list) : std::nullopt;
}

const AttributeValue* Call::read_attribute(std::string_view name) {
  for (std::size_t i = 0; i < node_->attributes.size(); ++i) {
    if (const Attribute& attribute = node_->attributes[i];
        attribute.name == name && attribute.value) {
      attributes_read_[i] = true;
      return attribute.value.get();
    }
  }
  return nullptr;
}

std::int64_t Call::integer(std::string_view name, std::int64_t absent) {
  const auto* value = find<std::int64_t>(name);
  return value != nullptr ? *value : absent;
}

Integers Call::integers(std::string_view name, Integers absent) {
  const auto* value = find<Integers>(name);
  if (value != nullptr && !value->empty()) {
    return *value;
  }
  return absent;
}

bool Call::flag(std::string_view name, bool absent) {
  const std::int64_t value = integer(name, absent ? 1 : 0);
  if (value != 0 && value != 1) {
    refuse("{}={} is not supported", name, value);
  }
  return value == 1;
}

float Call::number(std::string_view name, float absent) {
  const auto* value = find<float>(name);
  if (value != nullptr && !std::isfinite(*value)) {
    refuse("{}={} is not supported", name, *value);
  }
  return value != nullptr ? *value : absent;
}

std::string_view Call::choice(std::string_view name,
                              std::initializer_list<std::string_view> choices) {
  const auto* value = find<std::string>(name);
  if (value == nullptr) {
    return *choices.begin();
  }
  if (std::ranges::find(choices, *value) == choices.end()) {
    refuse("{}={} is not supported", name, *value);
  }
  return *value;
}

void Call::only(std::string_view name, std::int64_t value) {
  if (const std::int64_t given = integer(name, value); given != value) {
    refuse("{}={} is not supported", name, given);
  }
}

bool Call::has_output(std::size_t i) const {
  return i < output_count() && !node_->outputs[i].empty();
}

bool Call::needs_output(std::size_t i) const {
  return has_output(i) && scope_->needed.contains(node_->outputs[i]);
}

void Call::set_output(std::size_t i, Value value) {
  if (has_output(i)) {
    scope_->values.insert_or_assign(node_->outputs[i], std::move(value));
  }
}

void Call::finish() const {
  for (std::size_t i = 0; i < attributes_read_.size(); ++i) {
    if (!attributes_read_[i]) {
      refuse("attribute `{}` is not supported in opset {}", node_->attributes[i].name, opset());
    }
  }
  for (std::size_t i = 0; i < input_count(); ++i) {
    if (has_input(i) && !inputs_read_[i]) {
      refuse("input {} (`{}`) is not supported in opset {}", i, node_->inputs[i], opset());
    }
  }
  for (std::size_t i = 0; i < output_count(); ++i) {
    if (needs_output(i) && !scope_->values.contains(node_->outputs[i])) {
      refuse("output {} (`{}`) is not supported", i, node_->outputs[i]);
    }
  }
}

void Call::note_if_idle() {
  if (const std::optional<std::size_t> i = has_output(0) ? unchanged_input(*this) : std::nullopt) {
    scope_->add_alias(node_->outputs.front(), node_->inputs[*i]);
  }
}

std::optional<Call> Call::maker_of(std::string_view name) const {
  const auto found = scope_->producers.find(name);
  if (found == scope_->producers.end() || found->second->outputs.front() != name) {
    return std::nullopt;
  }
  return Call(*found->second, *scope_, *builder_);
}

std::optional<Call> Call::written_producer(std::size_t i) const {
  std::optional<Call> call = has_input(i) ? maker_of(node_->inputs[i]) : std::nullopt;
  return call && call->node_->run == node_->run ? call : std::nullopt;
}

std::optional<Call> Call::producer(std::size_t i) const {
  return has_input(i) ? maker_of(scope_->original(node_->inputs[i])) : std::nullopt;
}

std::optional<Call> Call::producer(std::size_t i, std::string_view op_type) const {
  std::optional<Call> call = producer(i);
  return call && call->is(op_type) ? call : std::nullopt;
}

bool same_variable(const Value& first, const Value& second) {
  return !first.is_constant() && same_tensor(first, second);
}

}  // namespace onnxverify::import
