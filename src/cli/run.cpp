#include "cli/run.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/problem.h"
#include "cli/console.h"
#include "cli/report.h"
#include "cli/settings.h"
#include "support/deadline.h"

namespace onnxverify::cli {
namespace {

/// From here on, one pass over a property's rows can take longer than the search may be late.
constexpr std::size_t kLargePropertyBytes = std::size_t{1} << 21U;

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

Run load_unless_late(const Job& job, const Arguments& arguments) {
  const Deadline deadline(job.options.timeout_seconds, job.options.interrupt);
  try {
    return load(job, arguments);
  } catch (const OutOfTime&) {
    return {};
  }
}

bool is_ready(const std::future<Run>& step, std::chrono::milliseconds wait = {}) {
  return step.wait_for(wait) == std::future_status::ready;
}

}  // namespace

Run JobRunner::run(const Job& job, const Arguments& arguments) {
  const Stopwatch clock;
  std::optional<Run> run = wait_for([job, &arguments] { return load_unless_late(job, arguments); },
                                    [&] { return must_stop_loading(job.options, clock); });
  if (!run || !run->verifier) {
    return {std::nullopt, job.options, stopped_loading(job.options), clock.seconds()};
  }
  run->load_seconds = clock.seconds();
  solve(job, *run);
  return std::move(*run);
}

void JobRunner::solve(const Job& job, Run& run) {
  if (!run.verifier) {
    return;
  }
  const Stopwatch clock;
  const api::Problem& problem = run.verifier->problem();
  run.options.timeout_seconds = std::max(job.options.timeout_seconds - run.load_seconds, 0.0);
  if (problem.source().text().size() < kLargePropertyBytes) {
    run.outcome = job.solve(*run.verifier, run.options);
  } else {
    const double latest = run.options.timeout_seconds + 0.03 * job.options.timeout_seconds + 0.02;
    std::optional<Run> solved = wait_for(
        [decide = job.solve, verifier = *run.verifier, options = run.options] {
          return Run{std::nullopt, {}, decide(verifier, options)};
        },
        [&] { return clock.seconds() >= latest; });
    run.outcome = solved ? std::move(solved->outcome) : problem.unanswered(run.options);
  }
  run.solve_seconds = clock.seconds();
}

std::optional<Run> JobRunner::wait_for(std::function<Run()> step,
                                       const std::function<bool()>& must_stop) {
  std::future<Run> going = std::async(std::launch::async, std::move(step));
  while (!is_ready(going, kPollInterval)) {
    if (must_stop()) {
      const std::scoped_lock lock(mutex_);
      left_behind_.remove_if([](const std::future<Run>& each) { return is_ready(each); });
      left_behind_.push_back(std::move(going));
      return std::nullopt;
    }
  }
  return going.get();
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
  JobRunner runner;
  runner.solve(job, run);
  const Exit status = report(run);
  if (timed_out(run.outcome)) {
    exit_now(status);  // Freeing a large query would only add to the time.
  }
  return status;
}

}  // namespace onnxverify::cli
