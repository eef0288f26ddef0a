// onnxverify radius MODEL REGION [--labels FILE]
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cli/loading.h"
#include "onnxverify/radius.h"
#include "spec/table.h"

namespace onnxverify::cli {
namespace {

using Table = std::vector<std::vector<std::string>>;

std::vector<std::uint32_t> read_labels(const std::string& path) {
  const std::shared_ptr<const spec::Table> table = spec::Table::read(path);
  if (std::ranges::count_if(table->shape(), [](std::int64_t extent) { return extent > 1; }) > 1) {
    throw Error(fmt::format("{}: expected one label in each row", table->name()));
  }
  std::vector<std::uint32_t> labels;
  for (const spec::Exact& number : table->numbers(0, table->size())) {
    const float label = std::round(number.nearest_float());
    if (!(label >= 0 && label <= 0x1p24F) || number != spec::Exact(label)) {
      throw Error(fmt::format("{}: label {} (from 0) is not the index of a class", table->name(),
                              labels.size()));
    }
    labels.push_back(static_cast<std::uint32_t>(label));
  }
  return labels;
}

/// All the centres at the region's own radius.
struct Summary {
  std::size_t centers = 0;
  std::size_t proved = 0;
  std::size_t refuted = 0;
  std::size_t correct = 0;
  bool has_labels = false;
  /// The first centre with the worst verdict.
  const Radius* worst = nullptr;

  explicit Summary(const std::vector<Radius>& radii) : centers(radii.size()), worst(radii.data()) {
    for (const Radius& each : radii) {
      if (each.verdict() == Verdict::Verified) {
        ++proved;
      } else if (worst->verdict() == Verdict::Verified ||
                 (each.verdict() == Verdict::Violated && refuted == 0)) {
        worst = &each;
      }
      refuted += each.verdict() == Verdict::Violated ? 1 : 0;
      correct += each.correct.value_or(false) ? 1 : 0;
      has_labels = each.correct.has_value();
    }
  }

