// If and Loop, where constants decide what runs.
//
// Each run of a subgraph is a copy of its nodes, lowered among the model's own, so that patterns
// are seen across its edge. Runtimes inline such a branch too, and then fuse across it.
#include <algorithm>
#include <cmath>

#include "import/capacity.h"
#include "import/operators.h"
#include "import/schedule.h"
#include "import/views.h"

namespace onnxverify::import {
namespace {

using Strings = std::vector<std::string>;

/// The names that a subgraph's tensors have in one run.
class Renaming {
 public:
  /// An empty argument gets a name of its own.
  Renaming(Call& call, const Subgraph& subgraph, const Strings& arguments)
      : builder_(call.builder()), prefix_(fmt::format("subgraph#{}/", call.scope().runs.size())) {
    const OnnxNode& node = call.node();
    for (const std::string& name : subgraph.captured) {
      const auto found = std::ranges::lower_bound(node.captured, name);
      if (found == node.captured.end() || *found != name) {
        refuse("its subgraph has no tensor `{}`", name);
      }
      outer_[name] = *(node.inputs.end() - (node.captured.end() - found));
    }
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (!arguments[i].empty() && !subgraph.inputs[i].empty()) {
        outer_[subgraph.inputs[i]] = arguments[i];
      }
    }
  }

  [[nodiscard]] Strings operator()(Strings names) const {
    for (std::string& name : names) {
      const std::size_t length = name.size();
      if (const auto outer = outer_.find(name); outer != outer_.end()) {
        name = outer->second;
      } else if (!name.empty()) {
        name.insert(0, prefix_);
      }
      builder_.charge((sizeof(std::string) + length + name.size()) / 4);
    }
    return names;
  }

 private:
  Builder& builder_;
  std::string prefix_;
  std::unordered_map<std::string_view, std::string_view> outer_;
};

/// The bytes that a copy of the node takes, without the names of its inputs and outputs.
std::size_t bytes_of(const OnnxNode& node) {
  std::size_t bytes =
      node.name.size() + node.op_type.size() + node.domain.size() + node.overload.size();
  for (const Attribute& attribute : node.attributes) {
    bytes += sizeof(attribute) + attribute.name.size() + attribute.reference.size();
  }
  for (const std::string& name : node.captured) {
    bytes += sizeof(std::string) + name.size();
  }
  return bytes;
}

/// A copy whose `inputs` go on with the tensors that it captures.
const Subgraph& copy_for_run(Call& call, const Subgraph& subgraph, const Strings& arguments) {
  Scope& scope = call.scope();
  scope.nodes_in_runs += subgraph.nodes.size();
  if (scope.runs.size() == kMaxSubgraphRuns || scope.nodes_in_runs > kMaxNodes) {
    throw LimitError(fmt::format("node `{}`: subgraphs are past the limit of {} runs or {} nodes",
                                 call.node().name, kMaxSubgraphRuns, kMaxNodes));
  }
  const Renaming rename(call, subgraph, arguments);
  Strings given = subgraph.inputs;
  given.insert(given.end(), subgraph.captured.begin(), subgraph.captured.end());
  Subgraph copy{rename(std::move(given)), rename(subgraph.outputs), subgraph.nodes, {}};
  for (OnnxNode& node : copy.nodes) {
    call.builder().charge(bytes_of(node) / 4);
    node.run = scope.runs.size() + 1;
    node.inputs = rename(std::move(node.inputs));
    node.outputs = rename(std::move(node.outputs));
  }
  return scope.runs.emplace_back(std::move(copy));
}

/// Lowers a subgraph on `constants` and then the tensors `arguments`, and names its results.
const Strings& run(Call& call, const Subgraph& subgraph, const std::vector<Value>& constants,
                   Strings arguments, std::size_t results) {
  arguments.insert(arguments.begin(), constants.size(), "");
  if (subgraph.inputs.size() != arguments.size() || subgraph.outputs.size() != results) {
    refuse("its subgraph has {} inputs and {} outputs, not {} and {}", subgraph.inputs.size(),
           subgraph.outputs.size(), arguments.size(), results);
  }
  Scope& scope = call.scope();
  const Subgraph& copy = copy_for_run(call, subgraph, arguments);
  for (std::size_t i = 0; i < constants.size(); ++i) {
    // The specification makes it a scalar, and ONNX Runtime gives it the declared rank.
    if (subgraph.inputs_with_axes.contains(subgraph.inputs[i])) {
      refuse("its body's input `{}` must be declared a scalar: runtimes disagree otherwise",
             subgraph.inputs[i]);
    }
    if (scope.producers.contains(copy.inputs[i]) ||
        !scope.values.emplace(copy.inputs[i], constants[i]).second) {
      refuse("tensor `{}` is defined twice", copy.inputs[i]);
    }
  }
  Names given(copy.inputs.begin(), copy.inputs.end());
  given.erase("");
  for (const std::size_t position : schedule(copy.nodes, given, copy.outputs, scope)) {
    const OnnxNode& node = copy.nodes[position];
    try {
      apply(find_operator(node), node, scope, call.builder());
    } catch (const LimitError&) {
      throw;
    } catch (const Error& error) {
      refuse("in its subgraph, node `{}` ({}): {}", node.name, node.op_type, error.what());
    }
  }
  return copy.outputs;
}

/// Makes output `i` the tensor of that name, which must last as long as the scope.
void pass_on(Call& call, std::size_t i, std::string_view name) {
  Scope& scope = call.scope();
  if (call.has_output(i)) {
    scope.add_alias(call.node().outputs[i], name);
    call.set_output(i, scope.values.at(name));
  }
}

bool holds(const Value& condition) {
  if (!condition.is_constant()) {
    refuse("its condition depends on the input, and only a constant one is supported");
  }
  if (condition.type != Type::Bool || condition.size() != 1) {
    refuse("its condition must be one bool");
  }
  return condition.integer(0) != 0;
}

Value stack(Builder& builder, const std::vector<Value>& parts) {
  if (parts.empty()) {
    refuse("it has a scan output and no iteration, which is not supported");
  }
  Shape shape = parts[0].shape;
  if (std::ranges::any_of(parts, [&](const Value& part) { return part.shape != shape; })) {
    refuse("a scan output changes its shape between iterations");
  }
  shape.insert(shape.begin(), std::ssize(parts));
  return reshape(join(builder, parts), shape);
}

/// What a Loop has computed so far.
struct Progress {
  /// The tensors that go from one iteration to the next.
  std::vector<std::string_view> carried;
  /// For each scan output, its value in each iteration.
  std::vector<std::vector<Value>> scans;
};

/// Returns whether the body asks for another iteration.
bool iterate(Call& call, const Subgraph& body, std::int64_t iteration, Progress& progress) {
  const std::vector<Value> constants{make_integers({iteration}, {}),
                                     make_integers({1}, {}, Type::Bool)};
  const Strings& results =
      run(call, body, constants, {progress.carried.begin(), progress.carried.end()},
          1 + call.output_count());
  auto next = results.begin() + 1;
  for (std::string_view& name : progress.carried) {
    name = *next++;
  }
  for (std::vector<Value>& scan : progress.scans) {
    call.builder().charge(sizeof(Value));
    scan.push_back(call.scope().values.at(*next++));
  }
  return holds(call.scope().values.at(results[0]));
}

}  // namespace

