// Small ONNX models written in C++, and the tests' ways of looking at what they lower to.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/graph.h"
#include "import/import.h"

namespace onnxverify::testing {

using Integers = std::vector<std::int64_t>;
using Floats = std::vector<float>;
using Names = std::vector<std::string>;
using graph::Shape;

/// TensorProto's data types.
enum : std::uint8_t {
  kFloat = 1,
  kUint8 = 2,
  kInt8 = 3,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat16 = 10,
  kDouble = 11,
  kInt4 = 22
};

/// In a function: the caller's attribute of this name.
struct Reference {
  std::string name;
};

struct Body;

struct Attribute {
  std::string name;
  std::variant<int, float, std::string, Integers, Floats, Names, Reference,
               std::shared_ptr<const Body>>
      value;
};
using Attributes = std::vector<Attribute>;

struct NodeText {
  /// "Relu", or "domain:Name".
  std::string op;
  Names inputs;
  Names outputs;
  Attributes attributes = {};
};

/// A subgraph.
struct Body {
  Names inputs;
  std::vector<NodeText> nodes;
  Names outputs;
  /// Initializers of one float each.
  std::vector<std::pair<std::string, float>> scalars = {};
  /// The inputs that are declared to have shape [1].
  Names lists = {};
};

inline Attribute subgraph(std::string name, Body body) {
  return {std::move(name), std::make_shared<const Body>(std::move(body))};
}

/// Methods that add a tensor return its name. A node is named as its first output.
class ModelBuilder {
 public:
  explicit ModelBuilder(int opset = 17) : opset_(opset) {}

  /// A negative extent is dynamic.
  std::string input(const Shape& shape, int type = kFloat);
  /// Lists an initializer among the inputs too.
  void list_as_input(const std::string& name);
  std::string floats(const Shape& shape, const Floats& values);
  std::string scalar(float value) { return floats({}, {value}); }
  /// Seeded numbers in [-1, 1].
  std::string random(const Shape& shape);
  std::string integers(const Shape& shape, const Integers& values, int type = kInt64);
  std::string list(const Integers& values) { return integers({std::ssize(values)}, values); }
  std::string strings(const Names& values);
  std::string raw(const Shape& shape, int type, const std::string& bytes);
  std::string external(const Shape& shape, const std::string& location, const std::string& offset);

  std::string node(const std::string& op, const Names& inputs, const Attributes& attributes = {});
  Names outputs_of(const std::string& op, const Names& inputs, int count,
                   const Attributes& attributes = {});
  void add(const NodeText& node);
  /// Imports one more version of the standard opset, ahead of the model's own.
  void import_opset(int version);
  /// A function "local:name" from "in" to "out". ":name" is in the standard domain. With an `opset`
  /// it imports its own.
  void function(const std::string& name, const std::vector<NodeText>& body,
                const Attributes& defaults = {}, int opset = 0);

  [[nodiscard]] std::string bytes(const Names& outputs) const;
  [[nodiscard]] import::Model model(const Names& outputs) const;
  [[nodiscard]] graph::Graph lower(const std::string& output) const;
  /// The message with which the model is refused; empty if it is not.
  [[nodiscard]] std::string refusal(const std::string& output) const;
  /// The output in real arithmetic, rounded to float32.
  [[nodiscard]] Floats run(const std::string& output, const Floats& input) const;
  /// The primitives after the Input, separated by spaces.
  [[nodiscard]] std::string primitives(const std::string& output) const;

 private:
  std::string fresh_name() { return "t" + std::to_string(names_++); }

  int opset_;
  int names_ = 0;
  /// Serialized messages; protobuf merges those that follow one another.
  std::string parts_;
};

Floats run(const graph::Graph& graph, const Floats& input);
/// Seeded numbers in [-1, 1].
Floats random_floats(std::size_t count, unsigned seed);
/// 1, 2, ..., count.
Floats counting(std::size_t count);
/// Whether the lists agree to within 1e-5.
bool near(const Floats& first, const Floats& second);

inline bool mentions(const std::string& message, std::string_view words) {
  return message.find(words) != std::string::npos;
}

/// The last operation of that kind in the graph. Throws if there is none.
template <class Operation>
Operation last(const graph::Graph& graph) {
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (const auto* operation = std::get_if<Operation>(&node->operation)) {
      return *operation;
    }
  }
  throw std::bad_variant_access();
}

}  // namespace onnxverify::testing