  [[nodiscard]] double part(std::size_t count) const {
    return static_cast<double>(count) / static_cast<double>(centers);
  }
  [[nodiscard]] std::string part_text(std::size_t count) const {
    return fmt::format("{} of {} ({:.1f}%)", count, centers, 100 * part(count));
  }
};

std::string multiple_text(const std::optional<double>& multiple, Toward toward) {
  return multiple ? bound_text(*multiple, toward) : "none";
}

std::string one_text(const Radius& found) {
  const auto times = [](const std::optional<double>& multiple, Toward toward) {
    return multiple ? bound_text(*multiple, toward) + " times the region's radius" : "at no radius";
  };
  Table rows = {{found.proved ? "proved up to" : "proved", times(found.proved, Toward::Down)},
                {found.refuted ? "refuted from" : "refuted", times(found.refuted, Toward::Up)}};
  if (!found.reason.empty()) {
    rows.push_back({"in between", found.reason});
  }
  return table_text(rows);
}

std::string rows_text(const std::vector<Radius>& radii) {
  constexpr std::size_t kMostShown = 32;
  Table rows = {{"row", "proved up to", "refuted from"}};
  for (std::size_t i = 0; i < std::min(radii.size(), kMostShown); ++i) {
    rows.push_back({std::to_string(i), multiple_text(radii[i].proved, Toward::Down),
                    multiple_text(radii[i].refuted, Toward::Up),
                    radii[i].correct.value_or(true) ? radii[i].reason : "misclassified"});
    std::erase(rows.back(), "");
  }
  const std::size_t hidden = radii.size() + 1 - rows.size();
  return "In multiples of the region's radius:\n" + table_text(rows) +
         (hidden > 0 ? fmt::format("  ... and {} more (see --json)\n", hidden) : "");
}

std::string headline(const Summary& all) {
  const char* where = all.centers > 1 ? " around every center" : "";
  if (all.worst->verdict() == Verdict::Verified) {
    return fmt::format("VERIFIED: the property holds at the region's own radius{}.\n", where);
  }
  if (all.worst->verdict() == Verdict::Violated) {
    return fmt::format("VIOLATED: the property fails within the region's own radius{}.\n",
                       all.centers > 1 ? " of some center" : "");
  }
  return fmt::format("UNKNOWN at the region's own radius: {}.\n", printable(all.worst->reason));
}

std::string radius_text(const std::vector<Radius>& radii, const Options& options) {
  const Summary all(radii);
  Table facts;
  if (all.has_labels) {
    facts = {{"accuracy", all.part_text(all.correct)},
             {"certified accuracy", all.part_text(all.proved)},
             {"undecided", all.part_text(all.centers - all.proved - all.refuted)}};
  } else if (all.centers > 1) {
    facts = {{"proved at 1", all.part_text(all.proved)},
             {"refuted at 1", all.part_text(all.refuted)}};
  }
  facts.push_back({"covers", std::string(coverage_text(options.semantics))});
  return fmt::format("{}\n{}\n{}", headline(all),
                     all.centers == 1 ? one_text(radii[0]) : rows_text(radii), table_text(facts));
}

void add_fields(const Radius& found, Json& json) {
  json.text("verdict", name_of(found.verdict()));
  if (!found.reason.empty() || found.verdict() == Verdict::Unknown) {
    json.text("reason", found.reason);
  }
  if (const std::optional<Counterexample>& point = found.counterexample) {
    json.object("counterexample", Json()
                                      .floats("input", point->input)
                                      .floats("output", point->output)
                                      .flag("every_execution", point->every_execution));
  }
}

void add_multiples(const Radius& found, Json& json) {
  json.bound("proved", found.proved.value_or(-HUGE_VAL), Toward::Down)
      .bound("refuted", found.refuted.value_or(HUGE_VAL), Toward::Up);
}

Json radius_json(const std::vector<Radius>& radii, const Options& options) {
  std::vector<Json> rows(radii.size());
  // What holds of all the centres together.
  Radius least = radii[0];
  for (std::size_t i = 0; i < radii.size(); ++i) {
    add_fields(radii[i], rows[i]);
    add_multiples(radii[i], rows[i]);
    if (const std::optional<bool> correct = radii[i].correct) {
      rows[i].flag("correct", *correct);
    }
    least.proved = std::min(least.proved, radii[i].proved);
    least.refuted = std::min(least.refuted.value_or(HUGE_VAL), radii[i].refuted.value_or(HUGE_VAL));
  }
  const Summary all(radii);
  Json json;
  add_fields(*all.worst, json);
  add_multiples(least, json);
  if (all.has_labels) {
    json.number("accuracy", all.part(all.correct))
        .number("certified_accuracy", all.part(all.proved));
  }
  json.objects("rows", rows).text("semantics", name_of(options.semantics));
  return json;
}

Exit run_radius(const Arguments& arguments) {
  Options options = read_options(arguments);
  std::vector<std::uint32_t> labels;
  const auto [model, region] = load_in_time(arguments, options, [&] {
    if (arguments.has("--labels")) {
      labels = read_labels(arguments.text("--labels"));
    }
    return std::pair{Model::from_file(arguments.text("MODEL")),
                     Region::from_file(arguments.text("REGION"))};
  });
  const std::vector<Radius> radii = radius(model, region, labels, options);
  print(arguments.has("--json") ? radius_json(radii, options).dump() + "\n"
                                : radius_text(radii, options));
  return exit_status(Summary(radii).worst->verdict());
}

}  // namespace

Command radius_command() {
  return {"radius",
          "Find the largest multiple of a radius that is proved, and the smallest refuted",
          with_search_parameters(
              {model_parameter(),
               Parameter::positional("REGION", "A region file with a center, or a file of centers"),
               {"--labels", "The class of each center, for certified accuracy",
                Parameter::Kind::Text, "FILE"},
               json_parameter()}),
          run_radius};
}

}  // namespace onnxverify::cli
