#include "cli/html/report_page.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <map>
#include <numeric>
#include <set>

#include "api/problem.h"
#include "cli/html/charts.h"
#include "cli/html/counterexample.h"
#include "cli/join.h"
#include "cli/report.h"
#include "cli/settings.h"
#include "onnxverify/budget.h"
#include "onnxverify/masks.h"
#include "support/files.h"

namespace onnxverify::cli {
namespace {

constexpr std::size_t kMostOutputs = 100;
constexpr std::size_t kMostLimits = 8;
constexpr std::size_t kMostLayers = 500;
constexpr std::size_t kMostMasks = 32;
constexpr std::size_t kMostRegionLines = 24;
constexpr std::size_t kFirstRegionLines = 4;
constexpr std::size_t kLongestRegionLine = 200;

template <class T>
std::span<const T> first_of(const std::vector<T>& items, std::size_t most) {
  return std::span(items).first(std::min(items.size(), most));
}

Html warnings_of(const std::vector<std::string>& warnings) {
  Html notes;
  for (const std::string& warning : warnings) {
    notes += note("Warning: " + warning);
  }
  return notes;
}

std::string tensors_text(const std::vector<Tensor>& tensors) {
  std::vector<std::string> parts;
  for (const Tensor& tensor : first_of(tensors, kMostLimits)) {
    parts.push_back(fmt::format("{} [{}]", tensor.name, join(tensor.shape, ", ")));
  }
  return join(parts, ", ") + (parts.size() < tensors.size() ? ", ..." : "");
}

/// Its start and its end, which is where the property usually stands.
Html region_excerpt(std::string_view text) {
  std::deque<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(spec::take_line(text));
    if (lines.size() > kMostRegionLines) {
      lines.erase(lines.begin() + kFirstRegionLines);
      lines[kFirstRegionLines] = "...";
    }
  }
  std::string shown;
  for (const std::string_view line : lines) {
    shown += fmt::format("{}{}\n", line.substr(0, kLongestRegionLine),
                         line.size() > kLongestRegionLine ? " ..." : "");
  }
  std::ranges::replace(shown, '\t', ' ');
  return element("pre", shown);
}

Html chain_section(const Job& job, const Run& run, const Verifier& verifier) {
  const Outcome& outcome = run.outcome;
  HtmlRows rows = {
      {"link", "what is assumed"},
      {"Model", job.models.front().second + ", with its weights exactly as stored"},
      {"Graph", fmt::format("From {} to {}", tensors_text(verifier.inputs()),
                            tensors_text(verifier.outputs()))},
      {"Region", fmt::format("{}, in {}", job.region, verifier.coordinates())},
      {"Covers", coverage_text(run.options.semantics)},
      {"Leaves out", "fp16, bf16, TF32, Winograd and FFT convolution, other rounding modes"},
      {"Verifier", fmt::format("onnxverify {}, in {} arithmetic, for {}", version(),
                               name_of(run.options.arithmetic), duration_text(run.solve_seconds))},
      {"Method",
       fmt::format("{}, {}", outcome.method,
                   spec::counted(std::max<std::size_t>(outcome.subproblems, 1), "subproblem"))}};
  if (outcome.margin && outcome.verdict != Verdict::Violated) {
    rows.push_back({"Margin", bound_text(*outcome.margin, Toward::Down)});
  }
  return section("What this rests on",
                 table(rows, rows.size() - 1) + region_excerpt(verifier.problem().source().text()));
}

/// By output, the numbers with which the property compares that output alone.
std::map<std::size_t, std::set<double>> find_limits(const spec::Query& query) {
  std::map<std::size_t, std::set<double>> limits;
  for (const spec::Row& row : query.rows) {
    if (row.terms.size() == 1 && row.terms[0].side == spec::Term::Side::Output) {
      const double limit = row.limit.lower / row.terms[0].coefficient.lower + 0.0;
      if (std::set<double>& own = limits[row.terms[0].element];
          own.size() < kMostLimits && std::isfinite(limit)) {
        own.insert(limit);
      }
    }
  }
  return limits;
}

Html outputs_section(const Run& run, const Verifier& verifier) {
  const Outcome& outcome = run.outcome;
  auto limits = find_limits(*verifier.problem().query(run.options.arithmetic));
  std::vector<std::size_t> shown(outcome.lower.size());
  std::iota(shown.begin(), shown.end(), 0);
  if (shown.size() > kMostOutputs) {
    std::stable_partition(shown.begin(), shown.end(),
                          [&](std::size_t i) { return limits.contains(i); });
    shown.resize(kMostOutputs);
  }
  const char* limits_title = limits.empty() ? "" : "limits";
  Scale scale;
  for (const std::size_t i : shown) {
    scale.include(outcome.lower[i]);
    scale.include(outcome.upper[i]);
    std::ranges::for_each(limits[i], [&](double limit) { scale.include(limit); });
  }
  const std::vector<Tensor> outputs = verifier.outputs();
  HtmlRows rows = {{"output", "lower", "upper", "", limits_title,
                    outcome.counterexample ? "counterexample" : ""}};
  for (const std::size_t i : shown) {
    std::vector<Stretch> marks = {{scale(outcome.lower[i]), scale(outcome.upper[i]), "bound"}};
    for (const double limit : limits[i]) {
      marks.push_back({scale(limit), scale(limit), "limit"});
    }
    std::string found;
    if (outcome.counterexample) {
      const float value = outcome.counterexample->output[i];
      marks.push_back({scale(value), scale(value), "found"});
      found = fmt::format("{:.9g}", value);
    }
    rows.push_back({element_label(outputs, i), bound_text(outcome.lower[i], Toward::Down),
                    bound_text(outcome.upper[i], Toward::Up), bar(marks),
                    join(limits[i], ", ", "{:.7g}"), found});
  }
  return section(
      "Output bounds",
      table(rows, outcome.lower.size()) +
          note("Black ticks are the property's limits, and red ones a counterexample. "
               "A proof can be sharper than these bounds, which may then cross a limit."));
}

Html widths_section(const Verifier& verifier, const Options& options) {
  const std::vector<LayerWidth> widths = verifier.layer_widths(options);
  constexpr double kDecades = 6;
  Scale scale;
  for (const LayerWidth& layer : widths) {
    scale.include(std::log10(layer.mean_width));
  }
  scale.include(scale.high() - kDecades);
  HtmlRows rows = {{"layer", "bound", "reached", "ratio", "on a logarithmic scale"}};
  for (const LayerWidth& layer : first_of(widths, kMostLayers)) {
    rows.push_back(
        {layer.name, fmt::format("{:.3g}", layer.mean_width),
         fmt::format("{:.3g}", layer.mean_reached),
         layer.mean_reached > 0 ? fmt::format("{:.3g}", layer.mean_width / layer.mean_reached) : "",
         bar({{0, scale(std::log10(layer.mean_width)), "bound"},
              {0, scale(std::log10(layer.mean_reached)), "reached"}})});
  }
  return section("Width by layer",
                 table(rows, widths.size()) +
                     note("The mean width of CROWN's bounds over the region's first box (light), "
                          "and of what sampled corners reach (dark), which is less than the true "
                          "range. Precision is lost where the ratio jumps."));
}

Html mask_figure(const Mask& mask) {
  const auto color = [&](std::size_t query, std::size_t key) {
    const char cell = mask.grid[query][key];
    if (cell == Mask::kVisible) {
      return Color{0.55, 0.71, 0.89};
    }
    return cell == Mask::kHard ? Color{0.11, 0.14, 0.19} : Color{0.95, 0.65, 0.2};
  };
  const std::string leak =
      mask.vanishes ? "Blocked keys get exactly 0 in float32" : "Blocked keys may get some weight";
  const Html line = Html::trusted("<br>");
  return figure(
      picture(mask.grid.size(), mask.grid.front().size(), color),
      Html(mask.name) + line +
          fmt::format("A {} mask, {} x {}", mask.kind == Mask::Kind::Hard ? "hard" : "soft",
                      mask.queries, mask.keys) +
          line + leak);
}

Html masks_section(const Verifier& verifier, const Options& options) {
  MaskReport report = masks(verifier, std::nullopt, options);
  std::erase_if(report.masks, [](const Mask& mask) {
    return mask.kind == Mask::Kind::None || mask.grid.empty();
  });
  if (report.masks.empty()) {
    return {};
  }
  Html figures;
  for (const Mask& mask : first_of(report.masks, kMostMasks)) {
    figures += mask_figure(mask);
  }
  return section("Masks",
                 figures + warnings_of(report.warnings) +
                     note(fmt::format("Rows are queries and columns are keys, up to {} of each: "
                                      "visible (blue), blocked outright (black), or blocked by a "
                                      "finite number (orange). Showing {} of {}.",
                                      Mask::kLargestGrid, std::min(report.masks.size(), kMostMasks),
                                      report.masks.size())));
}

Html budget_section(const Verifier& verifier, const Options& options) {
  const Budget found = budget(verifier, options);
  if (!found.reason.empty()) {
    return section("Float32 error budget",
                   element("p", "There is no bound: " + found.reason + "."));
  }
  HtmlRows rows = {{"layer", "kind", "own rounding", "inherited shift", "share of the budget"}};
  for (const LayerBudget& layer : first_of(found.layers, kMostLayers)) {
    rows.push_back({layer.name, layer.primitive, bound_text(layer.rounding, Toward::Up),
                    bound_text(layer.input_shift, Toward::Up),
                    bar({{0, layer.rounding_share + layer.slope_share, "reached"}})});
  }
  return section(
      "Float32 error budget",
      element("p", fmt::format("Every float32 execution is within {} of the real function.",
                               bound_text(std::ranges::max(found.error), Toward::Up))) +
          table(rows, found.layers.size()) + warnings_of(found.warnings));
}

/// The verdict stands even if one of these cannot be had.
Html analyses(const Verifier& verifier, Options options) {
  const std::array sections = {widths_section, masks_section, budget_section};
  options.timeout_seconds /= sections.size();
  Html content;
  for (const auto make : sections) {
    try {
      content += make(verifier, options);
    } catch (const Error& error) {
      content += note(fmt::format("A section is left out: {}", error.what()));
    }
  }
  return content;
}

}  // namespace

