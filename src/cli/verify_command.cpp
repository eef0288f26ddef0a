// onnxverify verify QUERY --network NAME=MODEL, as the VNN-LIB 2.0 standard defines it.
#include <fmt/format.h>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/report.h"
#include "cli/run.h"
#include "cli/settings.h"
#include "cli/standard_answer.h"

namespace onnxverify::cli {
namespace {

spec::NetworkPath split_assignment(const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos) {
    return {"", text};
  }
  return {text.substr(0, equals), text.substr(equals + 1)};
}

Exit run_verify(const Arguments& arguments) {
  Job job{{}, arguments.text("QUERY"), read_options(arguments)};
  for (const std::string& network : arguments.list("--network")) {
    job.models.push_back(split_assignment(network));
  }
  const std::string option =
      arguments.has("--assignments") ? "--assignments" : "--serialise-assignments";
  job.solve = [&](const Verifier& verifier, const Options& options) {
    if (arguments.has(option)) {
      prepare_assignment_folder(arguments.text(option), verifier);
    }
    return decide_query(verifier, options);
  };
  job.options.output_bounds = false;
  return run_only_job(job, arguments, [&](const Run& run) {
    const bool serialises = arguments.has(option) && run.verifier && run.outcome.counterexample;
    if (serialises) {
      write_assignment(arguments.text(option), *run.verifier, *run.outcome.counterexample);
    }
    if (arguments.has("--json")) {
      print(run_json(run).dump() + "\n");
    } else {
      print(serialises ? "sat\n" : standard_answer(run, "timed-out"));
    }
    if (run.outcome.verdict == Verdict::Unknown) {
      print_warning(run.outcome.reason);
    }
    // Tools that drive a solver take any other status for a failure.
    return Exit::Verified;
  });
}

}  // namespace

Command verify_command() {
  return {
      "verify", "Answer sat or unsat for a VNN-LIB query, over one network or several",
      with_search_parameters(
          {Parameter::positional("QUERY", "A VNN-LIB file"),
           {"--network", "The model of a declared network; once for each", Parameter::Kind::List,
            "NAME=MODEL"},
           {"--serialise-assignments",
            "After sat, write each tensor there as NAME.pb instead of printing it",
            Parameter::Kind::Text, "DIR"},
           {"--assignments", "The standard's other spelling of that", Parameter::Kind::Text, "DIR"},
           json_parameter()}),
      run_verify};
}

}  // namespace onnxverify::cli
