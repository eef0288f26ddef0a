#include "cli/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "api/problem.h"
#include "cli/console.h"
#include "cli/join.h"
#include "cli/numbers.h"
#include "cli/settings.h"

namespace onnxverify::cli {
namespace {

/// Longer lists are cut in text. JSON has them whole.
constexpr std::size_t kMostShown = 32;

std::string rest_text(std::size_t count) {
  return count > kMostShown ? fmt::format("... and {} more (see --json)", count - kMostShown) : "";
}

std::string values_text(const std::vector<float>& values) {
  const auto shown = std::span(values).first(std::min(values.size(), kMostShown));
  return fmt::format("{}{}{}", join(shown, ", ", "{:.9g}"), shown.size() < values.size() ? " " : "",
                     rest_text(values.size()));
}

/// The class that wins a contest, or those that tie for it.
std::string winners_text(const spec::Contest& contest, const std::vector<float>& outputs) {
  const std::span<const float> scores = std::span(outputs).subspan(contest.offset, contest.size);
  const std::uint32_t first = spec::winner_of(contest, outputs);
  std::vector<std::uint32_t> winners{first};
  for (std::uint32_t i = first + 1; i < scores.size() && winners.size() < kMostShown; ++i) {
    if (scores[i] == scores[first]) {
      winners.push_back(i);
    }
  }
  return fmt::format(fmt::runtime(winners.size() == 1 ? "class {} wins" : "classes {} tie"),
                     join(winners, ", "));
}

std::string counterexample_text(const Counterexample& found, const Verifier& verifier) {
  std::vector<std::vector<std::string>> rows = {{"input", values_text(found.input)},
                                                {"output", values_text(found.output)}};
  if (const spec::Claims* claims = verifier.problem().claims()) {
    for (const spec::Contest& contest : claims->contests) {
      const std::string start = element_label(verifier.outputs(), contest.offset);
      rows.push_back({contest.greatest ? "argmax" : "argmin",
                      winners_text(contest, found.output) +
                          (contest.size < found.output.size() ? ", counted from " + start : "")});
    }
  }
  rows.push_back(
      {"replays", found.every_execution
                      ? "in every float32 execution"
                      : "with `onnxverify eval`; another runtime may round its way out"});
  return table_text(rows);
}

std::string bounds_text(const Outcome& outcome, const std::vector<Tensor>& outputs) {
  std::vector<std::vector<std::string>> rows = {{"output", "lower", "upper"}};
  for (std::size_t i = 0; i < std::min(outcome.lower.size(), kMostShown); ++i) {
    rows.push_back({element_label(outputs, i), bound_text(outcome.lower[i], Toward::Down),
                    bound_text(outcome.upper[i], Toward::Up)});
  }
  const std::string rest = rest_text(outcome.lower.size());
  return table_text(rows) + (rest.empty() ? "" : fmt::format("  {}\n", rest));
}

std::string facts_text(const Run& run, const Verifier& verifier) {
  const Outcome& outcome = run.outcome;
  std::vector<std::vector<std::string>> rows;
  if (outcome.margin && std::isfinite(*outcome.margin) && outcome.verdict != Verdict::Violated) {
    rows.push_back({"margin", bound_text(*outcome.margin, Toward::Down)});
  }
  if (!outcome.method.empty()) {
    const std::string split = fmt::format(", {} subproblems", outcome.subproblems);
    rows.push_back({"method", outcome.method + (outcome.subproblems > 1 ? split : "")});
  }
  rows.push_back({"region in", verifier.coordinates()});
  rows.push_back({"covers", std::string(coverage_text(run.options.semantics))});
  rows.push_back({"time", fmt::format("{} to load, {} to solve", duration_text(run.load_seconds),
                                      duration_text(run.solve_seconds))});
  return table_text(rows);
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  static constexpr std::array<std::string_view, 4> kNames = {"none", "verified", "violated",
                                                             "unknown"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

Exit exit_status(Verdict verdict) {
  if (verdict == Verdict::Unknown) {
    return Exit::Unknown;
  }
  return verdict == Verdict::Violated ? Exit::Violated : Exit::Verified;
}

bool timed_out(const Outcome& outcome) {
  return outcome.verdict == Verdict::Unknown && outcome.reason.starts_with("out of time");
}

Json error_json(std::string_view reason) {
  Json json;
  json.text("verdict", "error").text("reason", reason);
  return json;
}

Json counterexample_json(const Counterexample& found) {
  Json json;
  json.floats("input", found.input)
      .floats("output", found.output)
      .flag("every_execution", found.every_execution);
  if (!found.classes.empty()) {
    json.integers("classes", {found.classes.begin(), found.classes.end()});
  }
  return json;
}

Json run_json(const Run& run) {
  const Outcome& outcome = run.outcome;
  Json json;
  json.text("verdict", name_of(outcome.verdict));
  if (!outcome.reason.empty() || outcome.verdict == Verdict::Unknown) {
    json.text("reason", outcome.reason);
  }
  if (run.options.output_bounds) {
    json.bounds("lower", outcome.lower, Toward::Down).bounds("upper", outcome.upper, Toward::Up);
  }
  json.bound("margin", outcome.margin.value_or(-HUGE_VAL), Toward::Down);
  if (const std::optional<Counterexample>& found = outcome.counterexample) {
    json.object("counterexample", counterexample_json(*found));
  }
  json.text("method", outcome.method).count("subproblems", outcome.subproblems);
  if (run.verifier) {
    json.text("coordinates", run.verifier->coordinates());
  }
  json.text("semantics", name_of(run.options.semantics))
      .text("arithmetic", name_of(run.options.arithmetic))
      .texts("warnings", outcome.warnings)
      .number("load_seconds", run.load_seconds)
      .number("solve_seconds", run.solve_seconds);
  return json;
}

std::string headline(const Outcome& outcome) {
  switch (outcome.verdict) {
    case Verdict::Verified:
      return "VERIFIED: the property holds everywhere in the region.\n";
    case Verdict::Violated:
      return "VIOLATED: an input in the region breaks the property.\n";
    case Verdict::Unknown:
      return fmt::format("UNKNOWN: {}.\n", printable(outcome.reason));
    case Verdict::None:
      break;
  }
  const std::string caveat =
      outcome.reason.empty() ? "" : fmt::format(" Note: {}.", printable(outcome.reason));
  return fmt::format("The region states no property, so these are bounds alone.{}\n", caveat);
}

std::string run_text(const Run& run) {
  std::string text = headline(run.outcome);
  if (!run.verifier) {
    return text;
  }
  if (run.outcome.counterexample) {
    text.append("\n").append(counterexample_text(*run.outcome.counterexample, *run.verifier));
  }
  if (!run.outcome.lower.empty()) {
    text.append("\n").append(bounds_text(run.outcome, run.verifier->outputs()));
  }
  return text + "\n" + facts_text(run, *run.verifier);
}

std::string_view coverage_text(Semantics semantics) {
  return semantics == Semantics::Real ? "real arithmetic alone, not float32 executions"
                                      : "real arithmetic and every float32 execution";
}

std::string element_label(const std::vector<Tensor>& tensors, std::size_t element) {
  const Tensor& tensor = *std::ranges::find_if(
      tensors, [&](const Tensor& each) { return element < each.offset + each.size; });
  return fmt::format("{}[{}]", tensor.name, element - tensor.offset);
}

std::string table_text(const std::vector<std::vector<std::string>>& rows) {
  constexpr std::size_t kWidestPadded = 60;
  std::vector<std::size_t> widths;
  for (const std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i + 1 < row.size(); ++i) {
      widths[i] = std::max(widths[i], std::min(row[i].size(), kWidestPadded));
    }
  }
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      text += fmt::format("  {:<{}}", printable(row[i]), i + 1 < row.size() ? widths[i] : 0);
    }
    text += '\n';
  }
  return text;
}

}  // namespace onnxverify::cli