void check_report_path(const std::string& path) {
  const std::filesystem::path file = path;
  const std::string extension = file.extension().string();
  // So that a slip such as `--report model.onnx` overwrites nothing.
  if (!spec::is_keyword(extension, ".html") && !spec::is_keyword(extension, ".htm")) {
    throw Error("--report: expected a name that ends in .html, found " + spec::quote(path));
  }
  if (file.has_parent_path() && !std::filesystem::is_directory(file.parent_path())) {
    throw Error(fmt::format("--report: there is no folder {}", file.parent_path().string()));
  }
}

void write_report(const std::string& path, const Job& job, const Run& run) {
  const Outcome& outcome = run.outcome;
  const std::string verdict(name_of(outcome.verdict));
  Html body = element("h1", headline(outcome), verdict.c_str()) + warnings_of(outcome.warnings);
  if (run.verifier) {
    body += chain_section(job, run, *run.verifier);
    if (outcome.counterexample) {
      body +=
          counterexample_section(*run.verifier, *outcome.counterexample, run.options.arithmetic);
    }
    Options options = run.options;
    options.timeout_seconds = job.options.timeout_seconds;
    body += outputs_section(run, *run.verifier) + analyses(*run.verifier, options);
  }
  write_file(path, page("onnxverify: " + job.models.front().second, body));
}

}  // namespace onnxverify::cli
