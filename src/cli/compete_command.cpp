// onnxverify compete MODEL QUERY --results FILE, which VNN-COMP's run_instance.sh calls.
#include "cli/command.h"
#include "cli/console.h"
#include "cli/run.h"
#include "cli/settings.h"
#include "cli/standard_answer.h"
#include "support/files.h"

namespace onnxverify::cli {
namespace {

Exit run_compete(const Arguments& arguments) {
  const std::string results = arguments.text("--results");
  Job job{spec::split_networks(arguments.text("MODEL")), arguments.text("QUERY"),
          read_options(arguments)};
  job.solve = [](const Verifier& verifier, const Options& options) {
    Outcome outcome = decide_query(verifier, options);
    // The judges replay a witness in their own runtime, and a wrong one costs more than none.
    if (outcome.counterexample && !outcome.counterexample->every_execution) {
      outcome.verdict = Verdict::Unknown;
    }
    return outcome;
  };
  return run_only_job(job, arguments, [&](const Run& run) {
    write_file(results, standard_answer(run, "timeout"));
    return Exit::Verified;
  });
}

}  // namespace

Command compete_command() {
  return {
      "compete", "Run one VNN-COMP instance, and write the competition's results file",
      with_search_parameters(
          {Parameter::positional("MODEL", "An ONNX file, or [('f', 'a.onnx'), ('g', 'b.onnx')]"),
           Parameter::positional("QUERY", "A VNN-LIB file"),
           {"--results", "Where the answer goes", Parameter::Kind::Text, "FILE", true}}),
      run_compete};
}

}  // namespace onnxverify::cli
