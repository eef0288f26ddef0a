// Inlines model-local functions.
#include <algorithm>

#include "import/capacity.h"
#include "import/onnx_model.h"

namespace onnxverify::import {
namespace {

/// A call whose body is being copied.
struct Frame {
  const OnnxFunction* function = nullptr;
  OnnxNode call;
  /// Makes the body's own tensor names unique.
  std::string prefix;
  std::unordered_map<std::string, std::string> arguments;
  std::size_t next = 0;

  [[nodiscard]] std::string rename(const std::string& name) const {
    const auto argument = arguments.find(name);
    if (argument != arguments.end()) {
      return argument->second;
    }
    return name.empty() ? name : prefix + name;
  }

  /// The caller's attribute of that name, or else the function's default, or else null.
  [[nodiscard]] std::shared_ptr<const AttributeValue> attribute(const std::string& name) const {
    for (const std::vector<Attribute>* list : {&call.attributes, &function->defaults}) {
      if (const auto found = std::ranges::find(*list, name, &Attribute::name);
          found != list->end()) {
        return found->value;
      }
    }
    return nullptr;
  }
};

class Inliner {
 public:
  explicit Inliner(const OnnxFunctions& functions) : functions_(functions) {}

  void add(OnnxNode node) {
    place(std::move(node));
    while (!frames_.empty()) {
      Frame& frame = frames_.back();
      if (frame.next == frame.function->nodes.size()) {
        frames_.pop_back();
      } else {
        place(instantiate(frame.function->nodes[frame.next++], frame));
      }
    }
  }

  std::vector<OnnxNode> finish() { return std::move(nodes_); }

 private:
  void charge(std::size_t bytes) {
    bytes_ += bytes + sizeof(std::string);
    if (bytes_ > kMaxInlinedBytes) {
      refuse("the inlined functions are past the limit of {} bytes", kMaxInlinedBytes);
    }
  }

  void place(OnnxNode node) {
    if (++placed_ > kMaxNodes) {
      refuse("with its functions inlined the model is past the limit of {} nodes", kMaxNodes);
    }
    const auto found = functions_.find({node.domain, node.op_type, node.overload});
    if (found == functions_.end()) {
      nodes_.push_back(std::move(node));
    } else {
      enter(found->second, std::move(node));
    }
  }

  void enter(const OnnxFunction& function, OnnxNode call) {
    if (frames_.size() == kMaxFunctionDepth) {
      refuse("function `{}` is recursive, or nested past the limit of {}", call.op_type,
             kMaxFunctionDepth);
    }
    if (call.inputs.size() > function.inputs.size() ||
        call.outputs.size() > function.outputs.size()) {
      refuse("node `{}` has more inputs or outputs than function `{}`", call.name, call.op_type);
    }
    if (!call.captured.empty()) {
      refuse("node `{}` passes a subgraph to a function, which is not supported", call.name);
    }
    Frame frame{&function, std::move(call), fmt::format("function#{}/", placed_), {}};
    const OnnxNode& site = frame.call;
    for (std::size_t i = 0; i < function.inputs.size(); ++i) {
      charge(function.inputs[i].size());
      frame.arguments[function.inputs[i]] = i < site.inputs.size() ? site.inputs[i] : "";
    }
    for (std::size_t i = 0; i < site.outputs.size(); ++i) {
      const std::string& result = function.outputs[i];
      charge(result.size());
      if (!site.outputs[i].empty() && !frame.arguments.emplace(result, site.outputs[i]).second) {
        // The function returns one of its inputs, or one tensor twice.
        nodes_.push_back({site.name,
                          "Identity",
                          "",
                          "",
                          kNewestOpset,
                          {frame.rename(result)},
                          {site.outputs[i]},
                          {}});
      }
    }
    frames_.push_back(std::move(frame));
  }

  OnnxNode instantiate(OnnxNode node, const Frame& frame) {
    node.name = frame.call.name + "/" + node.name;
    charge(node.name.size() + node.op_type.size() + node.domain.size() + node.overload.size());
    for (std::vector<std::string>* names : {&node.inputs, &node.outputs}) {
      for (std::string& name : *names) {
        name = frame.rename(name);
        charge(name.size());
      }
    }
    for (const std::string& name : node.captured) {
      charge(name.size());
    }
    for (Attribute& attribute : node.attributes) {
      charge(attribute.name.size() + attribute.reference.size());
      if (!attribute.reference.empty()) {
        charge(frame.call.attributes.size() + frame.function->defaults.size());
        attribute.value = frame.attribute(attribute.reference);
      }
    }
    std::erase_if(node.attributes, [](const Attribute& attribute) { return !attribute.value; });
    return node;
  }

  const OnnxFunctions& functions_;
  std::vector<Frame> frames_;
  std::vector<OnnxNode> nodes_;
  std::size_t placed_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace

std::vector<OnnxNode> inline_functions(std::vector<OnnxNode> nodes,
                                       const OnnxFunctions& functions) {
  if (functions.empty()) {
    return nodes;
  }
  Inliner inliner(functions);
  for (OnnxNode& node : nodes) {
    inliner.add(std::move(node));
  }
  return inliner.finish();
}

}  // namespace onnxverify::import