Value lower_if(Call& call) {
  const Subgraph& yes = *call.required<SharedSubgraph>("then_branch");
  const Subgraph& no = *call.required<SharedSubgraph>("else_branch");
  const Strings& results = run(call, holds(call.input(0)) ? yes : no, {}, {}, call.output_count());
  for (std::size_t i = 0; i < results.size(); ++i) {
    pass_on(call, i, results[i]);
  }
  return call.scope().values.at(results[0]);
}

Value lower_loop(Call& call) {
  const Subgraph& body = *call.required<SharedSubgraph>("body");
  const double trips =
      call.has_input(0) ? call.exact_scalar(0, "the trip count").real(0) : INFINITY;
  Progress progress;
  for (std::size_t i = 2; i < call.input_count(); ++i) {
    call.input(i);
    progress.carried.emplace_back(call.node().inputs[i]);
  }
  const std::size_t carried = progress.carried.size();
  if (call.output_count() < carried) {
    refuse("it carries {} tensors and has {} outputs", carried, call.output_count());
  }
  progress.scans.resize(call.output_count() - carried);
  bool goes_on = !call.has_input(1) || holds(call.input(1));
  std::int64_t done = 0;
  for (; goes_on && static_cast<double>(done) < trips; ++done) {
    goes_on = iterate(call, body, done, progress);
  }
  // The specification then ignores the body's condition, and ONNX Runtime obeys it.
  if (!call.has_input(1) && static_cast<double>(done) < trips) {
    refuse("its body stops it though it has no condition, and runtimes disagree on the result");
  }
  for (std::size_t i = 0; i < call.output_count(); ++i) {
    if (i < carried) {
      pass_on(call, i, progress.carried[i]);
    } else if (i > 0 && call.needs_output(i)) {
      call.set_output(i, stack(call.builder(), progress.scans[i - carried]));
    }
  }
  return carried > 0 ? call.scope().values.at(progress.carried[0])
                     : stack(call.builder(), progress.scans[0]);
}

}  // namespace onnxverify::import
