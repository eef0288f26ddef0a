// One verification from files to outcome, timed, for every command that does one.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "onnxverify/onnxverify.h"
#include "spec/instances.h"

namespace onnxverify::cli {

struct Run {
  /// Absent if time ran out while loading.
  std::optional<Verifier> verifier;
  /// What it ran with. The timeout is what loading left.
  Options options;
  Outcome outcome;
  double load_seconds = 0;
  double solve_seconds = 0;
};

struct Job {
  std::vector<spec::NetworkPath> models;
  std::string region;
  Options options;
  std::function<Model(const std::string& path)> open_model = Model::from_file;
  std::function<Outcome(const Verifier&, const Options&)> solve = &Verifier::verify;
};

/// Loads and solves, in the time that Job::options gives for both.
Run run_job(const Job& job, const Arguments& arguments);

/// The same for a process's only job: `report` is called on time even if loading never ends.
Exit run_only_job(const Job& job, const Arguments& arguments,
                  const std::function<Exit(const Run&)>& report);

}  // namespace onnxverify::cli
