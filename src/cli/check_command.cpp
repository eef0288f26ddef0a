// onnxverify check CERTIFICATE MODEL REGION
#include <fmt/format.h>

#include <tuple>
#include <utility>

#include "cli/command.h"
#include "cli/loading.h"
#include "onnxverify/certificate.h"

namespace onnxverify::cli {
namespace {

struct Checked {
  CheckResult result;
  Semantics semantics = Semantics::Float32;
  double load_seconds = 0;
  double check_seconds = 0;

  [[nodiscard]] bool is_refused() const { return !result.broken.empty(); }
};

std::string checked_json(const Checked& checked) {
  const CheckResult& result = checked.result;
  Json json;
  json.text("verdict", checked.is_refused() ? "error" : name_of(result.verdict));
  if (!result.is_accepted()) {
    json.text("reason", result.reason);
  }
  std::vector<Json> links;
  for (const CheckResult::Link& link : result.links) {
    links.emplace_back()
        .text("name", link.name)
        .text("certified", link.certified)
        .text("found", link.found);
  }
  json.texts("broken", result.broken).objects("links", links);
  if (result.counterexample) {
    json.object("counterexample", counterexample_json(*result.counterexample));
  }
  json.text("semantics", name_of(checked.semantics))
      .texts("warnings", result.warnings)
      .number("load_seconds", checked.load_seconds)
      .number("check_seconds", checked.check_seconds);
  return json.dump() + "\n";
}

std::string headline(const Checked& checked) {
  if (checked.is_refused()) {
    return "REFUSED: the certificate does not settle this property of this model.";
  }
  if (checked.result.verdict == Verdict::Verified) {
    return fmt::format("VERIFIED: the certificate proves the property, for {}.",
                       coverage_text(checked.semantics));
  }
  return checked.result.verdict == Verdict::Violated
             ? "VIOLATED: the certificate's input breaks the property."
             : fmt::format("UNKNOWN: {}.", checked.result.reason);
}

std::string checked_text(const Checked& checked) {
  const CheckResult& result = checked.result;
  std::vector<std::vector<std::string>> rows;
  for (const CheckResult::Link& link : result.links) {
    if (link.certified == link.found) {
      rows.push_back({link.name, "ok", link.found});
    } else {
      rows.push_back({link.name, "BROKEN", "certified " + link.certified});
      rows.push_back({"", "", "but found " + link.found});
    }
  }
  if (result.is_accepted()) {
    rows.push_back({"proof", "ok", fmt::format("checked in {:.3g} s", checked.check_seconds)});
  } else if (checked.is_refused() && result.broken.back() == "proof") {
    rows.push_back({"proof", "BROKEN"});
  } else {
    rows.push_back({"proof", "not checked"});
  }
  return headline(checked) + "\n\n" + table_text(rows);
}

Exit run_check(const Arguments& arguments) {
  Options options = read_options(arguments);
  const Stopwatch clock;
  const auto [certificate, verifier, semantics] = load_in_time(arguments, options, [&] {
    Certificate read = Certificate::from_file(arguments.text("CERTIFICATE"));
    const Model model = Model::from_file(arguments.text("MODEL"));
    const Region region = Region::from_file(arguments.text("REGION"));
    return std::tuple(std::move(read), Verifier(model, region), read_semantics(arguments, region));
  });
  options.semantics = semantics;
  const double load_seconds = clock.seconds();
  const Checked checked = {check(certificate, verifier, options), semantics, load_seconds,
                           clock.seconds() - load_seconds};
  print(arguments.has("--json") ? checked_json(checked) : checked_text(checked));
  for (const std::string& warning : checked.result.warnings) {
    print_warning(warning);
  }
  if (checked.is_refused()) {
    print_error(fmt::format("{}: {}", arguments.text("CERTIFICATE"), checked.result.reason));
    return Exit::Error;
  }
  return exit_status(checked.result.verdict);
}

}  // namespace

Command check_command() {
  return {"check", "Check that a certificate proves this property of this model",
          with_search_parameters_but(
              {Parameter::positional("CERTIFICATE", "A file that --certificate wrote"),
               model_parameter(), region_parameter(), json_parameter()},
              {"--method", "--arithmetic"}),
          run_check};
}

}  // namespace onnxverify::cli
