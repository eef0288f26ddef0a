#include "import/lowering.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "import/capacity.h"
#include "import/operators.h"
#include "import/schedule.h"
#include "import/views.h"

namespace onnxverify::import {
namespace {

/// The lowering of a node that has emitted primitives, until it is known which of them stay.
constexpr std::string_view kEmitted = "unused";

std::uint32_t input_size(const OnnxModel& model) {
  return model.inputs.back().offset + model.inputs.back().size;
}

Names given_tensors(const OnnxModel& model) {
  Names given;
  for (const auto& [name, tensor] : model.initializers) {
    given.insert(name);
  }
  for (const graph::Port& input : model.inputs) {
    if (!given.insert(input.name).second) {
      refuse("tensor `{}` is defined twice", input.name);
    }
  }
  return given;
}

Value fixed_value(const graph::Port& port, Type type, std::vector<float> values) {
  for (const float value : values) {
    if (std::isnan(value) || (!is_float(type) && !is_number_of(type, value))) {
      refuse("input `{}` is {}, so it cannot be {}", port.name, traits(type).name, value);
    }
  }
  return is_float(type) ? make_floats(std::move(values), port.shape)
                        : make_integers({values.begin(), values.end()}, port.shape, type);
}

/// "Dense, Shift", with a count for a primitive that comes up again.
std::string describe(const std::vector<std::string_view>& primitives) {
  std::vector<std::pair<std::string_view, std::size_t>> counts;
  for (const std::string_view primitive : primitives) {
    auto found = std::ranges::find_if(counts, [&](const auto& c) { return c.first == primitive; });
    if (found == counts.end()) {
      found = counts.insert(found, {primitive, 0});
    }
    ++found->second;
  }
  std::string text;
  for (const auto& [primitive, count] : counts) {
    text += fmt::format("{}{}", text.empty() ? "" : ", ", primitive);
    text += count > 1 ? fmt::format(" x{}", count) : "";
  }
  return text;
}

class Lowering {
 public:
  Lowering(const OnnxModel& model, const Options& options)
      : model_(model), builder_(input_size(model)), outputs_(model.outputs) {
    outputs_.insert(outputs_.end(), options.extra_outputs.begin(), options.extra_outputs.end());
    order_ = schedule(model.nodes, given_tensors(model), outputs_, scope_);
    for (const OnnxNode& node : model.nodes) {
      result_.nodes.push_back({node.name, node.op_type, "unused"});
    }
    for (const auto& [name, tensor] : model.initializers) {
      if (tensor.problem.empty()) {
        scope_.values.emplace(name, tensor.value);
      }
    }
  }

  void bind_inputs(const std::vector<graph::FixedInput>& listed, bool default_to_zero) {
    std::map<std::uint32_t, float> fixed;
    for (const auto& [element, value] : listed) {
      if (element >= input_size(model_)) {
        refuse("the model has no input element {}", element);
      }
      fixed[element] = value;
    }
    const Value joined = make_variable(0, {input_size(model_)});
    for (std::size_t i = 0; i < model_.inputs.size(); ++i) {
      const graph::Port& port = model_.inputs[i];
      const auto begin = fixed.lower_bound(port.offset);
      const auto end = fixed.lower_bound(port.offset + port.size);
      const bool complete = std::distance(begin, end) == port.size;
      if (!complete && port.type == graph::ElementType::Float) {
        const Value part = port.size == joined.size()
                               ? joined
                               : take(builder_, joined, 0, sequence(port.size, port.offset));
        scope_.values.emplace(port.name, reshape(part, port.shape));
      } else if (complete || default_to_zero) {
        std::vector<float> values(port.size);
        std::for_each(begin, end, [&](const auto& x) { values[x.first - port.offset] = x.second; });
        fix_input(port, model_.input_types[i], std::move(values));
      } else {
        refuse("input `{}` is {}, so each of its elements needs one fixed value", port.name,
               traits(model_.input_types[i]).name);
      }
    }
  }

  Inspection run() {
    for (const std::size_t position : order_) {
      try {
        lower_node(position);
      } catch (const LimitError&) {
        throw;
      } catch (const Error& error) {
        reject(position, error.what());
        for (const std::string& name : model_.nodes[position].outputs) {
          scope_.values.erase(name);
        }
      }
    }
    finish();
    result_.graph.inputs = model_.inputs;
    result_.graph.fixed_inputs = std::move(fixed_inputs_);
    return std::move(result_);
  }

 private:
  void fix_input(const graph::Port& port, Type type, std::vector<float> values) {
    for (std::uint32_t j = 0; j < port.size; ++j) {
      fixed_inputs_.push_back({port.offset + j, values[j]});
    }
    scope_.values.emplace(port.name, fixed_value(port, type, std::move(values)));
  }

