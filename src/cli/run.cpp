#include "cli/run.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/console.h"
#include "cli/report.h"
#include "cli/settings.h"
#include "support/deadline.h"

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

bool is_ready(const std::future<Run>& loading, std::chrono::milliseconds wait = {}) {
  return loading.wait_for(wait) == std::future_status::ready;
}

}  // namespace

Run JobRunner::run(const Job& job, const Arguments& arguments) {
  const Stopwatch clock;
  std::future<Run> loading = std::async(std::launch::async, [job, &arguments] {
    const Deadline deadline(job.options.timeout_seconds, job.options.interrupt);
    try {
      return load(job, arguments);
    } catch (const OutOfTime&) {
      return Run();
    }
  });
  while (!is_ready(loading, kPollInterval) && !must_stop_loading(job.options, clock)) {
  }
  if (!is_ready(loading)) {
    const std::scoped_lock lock(mutex_);
    left_behind_.remove_if([](const std::future<Run>& each) { return is_ready(each); });
    left_behind_.push_back(std::move(loading));
  } else if (Run run = loading.get(); run.verifier) {
    run.load_seconds = clock.seconds();
    solve(job, run);
    return run;
  }
  return {std::nullopt, job.options, stopped_loading(job.options), clock.seconds()};
}

bool JobRunner::is_busy() {
  const std::scoped_lock lock(mutex_);
  return !std::ranges::all_of(left_behind_, [](const auto& each) { return is_ready(each); });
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
  const Exit status = report(run);
  if (timed_out(run.outcome)) {
    exit_now(status);  // Freeing a large query would only add to the time.
  }
  return status;
}

}  // namespace onnxverify::cli
