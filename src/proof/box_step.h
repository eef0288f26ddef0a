// One step of input splitting: bounds a box, drops the clauses that cannot hold in it, and shrinks
// it to where the rest still can. It makes no choices, so a checker can take the same step.
#pragma once

#include <memory>
#include <vector>

#include "proof/clipping.h"
#include "proof/crown.h"
#include "proof/tuned_pass.h"

namespace onnxverify::proof {

template <class T>
struct Cell {
  std::vector<core::Interval<T>> box;
  /// The clauses that may still hold in it.
  std::vector<std::uint32_t> clauses;
  /// Crown::refined_bounds over a box that holds this one, or null.
  std::shared_ptr<const std::vector<T>> known;
};

template <class T>
class BoxStep {
 public:
  BoxStep(const Context& context, const plan::Claims<T>& claims);

  /// Returns the least margin of the cell's clauses over its box as it was, which is -infinity at a
  /// fault. The cell is proved if no clause is left and there was no fault.
  double run(Cell<T>& cell);

  [[nodiscard]] Crown<T>& crown() { return crown_; }
  /// The pass that bounded the last rows, a lane for each.
  [[nodiscard]] const TunedPass<T>& pass() const { return pass_; }
  /// A row's lane in that pass, if it was there.
  [[nodiscard]] std::optional<std::uint32_t> lane_of(std::uint32_t row) const;
  /// For a row of the last run's clauses.
  [[nodiscard]] Plane plane(std::uint32_t row, std::size_t variant = 0) const;
  /// The margin of each clause that the last run left.
  [[nodiscard]] const std::vector<double>& margins() const { return margins_; }
  /// The least margin of what it dropped: whole clauses, and the parts that it cut from the box.
  [[nodiscard]] double dropped_margin() const { return dropped_margin_; }

 private:
  bool bound_layers(const Cell<T>& cell);
  void find_planes(const Cell<T>& cell);
  void vary_slopes();
  [[nodiscard]] std::optional<double> margin_by_intervals(const spec::Clause& clause) const;

  const plan::Claims<T>& claims_;
  Crown<T> crown_;
  Slots<T> slots_;
  TunedPass<T> pass_;
  /// The rows of the last run, and each row's place among them.
  std::vector<std::uint32_t> rows_;
  std::vector<std::uint32_t> places_;
  std::size_t variants_ = 1;
  std::vector<double> slopes_;
  std::vector<double> constants_;
  std::vector<double> margins_;
  double dropped_margin_ = 0;
  std::vector<Plane> planes_;
  Box part_;
  Box kept_;
};

}  // namespace onnxverify::proof
