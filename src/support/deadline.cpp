#include "support/deadline.h"

#include <utility>

namespace onnxverify {
namespace {

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): each thread has its own.
thread_local const Deadline* innermost = nullptr;

}  // namespace

Deadline::Deadline(double seconds, const std::atomic<bool>* interrupt)
    : seconds_(seconds), interrupt_(interrupt), outer_(std::exchange(innermost, this)) {}

Deadline::~Deadline() {
  innermost = outer_;
}

void Deadline::check() {
  for (const Deadline* each = innermost; each != nullptr; each = each->outer_) {
    if (each->seconds_left() <= 0 || (each->interrupt_ != nullptr && *each->interrupt_)) {
      throw OutOfTime();
    }
  }
}

double Deadline::seconds_left() const {
  return seconds_ -
         std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

}  // namespace onnxverify
