// onnxverify MODEL REGION
#include <filesystem>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/html/report_page.h"
#include "cli/report.h"
#include "cli/run.h"
#include "cli/settings.h"
#include "onnxverify/certificate.h"

namespace onnxverify::cli {
namespace {

/// Before any time goes into the search.
void check_certificate_path(const Arguments& arguments) {
  namespace fs = std::filesystem;
  const fs::path file = arguments.text("--certificate");
  std::error_code absent;
  if (file.has_parent_path() && !fs::is_directory(file.parent_path(), absent)) {
    throw Error("--certificate: there is no folder " + file.parent_path().string());
  }
  if (fs::equivalent(file, arguments.text("MODEL"), absent) ||
      fs::equivalent(file, arguments.text("REGION"), absent)) {
    throw Error("--certificate: it would overwrite " + file.string());
  }
}

Model open_and_hash(const std::string& path) {
  Model model = Model::from_file(path);
  hash_in_background(model);
  return model;
}

Outcome verify_and_certify(const Verifier& verifier, const Options& options,
                           const std::string& path) {
  Certified result = certify(verifier, options);
  if (result.certificate) {
    result.certificate->write(path);
  } else if (result.outcome.verdict == Verdict::Verified) {
    throw Error("cannot write " + path + ": the property holds, but its proof is over 1 GiB");
  } else {
    result.outcome.warnings.push_back("there is no verdict to certify, so " + path +
                                      " was not written");
  }
  return std::move(result.outcome);
}

Exit run_main(const Arguments& arguments) {
  Job job{{{"", arguments.text("MODEL")}}, arguments.text("REGION"), read_options(arguments)};
  if (arguments.has("--report")) {
    check_report_path(arguments.text("--report"));
  }
  if (arguments.has("--certificate")) {
    check_certificate_path(arguments);
    if (job.options.threads != 1) {
      job.open_model = open_and_hash;
    }
    job.solve = [&](const Verifier& verifier, const Options& options) {
      return verify_and_certify(verifier, options, arguments.text("--certificate"));
    };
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
               {"--certificate", "Also write a record of the verdict, for `onnxverify check`",
                Parameter::Kind::Text, "FILE"},
               {"--report", "Also write a page to look at", Parameter::Kind::Text, "FILE.html"}}),
          run_main};
}

}  // namespace onnxverify::cli
