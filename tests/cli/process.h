// Runs a program as a user would, and collects what it prints.
#pragma once

#include <doctest/doctest.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

#include "scratch.h"

namespace onnxverify::testing {

struct Finished {
  /// -1 if a signal ended it.
  int status = -1;
  std::string out;
  std::string err;
};

/// Calls `meanwhile`, if there is one, with the id of the running process.
inline Finished run_program(std::vector<std::string> words,
                            const std::function<void(pid_t)>& meanwhile = {}) {
  const ScratchFolder folder;
  const std::string out = folder.write("out", "");
  const std::string err = folder.write("err", "");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out.c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err.c_str(), O_WRONLY, 0);
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) {
    argv[i] = words[i].data();
  }
  pid_t child = 0;
  REQUIRE(posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ) == 0);
  posix_spawn_file_actions_destroy(&actions);
  if (meanwhile) {
    meanwhile(child);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  constexpr std::size_t kLimit = 1U << 24U;
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_file(out, kLimit),
          read_file(err, kLimit)};
}

/// Runs the executable that the environment variable ONNXVERIFY names.
inline Finished run_cli(std::vector<std::string> words,
                        const std::function<void(pid_t)>& meanwhile = {}) {
  const char* program = std::getenv("ONNXVERIFY");
  REQUIRE(program != nullptr);
  words.insert(words.begin(), program);
  return run_program(std::move(words), meanwhile);
}

}  // namespace onnxverify::testing
