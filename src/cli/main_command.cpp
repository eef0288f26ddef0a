// onnxverify MODEL REGION
#include "cli/command.h"
#include "cli/console.h"
#include "cli/html/report_page.h"
#include "cli/report.h"
#include "cli/run.h"
#include "cli/settings.h"

namespace onnxverify::cli {
namespace {

Exit run_main(const Arguments& arguments) {
  const Job job{{{"", arguments.text("MODEL")}}, arguments.text("REGION"), read_options(arguments)};
  if (arguments.has("--report")) {
    check_report_path(arguments.text("--report"));
  }
  return run_only_job(job, arguments, [&](const Run& run) {
    if (arguments.has("--report")) {
      write_report(arguments.text("--report"), job, run);
    }
    print(arguments.has("--json") ? run_json(run).dump() + "\n" : run_text(run));
    for (const std::string& warning : run.outcome.warnings) {
      print_warning(warning);
    }
    return exit_status(run.outcome.verdict);
  });
}

}  // namespace

Command main_command() {
  return {"",
          "Bounds the outputs of an ONNX model over a region of inputs, and proves or refutes the\n"
          "region's property, in real arithmetic and in every float32 execution.",
          with_search_parameters(
              {model_parameter(),
               region_parameter(),
               json_parameter(),
               {"--report", "Also write a page to look at", Parameter::Kind::Text, "FILE.html"}}),
          run_main};
}

}  // namespace onnxverify::cli
