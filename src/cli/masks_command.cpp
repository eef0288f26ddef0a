// onnxverify masks MODEL [REGION] --causal-axis K
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "cli/join.h"
#include "cli/loading.h"
#include "onnxverify/masks.h"

namespace onnxverify::cli {
namespace {

using Table = std::vector<std::vector<std::string>>;

std::string_view word_for(Mask::Kind kind) {
  static constexpr std::array<std::string_view, 3> kWords = {"none", "hard", "soft"};
  return kWords.at(static_cast<std::size_t>(kind));
}

std::string_view word_for(Mask::Pattern pattern) {
  static constexpr std::array<std::string_view, 4> kWords = {"open", "causal", "future", "other"};
  return kWords.at(static_cast<std::size_t>(pattern));
}

std::string headline(const MaskReport& report) {
  switch (report.verdict) {
    case Verdict::Verified:
      return "VERIFIED: no output position depends on a later input position.\n" +
             std::string(report.assumes_finite
                             ? "This proof is structural, and assumes finite values. A region also "
                               "rules out a NaN crossing a mask.\n"
                             : "Every value is finite in the region, so no NaN crosses a mask.\n");
    case Verdict::Violated:
      return "VIOLATED: an output position depends on a later input position.\n";
    case Verdict::Unknown:
      return fmt::format("UNKNOWN: {}.\n", printable(report.reason));
    case Verdict::None:
      break;
  }
  return "Without --causal-axis, these are the masks alone.\n";
}

std::string leak_text(const Leak& leak, const std::vector<Tensor>& outputs) {
  constexpr std::size_t kMostShown = 8;
  std::vector<std::string> changes;
  for (std::size_t i = 0; i < leak.input.size() && changes.size() <= kMostShown; ++i) {
    if (leak.input[i] != leak.other_input[i]) {
      changes.push_back(changes.size() == kMostShown
                            ? "..."
                            : fmt::format("x[{}] {} -> {}", i, leak.input[i], leak.other_input[i]));
    }
  }
  return table_text(
      {{fmt::format("input position {}", leak.input_position), join(changes, ", ")},
       {fmt::format("output position {}", leak.output_position),
        fmt::format("{} {} -> {}", element_label(outputs, leak.output_element), leak.output,
                    leak.other_output)},
       {"enters at", leak.node.empty() ? "no node that has a name" : "node `" + leak.node + "`"},
       {"replays", leak.every_execution
                       ? "in every float32 execution (--json has both inputs)"
                       : "with `onnxverify eval` (--json has both inputs); another runtime may "
                         "round it away"}});
}

std::string soft_text(const Mask& mask) {
  Table rows;
  rows.push_back(
      {"beaten by",
       mask.fills
           ? fmt::format("visible scores that all fall to {:.7g}", -mask.beating_gap)
           : fmt::format("a blocked score {:.7g} above the visible ones", mask.beating_gap)});
  if (mask.headroom) {
    rows.push_back({"in the region", *mask.headroom >= 0
                                         ? fmt::format("it stays at least {} short of that",
                                                       bound_text(*mask.headroom, Toward::Down))
                                         : fmt::format("it may go up to {} past that",
                                                       bound_text(-*mask.headroom, Toward::Up))});
  }
  rows.push_back(
      {"float32 leak", mask.vanishes ? "exactly 0 in every execution" : "not ruled out"});
  rows.push_back({"real leak", "a weight of at most " + bound_text(mask.real_leak, Toward::Up)});
  return table_text(rows);
}

std::string grid_text(const Mask& mask) {
  std::string text;
  for (const std::string& row : mask.grid) {
    text += fmt::format("    {}{}\n", join(row, " "), row.size() < mask.keys ? "  (cut)" : "");
  }
  return text + (mask.grid.size() < mask.queries ? "    (cut)\n" : "");
}

std::string mask_text(const Mask& mask, bool draws) {
  const std::string size = fmt::format("{} x {}", mask.queries, mask.keys);
  if (mask.kind == Mask::Kind::None) {
    return fmt::format("{}: no mask, {}\n", printable(mask.name), size);
  }
  std::string text = fmt::format(
      "{}: {} mask, {}, {}{}\n", printable(mask.name), word_for(mask.kind),
      mask.pattern == Mask::Pattern::Other ? "neither causal nor future" : word_for(mask.pattern),
      size, draws ? "" : ", as drawn above");
  text += draws ? grid_text(mask) : "";
  if (mask.empty_rows > 0) {
    text += fmt::format("  rows with every key blocked: {}\n", mask.empty_rows);
  }
  return text + (mask.kind == Mask::Kind::Soft ? soft_text(mask) : "");
}

std::string masks_text(const std::vector<Mask>& all) {
  std::string text = all.empty() ? "\nThe model has no softmax.\n" : "";
  const std::vector<std::string>* drawn = nullptr;
  for (const Mask& mask : all) {
    text.append("\n").append(mask_text(mask, drawn == nullptr || *drawn != mask.grid));
    drawn = mask.grid.empty() ? drawn : &mask.grid;
  }
  if (drawn != nullptr) {
    text += fmt::format("\nRows are queries and columns are keys: {} visible, {} hard, {} soft.\n",
                        Mask::kVisible, Mask::kHard, Mask::kSoft);
  }
  return text;
}

Json mask_json(const Mask& mask) {
  Json json;
  json.text("name", mask.name)
      .text("kind", word_for(mask.kind))
      .text("pattern", word_for(mask.pattern))
      .count("queries", mask.queries)
      .count("keys", mask.keys)
      .texts("grid", mask.grid)
      .count("empty_rows", mask.empty_rows)
      .flag("vanishes", mask.vanishes)
      .bound("real_leak", mask.real_leak, Toward::Up);
  if (mask.kind == Mask::Kind::Soft) {
    json.number("beating_gap", mask.beating_gap)
        .flag("fills", mask.fills)
        .bound("headroom", mask.headroom.value_or(-HUGE_VAL), Toward::Down);
  }
  return json;
}

Json report_json(const MaskReport& report) {
  Json json;
  json.text("verdict", name_of(report.verdict));
  if (report.verdict == Verdict::Unknown) {
    json.text("reason", report.reason);
  }
  if (const std::optional<Leak>& leak = report.leak) {
    json.object("counterexample", Json()
                                      .floats("input", leak->input)
                                      .floats("other_input", leak->other_input)
                                      .count("input_position", leak->input_position)
                                      .count("output_position", leak->output_position)
                                      .count("output_element", leak->output_element)
                                      .text("node", leak->node)
                                      .flag("every_execution", leak->every_execution));
  }
  std::vector<Json> all;
  std::ranges::transform(report.masks, std::back_inserter(all), mask_json);
  json.bound("real_leak", report.real_leak, Toward::Up)
      .flag("assumes_finite", report.assumes_finite)
      .objects("masks", all)
      .texts("warnings", report.warnings);
  return json;
}

void print_report(const Arguments& arguments, const MaskReport& report, const Options& options,
                  const std::optional<Verifier>& verifier) {
  if (arguments.has("--json")) {
    Json json = report_json(report);
    if (verifier) {
      json.text("coordinates", verifier->coordinates());
    }
    print(json.text("semantics", name_of(options.semantics)).dump() + "\n");
    return;
  }
  print(headline(report) +
        (report.leak ? leak_text(*report.leak, report.outputs).insert(0, 1, '\n') : "") +
        masks_text(report.masks) +
        (verifier ? fmt::format("The region is in {}.\n", verifier->coordinates()) : ""));
}

Exit run_masks(const Arguments& arguments) {
  constexpr double kPastEveryAxis = 1e9;
  Options options = read_options(arguments);
  std::optional<std::size_t> axis;
  if (const std::optional<double> given = arguments.number("--causal-axis")) {
    axis = static_cast<std::size_t>(std::min(*given, kPastEveryAxis));
  }
  std::optional<Verifier> verifier;
  const Model model = load_in_time(arguments, options, [&] {
    Model loaded = Model::from_file(arguments.text("MODEL"));
    if (arguments.has("REGION")) {
      const Region region = Region::from_file(arguments.text("REGION"));
      options.semantics = read_semantics(arguments, region);
      verifier.emplace(loaded, region);
    }
    return loaded;
  });
  const MaskReport report =
      verifier ? masks(*verifier, axis, options) : masks(model, axis, options);
  print_report(arguments, report, options, verifier);
  std::ranges::for_each(report.warnings, print_warning);
  return exit_status(report.verdict);
}

}  // namespace

Command masks_command() {
  return {"masks", "Show each softmax's mask, and prove that no output depends on a later input",
          with_search_parameters_but(
              {model_parameter(),
               {"REGION", "A region, which soft masks and the absence of NaN need"},
               {"--causal-axis", "The axis of inputs and outputs along which positions run, from 0",
                Parameter::Kind::Count, "K"},
               json_parameter()},
              {"--method"}),
          run_masks};
}

}  // namespace onnxverify::cli
