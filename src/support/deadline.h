// A time limit for reading and importing, which are too many small steps to pass one through.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>

namespace onnxverify {

/// Not an Error: nothing is wrong with the input, and code that adds context to errors lets it by.
class OutOfTime : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "out of time"; }
};

/// While one lives, `check` on its thread throws once the time is up or `interrupt` is set.
class Deadline {
 public:
  Deadline(double seconds, const std::atomic<bool>* interrupt);
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;
  ~Deadline();

  /// Throws OutOfTime. It costs a reading of the clock.
  static void check();

  [[nodiscard]] double seconds_left() const;

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double seconds_;
  const std::atomic<bool>* interrupt_;
  const Deadline* outer_;
};

}  // namespace onnxverify
