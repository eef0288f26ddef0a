// onnxverify batch INSTANCES.csv
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <future>
#include <map>
#include <mutex>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/report.h"
#include "cli/run.h"
#include "cli/settings.h"
#include "spec/instances.h"

namespace onnxverify::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kModelsKept = 64;
constexpr double kMostJobs = 1024;

/// A listed file. The competition ships files in gzip and lists them without the suffix.
std::string locate(const fs::path& folder, const std::string& listed) {
  const std::string path = (folder / listed).string();
  std::error_code ignored;
  return !fs::exists(path, ignored) && fs::exists(path + ".gz", ignored) ? path + ".gz" : path;
}

/// Keeps each model from its first row to its last, while there is room.
class ModelCache {
 public:
  explicit ModelCache(const std::vector<spec::Instance>& instances) {
    for (const spec::Instance& instance : instances) {
      ++rows_left_[instance.model];
    }
  }

  /// `field` is the row's model field, and `path` one of the files that it names.
  Model open(const std::string& field, const std::string& path) {
    std::unique_lock lock(mutex_);
    if (models_.contains(field) && models_[field].contains(path)) {
      return models_[field].at(path);
    }
    lock.unlock();  // Reading may outlast the row.
    Model model = Model::from_file(path);
    lock.lock();
    const bool is_kept =
        rows_left_[field] > 0 && (models_.size() < kModelsKept || models_.contains(field));
    return is_kept ? models_[field].try_emplace(path, model).first->second : model;
  }

  void finish_row(const std::string& field) {
    const std::scoped_lock lock(mutex_);
    if (--rows_left_[field] == 0) {
      models_.erase(field);
    }
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::size_t> rows_left_;
  std::map<std::string, Networks> models_;
};

class Batch {
 public:
  explicit Batch(const Arguments& arguments)
      : arguments_(arguments),
        folder_(fs::path(arguments.text("INSTANCES")).parent_path()),
        instances_(spec::read_instances(spec::Source::from_file(arguments.text("INSTANCES")))),
        options_(read_options(arguments)),
        models_(instances_) {
    options_.output_bounds = false;
  }

  Exit run() {
    const auto jobs =
        static_cast<unsigned>(std::clamp(arguments_.number("--jobs").value_or(1), 1.0, kMostJobs));
    if (jobs > 1) {
      options_.on_progress = {};
      if (options_.threads == 0) {
        options_.threads = std::max(std::thread::hardware_concurrency() / jobs, 1U);
      }
    }
    std::vector<std::future<void>> workers;
    for (std::size_t i = 1; i < std::min<std::size_t>(jobs, instances_.size()); ++i) {
      workers.push_back(std::async(std::launch::async, &Batch::work, this));
    }
    work();
    std::ranges::for_each(workers, &std::future<void>::get);
    const bool is_cut_short = printed_ < instances_.size();
    if (is_cut_short) {
      print_warning(fmt::format("interrupted after {} of {} rows", printed_, instances_.size()));
    }
    const Exit unless_failed = is_cut_short ? Exit::Unknown : Exit::Verified;
    const Exit status = failed_ ? Exit::Error : unless_failed;
    if (runner_.is_busy()) {
      exit_now(status);
    }
    return status;
  }

 private:
  void work() {
    for (std::size_t row = 0; !*options_.interrupt && (row = next_row_++) < instances_.size();) {
      const spec::Instance& instance = instances_[row];
      Run run;  // Freed only once its answer is out.
      Json answer = solve(instance, run);
      print_in_order(
          row, answer.text("model", instance.model).text("property", instance.property).dump());
      models_.finish_row(instance.model);
    }
  }

  Json solve(const spec::Instance& instance, Run& run) {
    const Stopwatch clock;
    try {
      run = runner_.run(job_for(instance), arguments_);
      return run_json(run);
    } catch (const std::exception& error) {
      failed_ = true;
      print_error(describe(error));
      Json answer = error_json(describe(error));
      answer.number("load_seconds", clock.seconds()).number("solve_seconds", 0);
      return answer;
    }
  }

  Job job_for(const spec::Instance& instance) {
    Job job{spec::split_networks(instance.model), locate(folder_, instance.property), options_};
    for (auto& [name, path] : job.models) {
      path = locate(folder_, path);
    }
    job.open_model = [&](const std::string& path) { return models_.open(instance.model, path); };
    if (const std::optional<double> own = instance.timeout_seconds) {
      job.options.timeout_seconds =
          arguments_.has("--timeout") ? std::min(*own, options_.timeout_seconds) : *own;
    }
    return job;
  }

  void print_in_order(std::size_t row, std::string line) {
    const std::scoped_lock lock(printing_);
    waiting_[row] = std::move(line);
    for (; waiting_.contains(printed_); ++printed_) {
      print(waiting_.extract(printed_).mapped() + "\n");
    }
  }

  const Arguments& arguments_;
  fs::path folder_;
  std::vector<spec::Instance> instances_;
  Options options_;
  ModelCache models_;
  std::atomic<std::size_t> next_row_ = 0;
  std::atomic<bool> failed_ = false;
  std::mutex printing_;
  std::map<std::size_t, std::string> waiting_;
  std::size_t printed_ = 0;
  /// Last, since the loads that it has left behind use the members above.
  JobRunner runner_;
};

}  // namespace

Command batch_command() {
  return {"batch", "Verify each row of a list, and print a line of JSON for each",
          with_search_parameters(
              {Parameter::positional("INSTANCES", "A CSV file of model, property and timeout"),
               {"--jobs", "Rows to run at once (default 1)", Parameter::Kind::Count, "N"},
               json_parameter()}),
          [](const Arguments& arguments) { return Batch(arguments).run(); }};
}

}  // namespace onnxverify::cli
