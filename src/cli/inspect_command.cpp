// onnxverify inspect MODEL
#include <fmt/format.h>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/json.h"
#include "cli/report.h"
#include "cli/settings.h"
#include "spec/ports.h"
#include "spec/source.h"

namespace onnxverify::cli {
namespace {

std::string refusal(const Inspection& inspection) {
  return fmt::format("{} cannot be verified", spec::counted(inspection.unsupported.size(), "node"));
}

std::vector<Json> tensors_json(const std::vector<Tensor>& tensors) {
  std::vector<Json> list;
  for (const Tensor& tensor : tensors) {
    list.emplace_back()
        .text("name", tensor.name)
        .text("type", tensor.type)
        .integers("shape", tensor.shape);
  }
  return list;
}

Json inspection_json(const Inspection& inspection) {
  Json json = inspection.unsupported.empty() ? std::move(Json().text("verdict", "none"))
                                             : error_json(refusal(inspection));
  std::vector<Json> nodes;
  for (const Inspection::Node& node : inspection.nodes) {
    nodes.emplace_back()
        .text("name", node.name)
        .text("op_type", node.op_type)
        .text("lowering", node.lowering);
  }
  json.objects("inputs", tensors_json(inspection.inputs))
      .objects("outputs", tensors_json(inspection.outputs))
      .objects("nodes", nodes)
      .texts("unsupported", inspection.unsupported);
  if (inspection.footprint) {
    json.count("flash_bytes", inspection.footprint->flash_bytes)
        .count("interval_ram_bytes", inspection.footprint->interval_ram_bytes)
        .count("ram_bytes", inspection.footprint->crown_ram_bytes)
        .number("interval_work", inspection.footprint->interval_work)
        .number("crown_work", inspection.footprint->crown_work);
  }
  return json;
}

std::string tensors_text(std::string_view title, const std::vector<Tensor>& tensors) {
  std::vector<std::vector<std::string>> rows;
  rows.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    rows.push_back({tensor.name, tensor.type, spec::shape_text(tensor.shape)});
  }
  return rows.empty() ? "" : fmt::format("{}\n{}\n", title, table_text(rows));
}

std::string inspection_text(const Inspection& inspection) {
  std::vector<std::vector<std::string>> nodes = {{"name", "operator", "lowered to"}};
  for (const Inspection::Node& node : inspection.nodes) {
    nodes.push_back({node.name, node.op_type, node.lowering});
  }
  std::string text = tensors_text("Inputs", inspection.inputs) +
                     tensors_text("Outputs", inspection.outputs) + "Nodes\n" + table_text(nodes);
  if (const std::optional<Inspection::Footprint>& footprint = inspection.footprint) {
    const auto bytes = [](std::size_t count) { return spec::counted(count, "byte"); };
    return text + "\nOn a device, besides the core's code\n" +
           table_text({{"flash", bytes(footprint->flash_bytes)},
                       {"RAM for intervals", bytes(footprint->interval_ram_bytes)},
                       {"RAM for CROWN", bytes(footprint->crown_ram_bytes)},
                       {"work for intervals", fmt::format("{:.0f}", footprint->interval_work)},
                       {"work for each claim's row",
                        fmt::format("at most {:.0f}", footprint->interval_work)},
                       {"work for CROWN",
                        fmt::format("at most {:.0f}, and the rows", footprint->crown_work)}});
  }
  if (inspection.unsupported.empty()) {
    return text + "\nToo large for a device\n";
  }
  text += "\nNot supported\n";
  for (const std::string& problem : inspection.unsupported) {
    text += fmt::format("  {}\n", printable(problem));
  }
  return text;
}

Exit run_inspect(const Arguments& arguments) {
  const Inspection inspection = Model::from_file(arguments.text("MODEL")).inspect();
  print(arguments.has("--json") ? inspection_json(inspection).dump() + "\n"
                                : inspection_text(inspection));
  if (inspection.unsupported.empty()) {
    return Exit::Verified;
  }
  print_error(fmt::format("{}: {}", arguments.text("MODEL"), refusal(inspection)));
  return Exit::Error;
}

}  // namespace

Command inspect_command() {
  return {"inspect",
          "Show a model's tensors, how each node is lowered, and the memory that it needs",
          {model_parameter(), json_parameter()},
          run_inspect};
}

}  // namespace onnxverify::cli
