#include "api/graph_edits.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace onnxverify::api {
namespace {

using graph::Graph;
using graph::NodeId;

void shorten_if_uniform(std::vector<double>& values) {
  if (!values.empty() && std::ranges::adjacent_find(values, std::not_equal_to()) == values.end()) {
    values.resize(1);
  }
}

/// Appends the nodes of `part` to `whole`, reading `input` for its own. Returns its output.
NodeId append(Graph& whole, const Graph& part, NodeId input, const std::string& prefix) {
  const auto offset = static_cast<NodeId>(whole.nodes.size() - 1);
  const auto moved = [&](NodeId id) { return id == 0 ? input : id + offset; };
  for (const graph::Node& node : std::span(part.nodes).subspan(1)) {
    std::vector<NodeId> sources = node.inputs;
    std::ranges::transform(sources, sources.begin(), moved);
    whole.add(node.operation, std::move(sources), node.size, prefix + node.name);
  }
  return moved(part.output);
}

bool reads_all_in_order(const std::vector<std::uint32_t>& places, std::uint32_t inputs) {
  std::uint32_t next = 0;
  return places.size() == inputs &&
         std::ranges::all_of(places, [&](std::uint32_t place) { return place == next++; });
}

}  // namespace

Normalization make_normalization(std::span<const spec::Exact> mean,
                                 std::span<const spec::Exact> deviation) {
  Normalization normalization;
  for (const spec::Exact& value : mean) {
    const spec::Enclosure term = (-value).enclose();
    normalization.terms.values.push_back(term.lower);
    normalization.terms.roundings |= spec::is_float(term) ? 0U : 1U;
  }
  for (const spec::Exact& value : deviation) {
    // One rounding for the reciprocal, and one more if the divisor had to be rounded first.
    const spec::Enclosure divisor = value.enclose();
    normalization.factors.values.push_back(1 / divisor.lower);
    normalization.factors.roundings =
        std::max(normalization.factors.roundings, spec::is_float(divisor) ? 1U : 2U);
  }
  shorten_if_uniform(normalization.terms.values);
  shorten_if_uniform(normalization.factors.values);
  return normalization;
}

Graph with_normalization(Graph model, const Normalization& normalization) {
  if (normalization.terms.values.empty()) {
    return model;
  }
  const std::uint32_t size = model.input_size();
  Graph whole{{model.nodes.front()}, model.inputs, model.outputs, 0, model.fixed_inputs};
  const NodeId centered = whole.add(graph::Shift{normalization.terms}, {0}, size, "normalize");
  const NodeId scaled =
      whole.add(graph::Scale{normalization.factors}, {centered}, size, "normalize");
  whole.output = append(whole, model, scaled, "");
  return whole;
}

Graph join_graphs(std::span<const JoinedPart> parts, std::uint32_t inputs) {
  Graph whole;
  whole.add(graph::Input{}, {}, inputs, "inputs");
  whole.inputs.push_back({"inputs", {inputs}, 0, inputs});
  std::vector<NodeId> results;
  std::uint32_t outputs = 0;
  for (const JoinedPart& part : parts) {
    const std::string prefix = part.name.empty() ? "" : part.name + ": ";
    const NodeId input =
        reads_all_in_order(part.places, inputs)
            ? 0
            : whole.add(graph::Gather{part.places}, {0}, part.places.size(), prefix + "inputs");
    results.push_back(append(whole, *part.graph, input, prefix));
    for (const graph::FixedInput& fixed : part.graph->fixed_inputs) {
      whole.fixed_inputs.push_back({part.places[fixed.element], fixed.value});
    }
    for (const graph::Port& port : part.graph->outputs) {
      whole.outputs.push_back(
          {prefix + port.name, port.shape, outputs + port.offset, port.size, port.type});
    }
    outputs += part.graph->output_size();
  }
  whole.output = results.size() == 1 ? results.front()
                                     : whole.add(graph::Concat{}, results, outputs, "outputs");
  return whole;
}

}  // namespace onnxverify::api
