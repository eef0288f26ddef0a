// One verification from files to outcome, timed, for every command that does one.
#pragma once

#include <functional>
#include <future>
#include <list>
#include <mutex>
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

/// Runs jobs on time, one after another or several at once. A step that may be slow to notice the
/// clock gets a thread of its own, and is left behind if it is late. It then soon stops by itself,
/// unless a file never ends. What a job and its arguments refer to must outlive the runner.
class JobRunner {
 public:
  /// Loads and solves, in the time that Job::options gives for both.
  Run run(const Job& job, const Arguments& arguments);
  /// Solves what has been loaded, in the time that is left.
  void solve(const Job& job, Run& run);
  /// Whether a step that was left behind is still going. The destructor would wait for it.
  bool is_busy();

 private:
  /// What `step` returns, unless `must_stop` comes first.
  std::optional<Run> wait_for(std::function<Run()> step, const std::function<bool()>& must_stop);

  std::mutex mutex_;
  std::list<std::future<Run>> left_behind_;
};

/// The same for a process's only job: `report` is called on time even if loading never ends.
Exit run_only_job(const Job& job, const Arguments& arguments,
                  const std::function<Exit(const Run&)>& report);

}  // namespace onnxverify::cli
