#include "cli/run.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/console.h"
#include "cli/settings.h"

namespace onnxverify::cli {
namespace {

Run load(const Job& job, const Arguments& arguments) {
  const Stopwatch clock;
  Networks networks;
  for (const auto& [name, path] : job.models) {
    if (!networks.emplace(name, job.open_model(path)).second) {
      throw Error(fmt::format("two models are given for the network {}", spec::quote(name)));
    }
  }
  const Region region = Region::from_file(job.region);
  Run run{Verifier(networks, region), job.options, {}};
  run.options.semantics = read_semantics(arguments, region);
  run.load_seconds = clock.seconds();
  return run;
}

void solve(const Job& job, Run& run) {
  const Stopwatch clock;
  run.options.timeout_seconds = std::max(job.options.timeout_seconds - run.load_seconds, 0.0);
  if (run.verifier) {
    run.outcome = job.solve(*run.verifier, run.options);
  }
  run.solve_seconds = clock.seconds();
}

}  // namespace

Run run_job(const Job& job, const Arguments& arguments) {
  Run run = load(job, arguments);
  solve(job, run);
  return run;
}

Exit run_only_job(const Job& job, const Arguments& arguments,
                  const std::function<Exit(const Run&)>& report) {
  const Stopwatch clock;
  std::optional<LoadingGuard> guard(std::in_place, job.options, [&](const Outcome& outcome) {
    return report({std::nullopt, job.options, outcome, clock.seconds()});
  });
  Run run = load(job, arguments);
  guard.reset();
  solve(job, run);
  return report(run);
}

}  // namespace onnxverify::cli
