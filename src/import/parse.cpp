// Protobuf messages to an OnnxModel. Each tensor's bytes are released as soon as they are decoded.
#include <algorithm>
#include <cctype>
#include <utility>

#include "import/capacity.h"
#include "import/onnx_model.h"
#include "import/operators.h"
#include "import/tensor_data.h"
#include "onnxverify_schema.pb.h"

namespace onnxverify::import {
namespace {

template <class Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;
using Opsets = std::map<std::string, std::int64_t>;

template <class T, class Field>
std::vector<T> to_vector(const Field& field) {
  return std::vector<T>(field.begin(), field.end());
}

std::string domain_name(const std::string& domain) {
  return domain == "ai.onnx" ? "" : domain;
}

/// The imports, over those that are `inherited`.
Opsets read_opsets(const Repeated<schema::OperatorSetIdProto>& imports, const Opsets& inherited) {
  Opsets last;
  Opsets highest;
  for (const auto& entry : imports) {
    const std::string domain = domain_name(entry.domain());
    last[domain] = entry.version();
    highest[domain] = std::max(highest[domain], entry.version());
  }
  if (const auto own = last.find(""); own != last.end()) {
    // The specification binds to the highest, and ONNX Runtime to the last.
    if (own->second < highest[""]) {
      refuse("it imports both opset {} and opset {}; keep one", highest[""], own->second);
    }
    if (own->second < kOldestOpset || own->second > kNewestOpset) {
      refuse("opset {} is not supported; export the model with an opset from {} to {}", own->second,
             kOldestOpset, kNewestOpset);
    }
  }
  last.insert(inherited.begin(), inherited.end());
  return last;
}

/// A tensor that keeps its numbers in the field for their type.
Value read_listed(const schema::TensorProto& proto, const Shape& shape, Type type) {
  const auto listed = [&](const auto& field) -> const auto& {
    if (static_cast<std::size_t>(field.size()) != size_of(shape)) {
      refuse("it has {} numbers, but its shape is {}", field.size(), to_text(shape));
    }
    return field;
  };
  switch (type) {
    case Type::Float:
      return make_floats(to_vector<float>(listed(proto.float_data())), shape);
    case Type::Double:
      return decode_doubles(to_vector<double>(listed(proto.double_data())), shape);
    case Type::Int64:
      return make_integers(to_vector<std::int64_t>(listed(proto.int64_data())), shape, type);
    case Type::String:
      return make_labels(to_vector<std::string>(listed(proto.string_data())), shape);
    case Type::Uint32:
    case Type::Uint64:
      return make_integers(to_vector<std::int64_t>(listed(proto.uint64_data())), shape, type);
    case Type::Uint4:
    case Type::Int4:
      return decode_raw(std::string(proto.int32_data().begin(), proto.int32_data().end()), shape,
                        type);
    default:
      return make_integers(to_vector<std::int64_t>(listed(proto.int32_data())), shape, type);
  }
}

Value read_numbers(const schema::TensorProto& proto, Type type, ExternalData& external) {
  const auto shape = to_vector<std::int64_t>(proto.dims());
  if (proto.has_segment()) {
    refuse("it is stored in segments, which is not supported");
  }
  if (type == Type::String) {
    return read_listed(proto, shape, type);
  }
  if (proto.data_location() == schema::TensorProto::EXTERNAL) {
    std::map<std::string, std::string> entries;
    for (const auto& entry : proto.external_data()) {
      entries[entry.key()] = entry.value();
    }
    return decode_raw(external.read(entries, raw_size(shape, type)), shape, type);
  }
  return proto.has_raw_data() ? decode_raw(proto.raw_data(), shape, type)
                              : read_listed(proto, shape, type);
}

Tensor read_tensor(schema::TensorProto& stored, ExternalData& external) {
  const schema::TensorProto proto = std::move(stored);
  Type type = Type::String;
  try {
    if (proto.data_type() != schema::TensorProto::STRING) {
      type = type_from_onnx(proto.data_type());
    }
  } catch (const Error& error) {
    return {{}, error.what()};
  }
  try {
    Value value = read_numbers(proto, type, external);
    const TypeTraits& range = traits(type);
    for (const std::int64_t number : value.numbers->integers) {
      if (number < range.lowest || number > range.highest) {
        refuse("it holds a number outside the range of {}", range.name);
      }
    }
    return {std::move(value), {}};
  } catch (const Error& error) {
    refuse("tensor `{}`: {}", proto.name(), error.what());
  }
}

std::vector<OnnxNode> read_nodes(Repeated<schema::NodeProto>& protos, const Opsets& opsets,
                                 ExternalData& external);

std::vector<std::string> names_of(const Repeated<schema::ValueInfoProto>& tensors) {
  std::vector<std::string> names;
  for (const auto& tensor : tensors) {
    names.push_back(tensor.name());
  }
  return names;
}

using Initializers = std::vector<std::pair<std::string, Tensor>>;

Initializers read_initializers(schema::GraphProto& graph, ExternalData& external) {
  Initializers initializers;
  for (auto& tensor : *graph.mutable_initializer()) {
    std::string name = tensor.name();
    initializers.emplace_back(std::move(name), read_tensor(tensor, external));
  }
  for (const auto& tensor : graph.sparse_initializer()) {
    initializers.emplace_back(tensor.values().name(),
                              Tensor{{}, "sparse storage is not supported"});
  }
  return initializers;
}

std::set<std::string> undefined_names(const Subgraph& subgraph) {
  std::set<std::string> names(subgraph.outputs.begin(), subgraph.outputs.end());
  std::vector<std::string> defined = subgraph.inputs;
  for (const OnnxNode& node : subgraph.nodes) {
    names.insert(node.inputs.begin(), node.inputs.end());
    defined.insert(defined.end(), node.outputs.begin(), node.outputs.end());
  }
  for (const std::string& name : defined) {
    names.erase(name);
  }
  names.erase("");
  return names;
}

/// The recursion ends, since protobuf refuses messages that nest over 100 deep.
SharedSubgraph read_subgraph(schema::GraphProto& graph, const Opsets& opsets,
                             ExternalData& external) {
  Subgraph subgraph{names_of(graph.input()),
                    names_of(graph.output()),
                    read_nodes(*graph.mutable_node(), opsets, external),
                    {}};
  for (auto& [name, tensor] : read_initializers(graph, external)) {
    const Attribute value{"value", "", std::make_shared<AttributeValue>(std::move(tensor))};
    subgraph.nodes.push_back({name, "Constant", "", "", kNewestOpset, {}, {name}, {value}});
  }
  for (const auto& input : graph.input()) {
    if (input.type().tensor_type().shape().dim_size() > 0) {
      subgraph.inputs_with_axes.insert(input.name());
    }
  }
  subgraph.captured = undefined_names(subgraph);
  return std::make_shared<const Subgraph>(std::move(subgraph));
}

void add_captured_inputs(OnnxNode& node) {
  std::set<std::string> names;
  for (const Attribute& attribute : node.attributes) {
    if (const auto* subgraph = std::get_if<SharedSubgraph>(attribute.value.get())) {
      names.insert((*subgraph)->captured.begin(), (*subgraph)->captured.end());
    }
  }
  node.captured = to_vector<std::string>(names);
  node.inputs.insert(node.inputs.end(), names.begin(), names.end());
}

AttributeValue read_attribute_value(schema::AttributeProto& proto, const Opsets& opsets,
                                    ExternalData& external) {
  switch (proto.type()) {
    case schema::AttributeProto::INT:
      return proto.i();
    case schema::AttributeProto::FLOAT:
      return proto.f();
    case schema::AttributeProto::STRING:
      return proto.s();
    case schema::AttributeProto::INTS:
      return to_vector<std::int64_t>(proto.ints());
    case schema::AttributeProto::FLOATS:
      return to_vector<float>(proto.floats());
    case schema::AttributeProto::STRINGS:
      return to_vector<std::string>(proto.strings());
    case schema::AttributeProto::TENSOR:
      return read_tensor(*proto.mutable_t(), external);
    case schema::AttributeProto::GRAPH:
      return read_subgraph(*proto.mutable_g(), opsets, external);
    default:
      return {};
  }
}

std::vector<Attribute> read_attributes(Repeated<schema::AttributeProto>& protos,
                                       const Opsets& opsets, ExternalData& external) {
  std::vector<Attribute> attributes;
  for (auto& proto : protos) {
    Attribute& attribute = attributes.emplace_back();
    attribute.name = proto.name();
    attribute.reference = proto.ref_attr_name();
    if (attribute.reference.empty()) {
      attribute.value =
          std::make_shared<AttributeValue>(read_attribute_value(proto, opsets, external));
    }
  }
  return attributes;
}

std::vector<OnnxNode> read_nodes(Repeated<schema::NodeProto>& protos, const Opsets& opsets,
                                 ExternalData& external) {
  if (static_cast<std::size_t>(protos.size()) > kMaxNodes) {
    refuse("the model is past the limit of {} nodes", kMaxNodes);
  }
  std::vector<OnnxNode> nodes;
  nodes.reserve(static_cast<std::size_t>(protos.size()));
  for (auto& proto : protos) {
    OnnxNode& node = nodes.emplace_back();
    node.op_type = proto.op_type();
    node.name =
        proto.name().empty() ? fmt::format("{}_{}", node.op_type, nodes.size() - 1) : proto.name();
    node.domain = domain_name(proto.domain());
    node.overload = proto.overload();
    const auto opset = opsets.find(node.domain);
    node.opset = opset == opsets.end() ? 0 : opset->second;
    node.inputs = to_vector<std::string>(proto.input());
    node.outputs = to_vector<std::string>(proto.output());
    node.attributes = read_attributes(*proto.mutable_attribute(), opsets, external);
    add_captured_inputs(node);
  }
  return nodes;
}

OnnxFunctions read_functions(schema::ModelProto& model, const Opsets& opsets,
                             ExternalData& external) {
  OnnxFunctions functions;
  for (auto& proto : *model.mutable_functions()) {
    const Opsets own = read_opsets(proto.opset_import(), opsets);
    OnnxFunction function{to_vector<std::string>(proto.input()),
                          to_vector<std::string>(proto.output()),
                          read_attributes(*proto.mutable_attribute_proto(), own, external),
                          read_nodes(*proto.mutable_node(), own, external)};
    const std::vector<std::string> key{domain_name(proto.domain()), proto.name(), proto.overload()};
    if (is_supported(key[0], key[1])) {
      refuse("function `{}` has the name of an operator, and runtimes disagree on which is meant",
             proto.name());
    }
    if (!functions.emplace(key, std::move(function)).second) {
      refuse("function `{}` is defined twice", proto.name());
    }
  }
  return functions;
}

bool names_a_batch(std::string name) {
  std::ranges::transform(name, name.begin(),
                         [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  return name.find("batch") != std::string::npos;
}

Shape read_shape(const schema::TypeProto::Tensor& type) {
  if (!type.has_shape()) {
    refuse("it has no shape; export the model with fixed shapes");
  }
  Shape shape;
  for (const auto& axis : type.shape().dim()) {
    if (axis.dim_value() <= 0 && !shape.empty() && !names_a_batch(axis.dim_param())) {
      refuse("axis {} has no fixed size, and only the batch axis may be dynamic", shape.size());
    }
    shape.push_back(std::max<std::int64_t>(axis.dim_value(), 1));
  }
  return shape;
}

void add_input(const std::string& name, const Shape& shape, Type type, OnnxModel& model) {
  if (type == Type::Double || type == Type::String) {
    refuse("element type {} is not supported; export the model in float32", traits(type).name);
  }
  const auto size = static_cast<std::uint32_t>(size_of(shape));
  const std::uint32_t offset =
      model.inputs.empty() ? 0 : model.inputs.back().offset + model.inputs.back().size;
  if (offset + size > kMaxTensorElements) {
    refuse("the inputs together are past the limit of {} elements", kMaxTensorElements);
  }
  model.inputs.push_back({name, shape, offset, size, element_type(type)});
  model.input_types.push_back(type);
}

void read_input(const schema::ValueInfoProto& proto, OnnxModel& model) {
  if (!proto.type().has_tensor_type()) {
    refuse("it is not a tensor");
  }
  const Type type = type_from_onnx(proto.type().tensor_type().elem_type());
  add_input(proto.name(), read_shape(proto.type().tensor_type()), type, model);
}

void read_ports(const schema::GraphProto& graph, OnnxModel& model) {
  for (const auto& input : graph.input()) {
    model.listed_inputs.push_back(input.name());
    try {
      if (!model.initializers.contains(input.name())) {
        read_input(input, model);
      }
    } catch (const Error& error) {
      refuse("input `{}`: {}", input.name(), error.what());
    }
  }
  model.outputs = names_of(graph.output());
  if (model.inputs.empty() || model.outputs.empty()) {
    refuse("the model has no {}", model.inputs.empty() ? "inputs" : "outputs");
  }
}

}  // namespace

OnnxModel without_defaults(OnnxModel model) {
  const std::vector<graph::Port> ports = std::exchange(model.inputs, {});
  const std::vector<Type> types = std::exchange(model.input_types, {});
  std::size_t next = 0;
  for (const std::string& name : model.listed_inputs) {
    const auto stored = model.initializers.find(name);
    if (stored == model.initializers.end()) {
      add_input(name, ports[next].shape, types[next], model);
      ++next;
    } else if (stored->second.problem.empty()) {
      add_input(name, stored->second.value.shape, stored->second.value.type, model);
    } else {
      refuse("input `{}`: {}", name, stored->second.problem);
    }
  }
  for (const std::string& name : model.listed_inputs) {
    model.initializers.erase(name);
  }
  return model;
}

OnnxModel parse_model(std::string bytes, const std::optional<std::filesystem::path>& folder) {
  if (bytes.size() > kMaxFileBytes) {
    refuse("the model is past the limit of {} bytes", kMaxFileBytes);
  }
  schema::ModelProto proto;
  if (!proto.ParseFromString(bytes) || !proto.has_graph() || proto.opset_import().empty()) {
    refuse("not an ONNX model, or cut short or damaged");
  }
  std::string().swap(bytes);

  const Opsets opsets = read_opsets(proto.opset_import(), {});
  OnnxModel model;
  ExternalData external(folder);
  schema::GraphProto& graph = *proto.mutable_graph();
  for (auto& [name, tensor] : read_initializers(graph, external)) {
    if (!model.initializers.emplace(name, std::move(tensor)).second) {
      refuse("tensor `{}` is defined twice", name);
    }
  }
  read_ports(graph, model);
  const OnnxFunctions functions = read_functions(proto, opsets, external);
  model.nodes = inline_functions(read_nodes(*graph.mutable_node(), opsets, external), functions);
  model.external_files = external.files();
  return model;
}

}  // namespace onnxverify::import
