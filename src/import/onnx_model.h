// An ONNX file in plain C++ types, so that only the parser needs protobuf.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "import/value.h"

namespace onnxverify::import {

/// A stored tensor, or why it cannot be used, which matters only if a node reads it.
struct Tensor {
  Value value;
  std::string problem;
};

struct Subgraph;
using SharedSubgraph = std::shared_ptr<const Subgraph>;

/// std::monostate stands for a kind that no supported operator takes, such as a sparse tensor.
using AttributeValue =
    std::variant<std::monostate, std::int64_t, float, std::string, Integers, std::vector<float>,
                 std::vector<std::string>, Tensor, SharedSubgraph>;

struct Attribute {
  std::string name;
  /// In a function: the caller's attribute that gives the value.
  std::string reference;
  std::shared_ptr<const AttributeValue> value;
};

struct OnnxNode {
  std::string name;
  std::string op_type;
  /// Empty for ONNX's own.
  std::string domain;
  std::string overload;
  /// The imported version of the domain, or 0 if there is none.
  std::int64_t opset = 0;
  /// An empty name is an optional tensor left out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Attribute> attributes;
  /// The outer tensors that its subgraphs read, sorted, by their names there. They are also its
  /// last `inputs`, where they are renamed and waited for like any other.
  std::vector<std::string> captured = {};
  /// 0 in the model's own graph, and otherwise which run of a subgraph it is a copy for.
  std::size_t run = 0;
};

/// A branch of an If or the body of a Loop. Its initializers are Constant nodes.
struct Subgraph {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<OnnxNode> nodes;
  /// The tensors that it reads and does not define.
  std::set<std::string> captured;
  /// Those of its inputs that are declared to have axes.
  std::set<std::string> inputs_with_axes = {};
};

struct OnnxFunction {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Attribute> defaults;
  std::vector<OnnxNode> nodes;
};

/// By domain, name and overload.
using OnnxFunctions = std::map<std::vector<std::string>, OnnxFunction>;

struct OnnxModel {
  std::vector<OnnxNode> nodes;
  std::unordered_map<std::string, Tensor> initializers;
  std::vector<graph::Port> inputs;
  std::vector<Type> input_types;
  /// The names of all inputs in graph order, with those that have an initializer.
  std::vector<std::string> listed_inputs;
  std::vector<std::string> outputs;
  std::vector<std::filesystem::path> external_files;
};

/// Parses a model and inlines its functions. External data may lie in `folder`, if there is one.
OnnxModel parse_model(std::string bytes, const std::optional<std::filesystem::path>& folder);

/// The model with every listed input as an input, whether or not it has an initializer.
OnnxModel without_defaults(OnnxModel model);

/// Replaces each call of a model-local function by its body.
std::vector<OnnxNode> inline_functions(std::vector<OnnxNode> nodes, const OnnxFunctions& functions);

}  // namespace onnxverify::import
