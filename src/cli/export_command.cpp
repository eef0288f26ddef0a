// onnxverify export MODEL REGION --out DIR
#include "cli/export_command.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/json.h"
#include "cli/report.h"
#include "cli/settings.h"
#include "export/folder.h"

namespace onnxverify::cli {
namespace {

using exporter::kRungNames;

exporter::Settings read_settings(const Arguments& arguments) {
  exporter::Settings settings;
  settings.last_rung = rung_named(arguments.text("--method"));
  const auto count = [](double value) {
    return static_cast<std::uint32_t>(std::min<double>(value, UINT32_MAX));
  };
  settings.split_depth = count(arguments.number("--split-depth").value_or(settings.split_depth));
  if (const std::optional<double> bytes = arguments.number("--ram")) {
    settings.ram_bytes = count(*bytes);
  }
  return settings;
}

exporter::Brief brief_of(const api::Problem& problem) {
  if (problem.vnnlib() == nullptr) {
    return exporter::brief_of(problem.graph(), *problem.region(), *problem.claims());
  }
  if (!problem.vnnlib()->input_places.empty()) {
    problem.source().fail(nullptr, "a device cannot check inputs that are asserted equal");
  }
  return exporter::brief_of(problem.vnnlib()->query, problem.source());
}

std::string summary_json(const exporter::CompiledImage& image) {
  Json work;
  const std::vector<double> most = image.most_work();
  for (std::size_t rung = 0; rung < most.size(); ++rung) {
    work.number(std::string(kRungNames[rung]), most[rung]);
  }
  return Json()
      .text("verdict", "none")
      .count("flash_bytes", image.words().size_bytes())
      .count("ram_bytes", image.workspace_bytes())
      .count("tile_rows", image.view().lanes)
      .object("work", work.number("step", image.longest_step()))
      .dump();
}

std::string summary_text(const exporter::CompiledImage& image) {
  std::vector<std::vector<std::string>> rows = {
      {"flash", fmt::format("{} bytes, besides the core's code", image.words().size_bytes())},
      {"RAM", fmt::format("{} bytes, besides the stack", image.workspace_bytes())}};
  if (image.view().last_rung != ONNXVERIFY_INTERVALS) {
    rows.push_back({"tile", spec::counted(image.view().lanes, "row")});
  }
  const std::vector<double> most = image.most_work();
  for (std::size_t rung = 0; rung < most.size(); ++rung) {
    rows.push_back({fmt::format("work up to {}", kRungNames[rung]),
                    fmt::format("at most {:.0f}", most[rung])});
  }
  rows.push_back({"work in one step", fmt::format("at most {:.0f}", image.longest_step())});
  return table_text(rows);
}

Exit run_export(const Arguments& arguments) {
  const Model model = Model::from_file(arguments.text("MODEL"));
  const api::Problem problem(model, Region::from_file(arguments.text("REGION")));
  const ExportSummary summary =
      export_problem(problem, arguments.text("--out"), read_settings(arguments),
                     arguments.has("--all-primitives"));
  print(arguments.has("--json")
            ? summary.json + "\n"
            : fmt::format("Exported to {}\n{}", printable(arguments.text("--out")), summary.text));
  return Exit::Verified;
}

}  // namespace

onnxverify_rung rung_named(std::string_view method) {
  const auto* name = std::ranges::find(kRungNames, method);
  return name != kRungNames.end() ? static_cast<onnxverify_rung>(name - kRungNames.begin())
                                  : exporter::Settings().last_rung;
}

ExportSummary export_problem(const api::Problem& problem, const std::filesystem::path& folder,
                             const exporter::Settings& settings, bool all_primitives) {
  const exporter::Brief brief = brief_of(problem);
  const exporter::CompiledImage image(problem.graph(), brief, settings);
  exporter::write_folder(folder, image, brief.sample, all_primitives, version());
  return {summary_json(image), summary_text(image)};
}

Command export_command() {
  using Kind = Parameter::Kind;
  return {
      "export",
      "Write a folder that checks the region's claims around live readings, in firmware",
      {model_parameter(),
       region_parameter(),
       {"--out", "The folder: new, empty, or an earlier export", Kind::Text, "DIR", true},
       {"--method", "The last rung of the ladder (default: auto, which is split)", Kind::Choice,
        "auto|ibp|rows|crown|split"},
       {"--ram", "The most that the workspace may take", Kind::Count, "BYTES"},
       {"--split-depth", "How often a box may be halved (default: 12)", Kind::Count, "N"},
       {"--all-primitives", "Link every primitive and rung, for Plans loaded later", Kind::Flag},
       json_parameter()},
      run_export};
}

}  // namespace onnxverify::cli
