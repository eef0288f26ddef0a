// One case of a query while it is being searched: its claims, and the best counterexample so far.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <span>

#include "plan/claims.h"
#include "search/names.h"

namespace onnxverify::search {

class Goal {
 public:
  Goal(const Context& run, const spec::Query& whole, const spec::Case& part,
       const plan::Claims<float>& lowered);

  /// Checks a candidate, from any thread. Returns whether it is a counterexample.
  bool offer(std::span<const float> input);
  /// Whether there is a counterexample, and whether no better one is to be had.
  [[nodiscard]] bool is_violated() const { return found_; }
  [[nodiscard]] bool is_surely_violated() const { return sure_; }
  [[nodiscard]] bool must_stop() const { return found_ || context.must_stop(); }
  /// Once the search is over.
  [[nodiscard]] const std::optional<Counterexample>& counterexample() const {
    return counterexample_;
  }

  const Context& context;
  const spec::Query& query;
  const spec::Case& which;
  const plan::Claims<float>& claims;
  const InwardBox box;
  /// Null unless a certificate is wanted.
  CaseRecorder* recorder = nullptr;

 private:
  std::mutex mutex_;
  std::optional<Counterexample> counterexample_;
  std::atomic<bool> found_ = false;
  std::atomic<bool> sure_ = false;
};

}  // namespace onnxverify::search
