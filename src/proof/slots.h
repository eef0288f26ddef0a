// The neurons whose lines search may choose, each with a slot and with up to two parameters.
#pragma once

#include <cstdint>
#include <vector>

#include "core/forward.h"

namespace onnxverify::proof {

template <class T>
class Slots {
 public:
  /// The unstable neurons of one Activation layer, or the contested ones of a Max.
  struct Group {
    std::uint32_t layer = 0;
    std::uint32_t first_slot = 0;
    std::uint32_t first_parameter = 0;
    std::vector<std::uint32_t> neurons;
    /// Empty for ReLU, whose one parameter is its lower slope. Otherwise two for each neuron.
    std::vector<core::Fan<T>> fans;
    /// A Max has no parameter: its slots are only for splitting.
    bool is_max = false;

    [[nodiscard]] std::uint32_t parameters_each() const {
      return is_max ? 0 : (fans.empty() ? 1 : 2);
    }
  };

  explicit Slots(const core::Forward<T>& forward);

  /// Forgets every layer, for new bounds.
  void clear();
  /// Takes in the layers up to `index`, which must have been stepped.
  void extend_to(std::uint32_t index);

  /// Null unless the layer has slots.
  [[nodiscard]] const Group* group(std::uint32_t layer) const {
    return layer < next_layer_ && !groups_[layer].neurons.empty() ? &groups_[layer] : nullptr;
  }
  /// The layers that have slots, in order.
  [[nodiscard]] const std::vector<std::uint32_t>& layers() const { return layers_; }
  [[nodiscard]] std::uint32_t count() const { return count_; }
  [[nodiscard]] std::uint32_t parameters() const { return parameters_; }
  /// The position that gives CROWN's own line, for a group's slot.
  [[nodiscard]] T initial_position(const Group& of, std::uint32_t slot) const;

 private:
  void list_unstable(const core::Layer& layer, Group& group) const;
  void list_contested(const core::Layer& layer, Group& group) const;

  const core::Forward<T>& forward_;
  std::vector<Group> groups_;
  std::vector<std::uint32_t> layers_;
  std::uint32_t next_layer_ = 0;
  std::uint32_t count_ = 0;
  std::uint32_t parameters_ = 0;
};

}  // namespace onnxverify::proof
