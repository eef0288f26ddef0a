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
  job.solve = decide_query;
  job.options.output_bounds = false;
  return run_only_job(job, arguments, [&](const Run& run) {
    print(arguments.has("--json") ? run_json(run).dump() + "\n"
                                  : standard_answer(run, "timed-out"));
    if (run.outcome.verdict == Verdict::Unknown) {
      print_warning(run.outcome.reason);
    }
    // Tools that drive a solver take any other status for a failure.
    return Exit::Verified;
  });
}

}  // namespace

Command verify_command() {
  return {"verify", "Answer sat or unsat for a VNN-LIB query, over one network or several",
          with_search_parameters({Parameter::positional("QUERY", "A VNN-LIB file"),
                                  {"--network", "The model of a declared network; once for each",
                                   Parameter::Kind::List, "NAME=MODEL"},
                                  json_parameter()}),
          run_verify};
}

}  // namespace onnxverify::cli
