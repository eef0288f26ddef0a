// onnxverify budget MODEL REGION
#include <fmt/format.h>

#include <algorithm>

#include "cli/loading.h"
#include "onnxverify/budget.h"

namespace onnxverify::cli {
namespace {

using Table = std::vector<std::vector<std::string>>;

constexpr std::size_t kMostOutputs = 32;
constexpr std::size_t kMostLayers = 64;
constexpr std::size_t kCostliest = 5;

/// Bounds carry a little dust for underflow, which is not worth digits.
std::string error_text(double error) {
  return error < 1e-20 ? "< 1e-20" : bound_text(error, Toward::Up);
}

std::string percent_text(double share) {
  return share < 0.0005 ? "-" : fmt::format("{:.1f}%", 100 * share);
}

std::string cut_table_text(Table rows, std::size_t most) {
  const std::size_t hidden = rows.size() - std::min(rows.size(), most + 1);
  rows.resize(rows.size() - hidden);
  return table_text(rows) +
         (hidden > 0 ? fmt::format("  ... and {} more (see --json)\n", hidden) : "");
}

std::string outputs_text(const Budget& found, const std::vector<Tensor>& outputs) {
  Table rows = {{"output", "error at most"}};
  for (std::size_t i = 0; i < found.error.size(); ++i) {
    rows.push_back({element_label(outputs, i), error_text(found.error[i])});
  }
  return cut_table_text(std::move(rows), kMostOutputs);
}

std::string layers_text(const std::vector<LayerBudget>& layers) {
  Table rows = {{"layer", "kind", "own rounding", "inherited shift", "together"}};
  for (const LayerBudget& layer : layers) {
    rows.push_back({layer.name, layer.primitive, error_text(layer.rounding),
                    error_text(layer.input_shift), error_text(layer.error)});
  }
  return "Each layer, in its own units:\n" + cut_table_text(std::move(rows), kMostLayers);
}

std::string costliest_text(std::vector<LayerBudget> layers) {
  const auto share = [](const LayerBudget& layer) {
    return layer.rounding_share + layer.slope_share;
  };
  std::ranges::stable_sort(layers, std::greater<>(), share);
  layers.resize(std::min(layers.size(), kCostliest));
  Table rows = {{"layer", "kind", "by its rounding", "by its uncertain slope"}};
  for (const LayerBudget& layer : layers) {
    rows.push_back({layer.name, layer.primitive, percent_text(layer.rounding_share),
                    percent_text(layer.slope_share)});
  }
  return "The largest shares of the outputs' budget:\n" + table_text(rows);
}

std::string budget_text(const Budget& found, const Verifier& verifier) {
  if (!found.reason.empty()) {
    return fmt::format("UNKNOWN: {}.\n", printable(found.reason));
  }
  return fmt::format(
      "Every float32 execution is within {} of the real function.\n\n{}\n{}\n{}\n{}",
      bound_text(std::ranges::max(found.error), Toward::Up),
      outputs_text(found, verifier.outputs()), layers_text(found.layers),
      costliest_text(found.layers),
      table_text({{"outputs reach", "at most " + bound_text(found.largest_output, Toward::Up)},
                  {"region in", verifier.coordinates()}}));
}

Json budget_json(const Budget& found, const Verifier& verifier) {
  std::vector<Json> layers;
  for (const LayerBudget& layer : found.layers) {
    layers.emplace_back()
        .text("name", layer.name)
        .text("primitive", layer.primitive)
        .bound("rounding", layer.rounding, Toward::Up)
        .bound("input_shift", layer.input_shift, Toward::Up)
        .bound("error", layer.error, Toward::Up)
        .number("rounding_share", layer.rounding_share)
        .number("slope_share", layer.slope_share);
  }
  Json json;
  json.text("verdict", name_of(found.reason.empty() ? Verdict::None : Verdict::Unknown));
  if (!found.reason.empty()) {
    json.text("reason", found.reason);
  }
  json.bounds("error", found.error, Toward::Up)
      .bound("largest_output", found.largest_output, Toward::Up)
      .objects("layers", layers)
      .text("coordinates", verifier.coordinates())
      .texts("warnings", found.warnings);
  return json;
}

Exit run_budget(const Arguments& arguments) {
  Options options = read_options(arguments);
  const Verifier verifier = load_in_time(arguments, options, [&] {
    const Model model = Model::from_file(arguments.text("MODEL"));
    return Verifier(model, Region::from_file(arguments.text("REGION")));
  });
  const Budget found = budget(verifier, options);
  print(arguments.has("--json") ? budget_json(found, verifier).dump() + "\n"
                                : budget_text(found, verifier));
  std::ranges::for_each(found.warnings, print_warning);
  return found.reason.empty() ? Exit::Verified : Exit::Unknown;
}

}  // namespace

Command budget_command() {
  return {"budget", "Bound how far any float32 execution is from the real function",
          with_search_parameters_but({model_parameter(), region_parameter(), json_parameter()},
                                     {"--method", "--semantics"}),
          run_budget};
}

}  // namespace onnxverify::cli
