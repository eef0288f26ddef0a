// The terminal and the clock: printing, Ctrl-C, progress, and a timeout that covers loading.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "cli/command.h"
#include "onnxverify/options.h"
#include "onnxverify/outcome.h"

namespace onnxverify::cli {

/// Writes and flushes standard output. Throws Error if that fails.
void print(std::string_view text);
void print_error(std::string_view message);
void print_warning(std::string_view message);
/// An exception as a sentence for the user.
std::string describe(const std::exception& error);
/// Text from a file, without the control characters that a terminal would obey.
std::string printable(std::string_view text);

/// From now on the first Ctrl-C only sets the flag that this returns.
const std::atomic<bool>* catch_interrupt();

/// A progress callback that keeps one line of standard error up to date, if that is a terminal.
/// Any other printing erases the line.
std::function<void(const Progress&)> progress_line();

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Ends the process without waiting for other threads or freeing anything.
[[noreturn]] void exit_now(Exit status);

/// How often the clock and Ctrl-C are looked at while a load is going.
inline constexpr auto kPollInterval = std::chrono::milliseconds(10);
bool must_stop_loading(const Options& options, const Stopwatch& clock);
/// The unknown outcome of a load that had to stop.
Outcome stopped_loading(const Options& options);

/// A load may wait for a file for ever. If time runs out or Ctrl-C comes while one of these lives,
/// it has `report` print an unknown outcome, and ends the process with the status that this
/// returns.
class LoadingGuard {
 public:
  LoadingGuard(const Options& options, std::function<Exit(const Outcome&)> report);
  LoadingGuard(const LoadingGuard&) = delete;
  LoadingGuard& operator=(const LoadingGuard&) = delete;
  ~LoadingGuard();

 private:
  void watch(const Options& options);

  std::function<Exit(const Outcome&)> report_;
  std::mutex mutex_;
  std::condition_variable finished_;
  bool is_finished_ = false;
  std::thread watcher_;
};

}  // namespace onnxverify::cli
