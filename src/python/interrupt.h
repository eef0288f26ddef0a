// Ctrl-C during a call that has released the GIL. Python runs its signal handlers only between
// bytecodes, so for that time a handler of ours asks the search to stop and passes the signal on.
#pragma once

#include <atomic>
#include <csignal>

namespace onnxverify::python {

/// Only the main thread may make one. It changes nothing if SIGINT is ignored or ends the process.
class InterruptScope {
 public:
  InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

  /// For Options::interrupt.
  [[nodiscard]] static const std::atomic<bool>* flag();

 private:
  struct sigaction previous_ = {};
  bool is_installed_ = false;
};

}  // namespace onnxverify::python
