// The ladder: intervals, a backward row for each claim, CROWN, and CROWN on halves of the box.
//
// It moves in steps, each one layer of the interval pass or one tile of backward rows, and all that
// it knows between two steps is in the workspace. The first two rungs share one interval pass.
#pragma once

#include <cstdint>

#include "core/backward.h"
#include "device/state.h"

namespace onnxverify::device {

class Ladder {
 public:
  /// Writes nothing.
  explicit Ladder(const onnxverify_checker& checker);

  [[nodiscard]] const Image& image() const { return image_; }
  [[nodiscard]] State& state() const { return state_; }
  [[nodiscard]] core::BoundArrays<float> box() const { return forward_.bounds(plan().layer(0)); }
  [[nodiscard]] core::BoundArrays<float> outputs() const {
    return forward_.bounds(plan().output());
  }

  /// Runs the model on the point in `box().lower`, into `outputs().lower`.
  void evaluate() const { core::evaluate(forward_); }
  /// Starts afresh. Then set the box, and for a check first call `find_winners` if it
  /// `needs_center`.
  void begin(std::uint32_t last_rung, bool bounds_outputs);
  /// Intervals alone can name the winners, and spare an inference.
  [[nodiscard]] bool needs_center() const { return relaxes() && image_.contest_count != 0; }
  /// From the point in `box().lower`.
  void find_winners();
  /// Takes steps until there is an answer or `budget` is spent. Bounds that are done are "proved".
  onnxverify_status climb(std::uint32_t budget);

 private:
  using Term = core::RowTerm<float>;
  /// The terms of a Row, which for a class of a Contest are put together in `pair`.
  struct Terms {
    const Term* first;
    std::uint32_t count;
    Term pair[2];
  };

  [[nodiscard]] core::Plan plan() const { return forward_.plan(); }
  [[nodiscard]] bool relaxes() const {
    return core::kGoesBackward && state_.last_rung != ONNXVERIFY_INTERVALS;
  }
  [[nodiscard]] std::uint8_t* place(std::uint32_t offset) const {
    return reinterpret_cast<std::uint8_t*>(&state_) + offset;
  }
  [[nodiscard]] Split* splits() const { return reinterpret_cast<Split*>(&state_ + 1); }
  /// For each Row, 0 or one more than the depth of the box over which it is excluded.
  [[nodiscard]] std::uint8_t* marks() const { return place(image_.places.marks); }
  [[nodiscard]] const Row& row(std::uint32_t index) const {
    return image_.at<Row>(image_.rows_at)[index];
  }
  [[nodiscard]] std::uint32_t work_through(std::uint32_t layer) const {
    return image_.at<std::uint32_t>(image_.work_at)[layer];
  }
  [[nodiscard]] core::Backward<float> backward() const {
    return {forward_, image_.lanes, place(image_.places.backward)};
  }

  // Each of these returns ONNXVERIFY_OK while there is more to do.
  onnxverify_status step_forward();
  onnxverify_status step_refine();
  onnxverify_status step_rows();
  onnxverify_status leave_layer();
  onnxverify_status box_proved();
  onnxverify_status box_unproved();
  onnxverify_status restart();

  void read_winners();
  void gather(std::uint32_t index, Terms& terms) const;
  void judge(std::uint32_t index, float lower_bound);
  [[nodiscard]] bool all_clauses_excluded() const;
  void weigh_inputs(const core::Backward<float>* pass, std::uint32_t lane);

  const Image& image_;
  State& state_;
  core::Forward<float> forward_;
};

}  // namespace onnxverify::device
