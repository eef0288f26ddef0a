#include "python/interrupt.h"

#include <Python.h>

namespace onnxverify::python {
namespace {

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): a handler has no arguments.
std::atomic<bool> interrupted = false;

void on_interrupt(int number) {
  interrupted = true;
  PyErr_SetInterruptEx(number);  // It is async-signal-safe, and needs no GIL.
}

}  // namespace

InterruptScope::InterruptScope() {
  interrupted = false;
  sigaction(SIGINT, nullptr, &previous_);
  if (previous_.sa_handler != SIG_IGN && previous_.sa_handler != SIG_DFL) {
    struct sigaction action = {};
    action.sa_handler = on_interrupt;
    is_installed_ = sigaction(SIGINT, &action, nullptr) == 0;
  }
}

InterruptScope::~InterruptScope() {
  if (is_installed_) {
    sigaction(SIGINT, &previous_, nullptr);
  }
}

const std::atomic<bool>* InterruptScope::flag() {
  return &interrupted;
}

}  // namespace onnxverify::python
