#include <fmt/format.h>

#include <utility>

#include "api/fixed_inputs.h"
#include "api/loaded_model.h"
#include "api/tensors.h"
#include "core/backward.h"
#include "core/forward.h"
#include "export/compiled_image.h"
#include "onnxverify/onnxverify.h"
#include "search/verify.h"

namespace onnxverify {
namespace {

/// The values that `input` has for the non-float inputs.
std::vector<graph::FixedInput> non_float_values(const api::LoadedModel& model,
                                                std::span<const float> input) {
  std::vector<graph::FixedInput> fixed;
  for (const graph::Port& port : model.onnx().inputs()) {
    if (port.type == graph::ElementType::Float) {
      continue;
    }
    for (std::uint32_t i = port.offset; i < port.offset + port.size; ++i) {
      if (!api::fits_type(port.type, input[i])) {
        throw Error(fmt::format("{}: {} is not a float input, and cannot be {}", model.name(),
                                spec::element_name(model.onnx().inputs(), i), input[i]));
      }
      fixed.push_back({i, input[i]});
    }
  }
  return fixed;
}

std::optional<Inspection::Footprint> measure_footprint(const graph::Graph& graph) {
  const exporter::Brief brief = exporter::empty_brief(graph);
  try {
    const exporter::CompiledImage intervals(graph, brief, {ONNXVERIFY_INTERVALS, 0, {}});
    const exporter::CompiledImage crown(graph, brief, {ONNXVERIFY_CROWN, 0, {}});
    return Inspection::Footprint{crown.words().size_bytes(), intervals.workspace_bytes(),
                                 crown.workspace_bytes(), crown.most_work().front(),
                                 crown.most_work().back()};
  } catch (const Error&) {
    return std::nullopt;  // Too large.
  }
}

}  // namespace

std::string_view version() {
  return ONNXVERIFY_VERSION;
}

Model::Model(std::shared_ptr<const api::LoadedModel> loaded) : loaded_(std::move(loaded)) {}

Model Model::from_file(const std::filesystem::path& path) {
  return Model(std::make_shared<api::LoadedModel>(import::Model::from_file(path), path.string()));
}

Model Model::from_bytes(std::string bytes, std::string name) {
  const certificate::Digest digest = certificate::digest_of(bytes);
  import::Model onnx = import::Model::from_bytes(std::move(bytes), name);
  return Model(std::make_shared<api::LoadedModel>(std::move(onnx), std::move(name), digest));
}

std::vector<Tensor> Model::inputs() const {
  return api::to_tensors(loaded_->onnx().inputs());
}

std::vector<float> Model::evaluate(std::span<const float> input, Arithmetic arithmetic) const {
  if (const std::size_t size = spec::total_size(loaded_->onnx().inputs()); input.size() != size) {
    throw Error(fmt::format("{} takes {}, not {}", loaded_->name(), spec::counted(size, "input"),
                            input.size()));
  }
  const auto network = loaded_->network({{non_float_values(*loaded_, input), {}}, {}});
  return search::evaluate(network->plan, input, arithmetic);
}

std::vector<std::filesystem::path> Model::external_files() const {
  return loaded_->onnx().external_files();
}

Inspection Model::inspect() const {
  import::Inspection found = loaded_->onnx().inspect();
  Inspection inspection{
      inputs(), api::to_tensors(found.graph.outputs), {}, std::move(found.unsupported), {}};
  for (import::NodeReport& node : found.nodes) {
    inspection.nodes.push_back(
        {std::move(node.name), std::move(node.op_type), std::move(node.lowering)});
  }
  if (inspection.unsupported.empty()) {
    inspection.footprint = measure_footprint(found.graph);
  }
  return inspection;
}

}  // namespace onnxverify
