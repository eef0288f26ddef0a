#include "cli/console.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <system_error>
#include <utility>

#include "onnxverify/error.h"

namespace onnxverify::cli {
namespace {

// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): the process has one terminal.
std::atomic<bool> interrupted = false;
std::atomic<bool> progress_shown = false;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

void write_standard_error(const std::string& text) {
  std::fputs(text.c_str(), stderr);
}

bool is_interrupted(const Options& options) {
  return options.interrupt != nullptr && *options.interrupt;
}

void erase_progress() {
  if (progress_shown.exchange(false)) {
    write_standard_error("\r\033[K");
  }
}

}  // namespace

void print(std::string_view text) {
  erase_progress();
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw Error("cannot write the result: " + std::generic_category().message(errno));
  }
}

void print_error(std::string_view message) {
  erase_progress();
  write_standard_error(fmt::format("onnxverify: error: {}\n", printable(message)));
}

void print_warning(std::string_view message) {
  erase_progress();
  write_standard_error(fmt::format("onnxverify: warning: {}\n", printable(message)));
}

std::string describe(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "out of memory" : error.what();
}

std::string printable(std::string_view text) {
  std::string shown(text);
  std::ranges::replace_if(
      shown, [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7F; }, '?');
  return shown;
}

const std::atomic<bool>* catch_interrupt() {
  struct sigaction action = {};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
  return &interrupted;
}

std::function<void(const Progress&)> progress_line() {
  if (isatty(STDERR_FILENO) == 0) {
    return {};
  }
  return [clock = Stopwatch(), next = 0.5](const Progress& progress) mutable {
    if (clock.seconds() >= next) {
      next = clock.seconds() + 0.1;
      progress_shown = true;
      write_standard_error(fmt::format("\r{:.1f} s: {} subproblems, {} open, margin {:.4g}\033[K",
                                       clock.seconds(), progress.subproblems, progress.open,
                                       progress.margin));
    }
  };
}

void exit_now(Exit status) {
  std::_Exit(static_cast<int>(status));
}

bool must_stop_loading(const Options& options, const Stopwatch& clock) {
  return is_interrupted(options) || clock.seconds() >= options.timeout_seconds;
}

Outcome stopped_loading(const Options& options) {
  Outcome outcome;
  outcome.verdict = Verdict::Unknown;
  outcome.reason =
      is_interrupted(options) ? "interrupted while loading" : "out of time while loading";
  return outcome;
}

LoadingGuard::LoadingGuard(const Options& options, std::function<Exit(const Outcome&)> report)
    : report_(std::move(report)), watcher_(&LoadingGuard::watch, this, options) {}

LoadingGuard::~LoadingGuard() {
  {
    const std::scoped_lock lock(mutex_);
    is_finished_ = true;
  }
  finished_.notify_one();
  watcher_.join();
}

void LoadingGuard::watch(const Options& options) {
  const Stopwatch clock;
  std::unique_lock lock(mutex_);
  while (!finished_.wait_for(lock, kPollInterval, [&] { return is_finished_; })) {
    if (!must_stop_loading(options, clock)) {
      continue;
    }
    try {
      exit_now(report_(stopped_loading(options)));
    } catch (const std::exception& error) {
      print_error(describe(error));
      exit_now(Exit::Error);
    }
  }
}

}  // namespace onnxverify::cli
