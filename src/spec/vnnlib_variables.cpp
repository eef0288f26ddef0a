#include "spec/vnnlib_variables.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "spec/capacity.h"
#include "spec/ports.h"

namespace onnxverify::spec {
namespace {

using Side = Term::Side;

constexpr std::size_t kMaxRank = 32;

std::size_t slot(Side side) {
  return side == Side::Input ? 0 : 1;
}

std::optional<VnnlibVariables::Element> parse_scalar_name(std::string_view name) {
  const bool is_input = is_keyword(name.substr(0, 2), "x_");
  if (!is_input && !is_keyword(name.substr(0, 2), "y_")) {
    return std::nullopt;
  }
  const std::optional<std::uint32_t> index = parse_index(name.substr(2));
  if (!index) {
    return std::nullopt;
  }
  return VnnlibVariables::Element{is_input ? Side::Input : Side::Output, *index};
}

std::string unescape(std::string_view quoted) {
  std::string text;
  for (std::size_t i = 1; i + 1 < quoted.size(); ++i) {
    char c = quoted[i];
    if (c == '\\') {
      c = quoted[++i];
      c = c == 'n' ? '\n' : c;
      c = c == 't' ? '\t' : c;
    }
    text += c;
  }
  return text;
}

[[noreturn]] void fail_too_many_elements(const Source& source, const char* place) {
  source.fail(place, fmt::format("past the limit of {} inputs or outputs", kMaxElements));
}

}  // namespace

void VnnlibVariables::read_version() {
  const std::string_view version = lexer_.take();
  if (!version.starts_with("<2.") || !version.ends_with('>')) {
    source_.fail_expected("a version such as <2.0>", version);
  }
}

void VnnlibVariables::read_scalar() {
  const std::string_view name = lexer_.take();
  const std::optional<Element> element = parse_scalar_name(name);
  if (!element) {
    source_.fail_expected("an input such as X_0 or an output such as Y_0", name);
  }
  if (element->index >= kMaxElements) {
    fail_too_many_elements(source_, name.data());
  }
  std::vector<bool>& declared = scalars_[slot(element->side)];
  declared.resize(std::max<std::size_t>(declared.size(), element->index + 1));
  declared[element->index] = true;
  if (lexer_.accept('(')) {
    lexer_.expect(')');
  }
  if (const std::string_view type = lexer_.take(); !is_keyword(type, "real")) {
    source_.fail_expected("the type Real", type);
  }
}

void VnnlibVariables::read_network() {
  const std::string_view name = read_new_name();
  if (networks_.size() == kMaxNetworks) {
    source_.fail(name.data(), fmt::format("past the limit of {} networks", kMaxNetworks));
  }
  NetworkDeclaration& network = networks_.emplace_back();
  network.name = name;
  while (lexer_.accept('(')) {
    read_network_part(network);
    lexer_.expect(')');
  }
  if (network.inputs.empty() || network.outputs.empty()) {
    source_.fail(name.data(), "a network needs a declare-input and a declare-output");
  }
  place(network.inputs, Side::Input);
  place(network.outputs, Side::Output);
  place(network.hidden, Side::Output);
}

std::string_view VnnlibVariables::read_new_name() {
  const std::string_view name = lexer_.take();
  if (name.empty() || !is_letter(name.front())) {
    source_.fail_expected("a name", name);
  }
  if (tensors_.contains(std::string(name)) ||
      std::ranges::find(networks_, name, &NetworkDeclaration::name) != networks_.end()) {
    source_.fail(name.data(), fmt::format("{} is declared twice", quote(name)));
  }
  return name;
}

void VnnlibVariables::read_network_part(NetworkDeclaration& network) {
  const std::string_view word = lexer_.take();
  if (is_keyword(word, "declare-input")) {
    network.inputs.push_back(read_variable());
    if (is_keyword(lexer_.peek(), "initialized")) {
      source_.fail(lexer_.peek().data(),
                   "`initialized` is not supported: leave out inputs that have an initializer");
    }
  } else if (is_keyword(word, "declare-output")) {
    network.outputs.push_back(read_variable());
  } else if (is_keyword(word, "declare-hidden")) {
    network.hidden.push_back(read_variable());
    if (!lexer_.at('"')) {
      source_.fail_expected("the ONNX tensor's name in quotes", lexer_.peek());
    }
    network.hidden.back().onnx_name = unescape(lexer_.take());
  } else if (is_keyword(word, "equal-to")) {
    network.equal_to = read_equivalent();
  } else if (is_keyword(word, "isomorphic-to")) {
    read_equivalent();  // A hint that a solver may ignore.
  } else {
    source_.fail_expected(
        "declare-input, declare-hidden, declare-output, equal-to or isomorphic-to", word);
  }
}

std::string VnnlibVariables::read_equivalent() {
  const std::string_view name = lexer_.take();
  const auto earlier = std::span(networks_).first(networks_.size() - 1);
  const auto found = std::ranges::find(earlier, name, &NetworkDeclaration::name);
  if (found == earlier.end() || !found->equal_to.empty()) {
    source_.fail_expected("an earlier network that has a model of its own", name);
  }
  return found->name;
}

Variable VnnlibVariables::read_variable() {
  Variable variable;
  const std::string_view name = read_new_name();
  variable.port.name = name;
  variable.type = lexer_.peek();
  variable.port.type = read_type();
  std::size_t size = 1;
  for (const std::uint32_t extent : read_indices()) {
    variable.port.shape.push_back(extent);
    size *= extent;
    if (size == 0) {
      source_.fail(name.data(), "a tensor without elements is not supported");
    }
    if (size > kMaxElements) {
      fail_too_many_elements(source_, name.data());
    }
  }
  variable.port.size = static_cast<std::uint32_t>(size);
  tensors_[variable.port.name] = {};
  return variable;
}

graph::ElementType VnnlibVariables::read_type() {
  const std::string_view type = lexer_.take();
  const bool is_real = is_keyword(type, "real");
  const Semantics semantics = is_real ? Semantics::Real : Semantics::Float32;
  if (std::exchange(semantics_, semantics).value_or(semantics) != semantics) {
    source_.fail(type.data(), "a query that uses the type real must use no other");
  }
  if (is_real || is_keyword(type, "float32")) {
    return graph::ElementType::Float;
  }
  if (is_keyword(type, "int32") || is_keyword(type, "int64")) {
    return graph::ElementType::Integer;
  }
  if (is_keyword(type, "bool")) {
    return graph::ElementType::Boolean;
  }
  source_.fail(
      type.data(),
      fmt::format("the element type {} is not supported; float32 and real are", quote(type)));
}

std::vector<std::uint32_t> VnnlibVariables::read_indices() {
  std::vector<std::uint32_t> indices;
  lexer_.expect('[');
  while (!lexer_.accept(']')) {
    std::string_view word = lexer_.take();
    do {
      const std::string_view digits = word.substr(0, word.find(','));
      const std::optional<std::uint32_t> index = parse_index(digits);
      if (index && indices.size() < kMaxRank) {
        indices.push_back(*index);
      } else if (!digits.empty() || word.empty()) {
        source_.fail_expected(index ? "`]`" : "a whole number or `]`", digits);
      }
      word.remove_prefix(std::min(word.size(), digits.size() + 1));
    } while (!word.empty());
  }
  return indices;
}

void VnnlibVariables::place(std::vector<Variable>& variables, Side side) {
  std::uint32_t& used = tensor_elements_[slot(side)];
  for (Variable& variable : variables) {
    variable.port.offset = std::exchange(used, used + variable.port.size);
    if (used > kMaxElements) {
      fail_too_many_elements(source_, lexer_.peek().data());
    }
    tensors_[variable.port.name] = {side, variable.port};
  }
}

VnnlibVariables::Element VnnlibVariables::read_element() {
  const std::string_view name = lexer_.take();
  if (!networks_.empty()) {
    return read_tensor_element(name);
  }
  const std::optional<Element> element = parse_scalar_name(name);
  if (!element || element->index >= scalars_[slot(element->side)].size() ||
      !scalars_[slot(element->side)][element->index]) {
    source_.fail_expected("a finite number or a declared variable", name);
  }
  return *element;
}

VnnlibVariables::Element VnnlibVariables::read_tensor_element(std::string_view name) {
  const auto found = tensors_.find(std::string(name));
  if (found == tensors_.end()) {
    source_.fail_expected("a finite number or a declared variable", name);
  }
  const graph::Port& port = found->second.port;
  const std::optional<std::uint32_t> index =
      flat_index(port.shape, lexer_.at('[') ? read_indices() : std::vector<std::uint32_t>());
  if (!index) {
    source_.fail(name.data(), fmt::format("expected an index within the shape {} of {}",
                                          shape_text(port.shape), quote(name)));
  }
  return {found->second.side, port.offset + *index};
}

std::string VnnlibVariables::input_name(std::uint32_t index) const {
  std::vector<graph::Port> ports;
  for (const NetworkDeclaration& network : networks_) {
    for (const Variable& input : network.inputs) {
      ports.push_back(input.port);
    }
  }
  return ports.empty() ? fmt::format("X_{}", index) : element_name(ports, index);
}

Vnnlib VnnlibVariables::declarations() const {
  Vnnlib file;
  file.networks = networks_;
  file.semantics = semantics_;
  file.declared_inputs = tensor_elements_[0] + static_cast<std::uint32_t>(scalars_[0].size());
  file.declared_outputs = tensor_elements_[1] + static_cast<std::uint32_t>(scalars_[1].size());
  if (!networks_.empty() && !(scalars_[0].empty() && scalars_[1].empty())) {
    source_.fail(nullptr, "declare-const of VNN-LIB 1.0 is mixed with declare-network of 2.0");
  }
  if (file.declared_inputs == 0) {
    source_.fail(nullptr, "no input is declared");
  }
  return file;
}

}  // namespace onnxverify::spec
