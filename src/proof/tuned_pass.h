// A backward pass whose lanes each have their own slopes (Xu et al. 2021) and their own
// restrictions with multipliers (Wang et al. 2021). It is sound for any proposal; choosing well is
// search's job.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "plan/claims.h"
#include "plan/workspace.h"
#include "proof/slots.h"
#include "proof/tiling.h"

namespace onnxverify::proof {

/// A subproblem keeps the input of one neuron of an Activation layer within `range`. That is said
/// of the value that the activation gets, real or executed. Of a Max, it keeps the place of the
/// winner within `range`, and has only an upper line and no multiplier.
template <class T>
struct Restriction {
  std::uint32_t layer = 0;
  std::uint32_t neuron = 0;
  core::Interval<T> range{};
  /// Valid on `range`: see `restrict`.
  core::Lines<T> lines{};
  /// Above 0 it weighs x >= range.lower, and below 0 x <= range.upper.
  T multiplier = 0;
  /// The size of multiplier that search expects.
  T scale = 1;
  /// Of a Max: see Contest.
  std::uint32_t leader = core::kNoElement;
};

/// What no restriction has narrowed.
template <class T>
core::Interval<T> whole_range(const core::Forward<T>& forward, std::uint32_t layer,
                              std::uint32_t neuron) {
  const core::Layer& of = forward.plan().layer(layer);
  return of.primitive == core::Primitive::Max ? core::Interval<T>{0, core::kInfinity<T>}
                                              : forward.input_bounds(of)[neuron];
}

template <class T>
Restriction<T> restrict(const core::Forward<T>& forward, std::uint32_t layer, std::uint32_t neuron,
                        core::Interval<T> range);

/// What one lane bounds from below: an end of a neuron, or a weighted sum of (row - limit).
template <class T>
struct Lane {
  core::End end{};
  std::vector<const plan::ClaimRow<T>*> rows;
  /// Those that are not above 0 count as 0.
  std::vector<T> weights;
  /// At most one for a neuron.
  std::vector<Restriction<T>> restrictions;
};

template <class T>
class TunedPass {
 public:
  /// The slots of one layer that the last run reached.
  struct Reached {
    std::vector<std::uint32_t> neurons;
    std::vector<std::uint32_t> slots;
  };
  /// A restriction, and the coefficient that its neuron had in the last run.
  struct Placed {
    std::uint32_t lane;
    std::uint32_t place;
    T coefficient;
  };
  enum class Ending : std::uint8_t {
    AtBoxes,      ///< The quickest.
    AtInput,      ///< Leaves the coefficients in the input's tile.
    BeforeInput,  ///< Likewise, and `bound` is only the constant that goes with them.
  };

  TunedPass(core::Backward<T>& pass, const Slots<T>& slots);

  /// Starts over with `count` empty lanes and CROWN's own slopes. With `ends_of`, they are ends of
  /// that layer. Call it again whenever the slots have changed.
  void begin(std::uint32_t count, Ending ending,
             std::optional<std::uint32_t> ends_of = std::nullopt);
  /// Sets every position to CROWN's own now, so that some can be overwritten before the first run.
  void reset_positions();
  /// Call it after changing which neurons the lanes restrict.
  void place_restrictions();
  void run();

  /// The lower bound of the lane's objective from the last run.
  [[nodiscard]] T bound(std::uint32_t lane) const { return pass_.lower_bound(lane); }

  [[nodiscard]] std::uint32_t count() const { return count_; }
  /// The distance between the values of two slots: `count`, rounded up to whole vectors.
  [[nodiscard]] std::size_t stride() const { return stride_; }
  [[nodiscard]] Lane<T>& lane(std::uint32_t index) { return lanes_[index]; }
  [[nodiscard]] const Lane<T>& lane(std::uint32_t index) const { return lanes_[index]; }
  [[nodiscard]] T* positions(std::size_t parameter) const {
    return positions_.data() + parameter * stride_;
  }
  /// The coefficients that a reached slot had in the last run; 0 in lanes that restrict it.
  [[nodiscard]] T* seen(std::size_t slot) const { return seen_.data() + slot * stride_; }
  [[nodiscard]] const Reached& reached(std::uint32_t layer) const { return reached_[layer]; }
  [[nodiscard]] std::span<const Placed> placed(std::uint32_t layer) const { return placed_[layer]; }
  [[nodiscard]] core::Backward<T>& backward() const { return pass_; }
  [[nodiscard]] const Slots<T>& slots() const { return slots_; }
  [[nodiscard]] std::uint32_t top() const { return ends_of_.value_or(pass_.plan().output_index()); }
  [[nodiscard]] bool bounds_ends() const { return ends_of_.has_value(); }
  /// Whether a row of the last run has a term on the layer.
  [[nodiscard]] bool has_terms(std::uint32_t layer) const { return has_terms_[layer]; }

 private:
  void seed(std::uint32_t index);
  void seed_row(std::uint32_t index, std::uint32_t lane, const plan::ClaimRow<T>& row, T weight);
  void substitute_activation(std::uint32_t index);
  const Reached& list_reached(const typename Slots<T>::Group& group);
  void substitute_max(std::uint32_t index);
  void substitute_winner(const core::Layer& layer, const Placed& placed);
  void substitute_slots(const typename Slots<T>::Group& group, const core::LineArrays<T>& lines);
  void substitute_restriction(const core::Layer& layer, const Placed& placed);

  core::Backward<T>& pass_;
  const Slots<T>& slots_;
  std::vector<Lane<T>> lanes_;
  std::vector<Reached> reached_;
  std::vector<std::vector<Placed>> placed_;
  std::vector<bool> has_terms_;
  plan::Buffer<T> positions_;
  plan::Buffer<T> seen_;
  std::size_t capacity_ = 0;
  std::size_t stride_ = 0;
  std::uint32_t count_ = 0;
  std::optional<std::uint32_t> ends_of_;
  Ending ending_ = Ending::AtInput;
  bool has_positions_ = false;
  bool has_run_ = false;
};

}  // namespace onnxverify::proof
