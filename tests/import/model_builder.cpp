#include "import/model_builder.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "onnxverify/error.h"
#include "onnxverify_schema.pb.h"
#include "support/reference.h"

namespace onnxverify::testing {
namespace {

using schema::AttributeProto;

void write_node(const NodeText& node, schema::NodeProto& proto);

void write_body(const Body& body, schema::GraphProto& proto) {
  for (const std::string& name : body.inputs) {
    schema::ValueInfoProto& input = *proto.add_input();
    input.set_name(name);
    if (std::ranges::count(body.lists, name) > 0) {
      input.mutable_type()->mutable_tensor_type()->mutable_shape()->add_dim()->set_dim_value(1);
    }
  }
  for (const NodeText& node : body.nodes) {
    write_node(node, *proto.add_node());
  }
  for (const std::string& name : body.outputs) {
    proto.add_output()->set_name(name);
  }
  for (const auto& [name, number] : body.scalars) {
    schema::TensorProto& tensor = *proto.add_initializer();
    tensor.set_name(name);
    tensor.set_data_type(kFloat);
    tensor.add_float_data(number);
  }
}

void write_attribute(const Attribute& attribute, AttributeProto& proto) {
  proto.set_name(attribute.name);
  if (const auto* integer = std::get_if<int>(&attribute.value)) {
    proto.set_type(AttributeProto::INT);
    proto.set_i(*integer);
  } else if (const auto* number = std::get_if<float>(&attribute.value)) {
    proto.set_type(AttributeProto::FLOAT);
    proto.set_f(*number);
  } else if (const auto* text = std::get_if<std::string>(&attribute.value)) {
    proto.set_type(AttributeProto::STRING);
    proto.set_s(*text);
  } else if (const auto* integers = std::get_if<Integers>(&attribute.value)) {
    proto.set_type(AttributeProto::INTS);
    proto.mutable_ints()->Add(integers->begin(), integers->end());
  } else if (const auto* floats = std::get_if<Floats>(&attribute.value)) {
    proto.set_type(AttributeProto::FLOATS);
    proto.mutable_floats()->Add(floats->begin(), floats->end());
  } else if (const auto* names = std::get_if<Names>(&attribute.value)) {
    proto.set_type(AttributeProto::STRINGS);
    proto.mutable_strings()->Add(names->begin(), names->end());
  } else if (const auto* body = std::get_if<std::shared_ptr<const Body>>(&attribute.value)) {
    proto.set_type(AttributeProto::GRAPH);
    write_body(**body, *proto.mutable_g());
  } else {
    proto.set_ref_attr_name(std::get<Reference>(attribute.value).name);
  }
}

void write_node(const NodeText& node, schema::NodeProto& proto) {
  const std::size_t colon = node.op.find(':');
  proto.set_domain(colon == std::string::npos ? "" : node.op.substr(0, colon));
  proto.set_op_type(node.op.substr(colon + 1));
  proto.set_name(node.outputs.front());
  proto.mutable_input()->Add(node.inputs.begin(), node.inputs.end());
  proto.mutable_output()->Add(node.outputs.begin(), node.outputs.end());
  for (const Attribute& attribute : node.attributes) {
    write_attribute(attribute, *proto.add_attribute());
  }
}

template <class Fill>
std::string initializer(const std::string& name, const Shape& shape, int type, Fill fill) {
  schema::ModelProto model;
  schema::TensorProto& tensor = *model.mutable_graph()->add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(type);
  tensor.mutable_dims()->Add(shape.begin(), shape.end());
  fill(tensor);
  return model.SerializeAsString();
}

}  // namespace

std::string ModelBuilder::input(const Shape& shape, int type) {
  schema::ModelProto model;
  schema::ValueInfoProto& input = *model.mutable_graph()->add_input();
  input.set_name(fresh_name());
  auto& tensor = *input.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(type);
  for (const std::int64_t extent : shape) {
    auto& axis = *tensor.mutable_shape()->add_dim();
    extent < 0 ? axis.set_dim_param("n") : axis.set_dim_value(extent);
  }
  parts_ += model.SerializeAsString();
  return input.name();
}

std::string ModelBuilder::floats(const Shape& shape, const Floats& values) {
  std::string name = fresh_name();
  parts_ += initializer(name, shape, kFloat, [&](schema::TensorProto& tensor) {
    tensor.mutable_float_data()->Add(values.begin(), values.end());
  });
  return name;
}

std::string ModelBuilder::random(const Shape& shape) {
  std::size_t count = 1;
  for (const std::int64_t extent : shape) {
    count *= static_cast<std::size_t>(extent);
  }
  return floats(shape, random_floats(count, static_cast<unsigned>(names_)));
}

std::string ModelBuilder::integers(const Shape& shape, const Integers& values, int type) {
  std::string name = fresh_name();
  parts_ += initializer(name, shape, type, [&](schema::TensorProto& tensor) {
    for (const std::int64_t value : values) {
      type == kInt64 ? tensor.add_int64_data(value)
                     : tensor.add_int32_data(static_cast<std::int32_t>(value));
    }
  });
  return name;
}

std::string ModelBuilder::strings(const Names& values) {
  std::string name = fresh_name();
  parts_ += initializer(name, {std::ssize(values)}, schema::TensorProto::STRING,
                        [&](schema::TensorProto& tensor) {
                          tensor.mutable_string_data()->Add(values.begin(), values.end());
                        });
  return name;
}

std::string ModelBuilder::raw(const Shape& shape, int type, const std::string& bytes) {
  std::string name = fresh_name();
  parts_ += initializer(name, shape, type,
                        [&](schema::TensorProto& tensor) { tensor.set_raw_data(bytes); });
  return name;
}

std::string ModelBuilder::external(const Shape& shape, const std::string& location,
                                   const std::string& offset) {
  std::string name = fresh_name();
  parts_ += initializer(name, shape, kFloat, [&](schema::TensorProto& tensor) {
    tensor.set_data_location(schema::TensorProto::EXTERNAL);
    for (const auto& [key, value] : {std::pair("location", location), {"offset", offset}}) {
      auto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
  });
  return name;
}

std::string ModelBuilder::node(const std::string& op, const Names& inputs,
                               const Attributes& attributes) {
  return outputs_of(op, inputs, 1, attributes).front();
}

Names ModelBuilder::outputs_of(const std::string& op, const Names& inputs, int count,
                               const Attributes& attributes) {
  Names outputs(static_cast<std::size_t>(count));
  std::ranges::generate(outputs, [&] { return fresh_name(); });
  add({op, inputs, outputs, attributes});
  return outputs;
}

void ModelBuilder::add(const NodeText& node) {
  schema::ModelProto model;
  write_node(node, *model.mutable_graph()->add_node());
  parts_ += model.SerializeAsString();
}

void ModelBuilder::list_as_input(const std::string& name) {
  schema::ModelProto model;
  model.mutable_graph()->add_input()->set_name(name);
  parts_ += model.SerializeAsString();
}

void ModelBuilder::import_opset(int version) {
  schema::ModelProto model;
  model.add_opset_import()->set_version(version);
  parts_ += model.SerializeAsString();
}

void ModelBuilder::function(const std::string& name, const std::vector<NodeText>& body,
                            const Attributes& defaults, int opset) {
  schema::ModelProto model;
  schema::FunctionProto& function = *model.add_functions();
  function.set_domain(name.starts_with(':') ? "" : "local");
  function.set_name(name.substr(name.starts_with(':') ? 1 : 0));
  if (opset != 0) {
    function.add_opset_import()->set_version(opset);
  }
  function.add_input("in");
  function.add_output("out");
  for (const NodeText& node : body) {
    write_node(node, *function.add_node());
  }
  for (const Attribute& attribute : defaults) {
    write_attribute(attribute, *function.add_attribute_proto());
  }
  parts_ += model.SerializeAsString();
}

std::string ModelBuilder::bytes(const Names& outputs) const {
  schema::ModelProto model;
  model.set_ir_version(12);
  for (const auto& [domain, version] : {std::pair("", opset_), {"ai.onnx.ml", 1}}) {
    auto& entry = *model.add_opset_import();
    entry.set_domain(domain);
    entry.set_version(version);
  }
  for (const std::string& name : outputs) {
    model.mutable_graph()->add_output()->set_name(name);
  }
  return parts_ + model.SerializeAsString();
}

import::Model ModelBuilder::model(const Names& outputs) const {
    return import::Model::from_bytes(bytes(outputs));
}  // namespace onnxverify::testing

graph::Graph ModelBuilder::lower(const std::string& output) const {
  return model({output}).lower();
}

std::string ModelBuilder::refusal(const std::string& output) const {
  try {
    static_cast<void>(lower(output));
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

Floats ModelBuilder::run(const std::string& output, const Floats& input) const {
  return testing::run(lower(output), input);
}

std::string ModelBuilder::primitives(const std::string& output) const {
  const graph::Graph graph = lower(output);
  std::string text;
  for (std::size_t id = 1; id < graph.nodes.size(); ++id) {
    text += id == 1 ? "" : " ";
    text += graph::primitive_name(graph.nodes[id].operation);
  }
  return text;
}

Floats run(const graph::Graph& graph, const Floats& input) {
  const reference::Tensor output = reference::run(graph, {input.begin(), input.end()});
  return {output.begin(), output.end()};
}

Floats random_floats(std::size_t count, unsigned seed) {
  std::mt19937 engine(seed);
  Floats values(count);
  std::ranges::generate(values, [&] { return static_cast<float>(engine() % 2001) / 1000 - 1; });
  return values;
}

Floats counting(std::size_t count) {
  Floats values(count);
  std::ranges::generate(values, [next = 0.0F]() mutable { return ++next; });
  return values;
}

bool near(const Floats& first, const Floats& second) {
  return std::ranges::equal(first, second,
                            [](float a, float b) { return std::abs(a - b) <= 1e-5F; });
}

}  // namespace onnxverify::testing