  void reject(std::size_t position, std::string_view reason) {
    if (position >= model_.nodes.size()) {
      result_.unsupported.push_back(fmt::format("the outputs: {}", reason));
    } else if (NodeReport& node = result_.nodes[position]; node.lowering != "unsupported") {
      node.lowering = "unsupported";
      result_.unsupported.push_back(
          fmt::format("node `{}` ({}): {}", node.name, node.op_type, reason));
    }
  }

  /// Whether the tensor has been lowered. Refuses one that is stored in a form we cannot read.
  [[nodiscard]] bool is_ready(const std::string& name) const {
    const auto stored = model_.initializers.find(name);
    if (stored != model_.initializers.end() && !stored->second.problem.empty()) {
      refuse("tensor `{}`: {}", name, stored->second.problem);
    }
    return scope_.values.contains(name);
  }

  void lower_node(std::size_t position) {
    const OnnxNode& node = model_.nodes[position];
    const Operator& row = find_operator(node);
    std::string& lowering = result_.nodes[position].lowering;
    bool ready = true;
    for (const std::string& name : node.inputs) {
      ready = (name.empty() || is_ready(name)) && ready;
    }
    if (!ready) {
      lowering = "not reached";
      return;
    }
    builder_.set_origin({position, node.name});
    const std::size_t nodes_before = builder_.node_count();
    if (apply(row, node, scope_, builder_).is_constant()) {
      lowering = "folded";
    } else {
      lowering = builder_.node_count() == nodes_before ? "view" : kEmitted;
    }
  }

  /// Joins the outputs that could be lowered.
  NodeId emit_outputs(std::vector<graph::Port>& ports) {
    std::vector<NodeId> parts;
    std::size_t offset = 0;
    for (const std::string& name : outputs_) {
      if (!is_ready(name)) {
        continue;
      }
      builder_.set_origin({model_.nodes.size(), name});
      const Value& value = scope_.values.at(name);
      ports.push_back({name, value.shape, static_cast<std::uint32_t>(offset),
                       static_cast<std::uint32_t>(value.size()), element_type(value.type)});
      if (value.size() == 0) {
        refuse("output `{}` is empty", name);
      }
      parts.push_back(builder_.materialize(value));
      offset += value.size();
    }
    if (parts.size() < 2) {
      return parts.empty() ? 0 : parts[0];
    }
    builder_.set_origin({model_.nodes.size(), "outputs"});
    return builder_.emit(graph::Concat{}, parts, offset);
  }

  void finish() {
    std::vector<graph::Port> ports;
    const NodeId output = emit_outputs(ports);
    const bool whole = result_.unsupported.empty();
    Builder::Result built = builder_.finish(output, !whole);
    report_primitives(built);
    for (const auto& [position, reason] : built.refusals) {
      reject(position, reason);
    }
    if (result_.unsupported.empty()) {
      result_.graph = std::move(built.graph);
      result_.graph.outputs = std::move(ports);
    }
  }

  void report_primitives(const Builder::Result& built) {
    const std::size_t count = model_.nodes.size();
    std::vector<std::vector<std::string_view>> primitives(count);
    for (std::size_t id = 0; id < built.origins.size(); ++id) {
      if (built.origins[id] < count) {
        primitives[built.origins[id]].push_back(
            graph::primitive_name(built.graph.nodes[id].operation));
      }
    }
    // A node whose primitives were all dropped went into the first reader that has some.
    std::vector<std::size_t> owners(count, count);
    std::for_each(order_.rbegin(), order_.rend(), [&](std::size_t position) {
      std::string& lowering = result_.nodes[position].lowering;
      if (!primitives[position].empty() && lowering != "unsupported") {
        lowering = describe(primitives[position]);
        owners[position] = position;
      } else if (lowering == kEmitted && owners[position] != count) {
        lowering = "part of " + model_.nodes[owners[position]].name;
      }
      for (const std::string& name : model_.nodes[position].inputs) {
        // An initializer that cannot be read may share its name with a tensor of a subgraph.
        const auto found = scope_.producers.find(name);
        if (found != scope_.producers.end() && !model_.initializers.contains(name)) {
          owners[static_cast<std::size_t>(found->second - model_.nodes.data())] = owners[position];
        }
      }
    });
  }

  const OnnxModel& model_;
  Builder builder_;
  Scope scope_;
  std::vector<std::string> outputs_;
  std::vector<std::size_t> order_;
  std::vector<graph::FixedInput> fixed_inputs_;
  Inspection result_;
};

}  // namespace

Inspection lower_model(const OnnxModel& model, const Options& options, bool default_to_zero) {
  Lowering lowering(model, options);
  lowering.bind_inputs(options.fixed_inputs, default_to_zero);
  return lowering.run();
}

}  // namespace onnxverify::import
