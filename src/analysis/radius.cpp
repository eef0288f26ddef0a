// An attempt may end in `unknown`, so each centre has two brackets to narrow: from the largest
// proof to the smallest undecided multiple, and from the largest undecided one to the smallest
// counterexample. Short attempts do that for every centre first. Each later round forgets what was
// undecided, and gives an attempt a larger part of the time that is left.
#include "analysis/radius.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <set>

namespace onnxverify::analysis {
namespace {

constexpr double kPrecision = 0.01;
constexpr double kStride = 4;
/// Into how many attempts each round divides a centre's share of the time.
constexpr std::array<double, 4> kAttemptsInShare = {256, 48, 12, 4};

/// A multiple strictly between the two, or nothing if they are close enough.
std::optional<double> between(double low, double high) {
  if (std::isinf(high)) {
    return low < kLargestMultiple ? std::optional(low * kStride) : std::nullopt;
  }
  if (low == 0) {
    return high > 1 / kLargestMultiple ? std::optional(high / kStride) : std::nullopt;
  }
  return high - low > kPrecision * high ? std::optional((low + high) / 2) : std::nullopt;
}

struct Bracket {
  Radius found;
  std::set<double> undecided;
  /// Whether an attempt of this round might have ended otherwise with more time.
  bool wants_time = true;

  /// The multiple to try next. The region's own radius goes first, and then its centre alone.
  [[nodiscard]] std::optional<double> next() const {
    if (found.verdict() == Verdict::Unknown && !undecided.contains(1)) {
      return 1;
    }
    if (!found.proved && found.refuted != 0.0 && !undecided.contains(0)) {
      return 0;
    }
    const double proved = found.proved.value_or(0);
    const double refuted = found.refuted.value_or(INFINITY);
    const auto first = undecided.upper_bound(proved);
    if (first == undecided.end() || *first >= refuted) {
      return between(proved, refuted);
    }
    const std::optional<double> lower = found.proved ? between(proved, *first) : std::nullopt;
    return lower ? lower : between(*std::prev(undecided.lower_bound(refuted)), refuted);
  }

  void record(double multiple, Outcome outcome) {
    if (outcome.verdict == Verdict::Verified) {
      found.proved = std::max(multiple, found.proved.value_or(0));
    } else if (outcome.verdict == Verdict::Violated) {
      found.refuted = multiple;
      found.counterexample = std::move(outcome.counterexample);
    } else {
      undecided.insert(multiple);
      found.reason = std::move(outcome.reason);
    }
  }

  [[nodiscard]] bool is_closed() const {
    const bool is_narrow =
        found.proved && !between(*found.proved, found.refuted.value_or(INFINITY));
    return found.refuted == 0.0 || (is_narrow && found.verdict() != Verdict::Unknown);
  }
};

class RadiusSearch {
 public:
  RadiusSearch(std::size_t centers, const Attempt& attempt, const Options& options)
      : attempt_(attempt), options_(options), brackets_(centers) {}

  std::vector<Radius> run() {
    // The verdicts, and so certified accuracy, rest on the multiple 1.
    for (std::size_t center = 0; center < brackets_.size() && seconds_left() > 0; ++center) {
      try_multiple(center, 1, share_among(brackets_.size() - center) / kAttemptsInShare.back());
    }
    for (std::size_t round = 0; round < kAttemptsInShare.size(); ++round) {
      run_round(round);
    }
    std::vector<Radius> radii;
    radii.reserve(brackets_.size());
    for (Bracket& bracket : brackets_) {
      if (bracket.is_closed()) {
        bracket.found.reason.clear();
      } else if (bracket.wants_time) {
        bracket.found.reason = is_interrupted() ? "interrupted" : "out of time";
      }
      radii.push_back(std::move(bracket.found));
    }
    return radii;
  }

 private:
  [[nodiscard]] bool is_interrupted() const {
    return options_.interrupt != nullptr && *options_.interrupt;
  }
  [[nodiscard]] double seconds_left() const {
    const std::chrono::duration<double> used = std::chrono::steady_clock::now() - start_;
    return is_interrupted() ? 0 : options_.timeout_seconds - used.count();
  }
  [[nodiscard]] double share_among(std::size_t centers) const {
    return seconds_left() / static_cast<double>(centers);
  }

  void try_multiple(std::size_t center, double multiple, double seconds) {
    Options options = options_;
    options.timeout_seconds = seconds;
    options.output_bounds = false;
    const double deadline = seconds_left() - seconds;
    Outcome outcome = attempt_(center, multiple, options);
    Bracket& bracket = brackets_[center];
    if (outcome.verdict == Verdict::Unknown &&
        (seconds_left() <= std::max(deadline, 0.0) || outcome.reason.starts_with("out of time"))) {
      bracket.wants_time = true;
    }
    bracket.record(multiple, std::move(outcome));
  }

  void run_round(std::size_t round) {
    const auto is_open = [](const Bracket& each) { return each.wants_time && !each.is_closed(); };
    auto open = static_cast<std::size_t>(std::ranges::count_if(brackets_, is_open));
    for (std::size_t center = 0; open > 0 && seconds_left() > 0; ++center) {
      if (is_open(brackets_[center])) {
        narrow(center, round, share_among(open--));
      }
    }
  }

  void narrow(std::size_t center, std::size_t round, double share) {
    Bracket& bracket = brackets_[center];
    // The multiple 1 has had as long an attempt as the last round gives.
    const bool keeps_one = bracket.undecided.contains(1) && round + 1 < kAttemptsInShare.size();
    bracket.undecided = keeps_one ? std::set{1.0} : std::set<double>();
    bracket.wants_time = keeps_one;
    const double deadline = seconds_left() - share;
    while (const std::optional<double> multiple = bracket.next()) {
      const double room = seconds_left() - std::max(deadline, 0.0);
      if (room <= 0) {
        bracket.wants_time = true;
        return;
      }
      try_multiple(center, *multiple, std::min(room, share / kAttemptsInShare.at(round)));
    }
  }

  const Attempt& attempt_;
  const Options& options_;
  std::vector<Bracket> brackets_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace

std::vector<Radius> find_radii(std::size_t centers, const Attempt& attempt,
                               const Options& options) {
  return RadiusSearch(centers, attempt, options).run();
}

}  // namespace onnxverify::analysis
