// What is known of each clause of one case.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "proof/crown.h"

namespace onnxverify::proof {

class Ledger {
 public:
  explicit Ledger(std::size_t clauses) : margins_(clauses, -INFINITY), excluded_(clauses) {}

  /// Takes in a proved margin of a clause over the whole box.
  void note(std::uint32_t clause, double margin, bool excluded) {
    margins_[clause] = std::max(margins_[clause], margin);
    excluded_[clause] = excluded_[clause] || excluded;
  }

  /// Bounds each row by itself over the Crown's box: see Crown::bound_rows.
  template <class T>
  void note_rows(Crown<T>& crown, const plan::Claims<T>& claims, bool goes_backward = true) {
    note_rows(claims, crown.bound_rows(claims.rows, goes_backward));
  }

  /// Takes in a lower bound of each row over the whole box.
  template <class T>
  void note_rows(const plan::Claims<T>& claims, std::span<const double> bounds) {
    for (std::uint32_t clause = 0; clause < margins_.size(); ++clause) {
      for (const std::uint32_t row : claims.clauses[clause]) {
        note(clause, claims.rows[row].margin(bounds[row]),
             claims.rows[row].is_excluded_by(bounds[row]));
      }
    }
  }

  /// The clauses that are not excluded, the worst first.
  [[nodiscard]] std::vector<std::uint32_t> open() const {
    std::vector<std::uint32_t> clauses(margins_.size());
    std::iota(clauses.begin(), clauses.end(), 0);
    std::erase_if(clauses, [this](std::uint32_t clause) { return excluded_[clause]; });
    std::ranges::stable_sort(clauses, {},
                             [this](std::uint32_t clause) { return margins_[clause]; });
    return clauses;
  }

  [[nodiscard]] bool is_excluded(std::uint32_t clause) const { return excluded_[clause]; }
  [[nodiscard]] bool is_proved() const {
    return std::ranges::find(excluded_, false) == excluded_.end();
  }
  [[nodiscard]] double margin(std::uint32_t clause) const { return margins_[clause]; }
  [[nodiscard]] double margin() const {
    return margins_.empty() ? INFINITY : std::ranges::min(margins_);
  }

 private:
  std::vector<double> margins_;
  std::vector<bool> excluded_;
};

}  // namespace onnxverify::proof
