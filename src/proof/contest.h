// A split of a Max is about which member of a group wins: the first, by place, that is greatest.
#pragma once

#include <cstdint>

#include "core/forward.h"

namespace onnxverify::proof {

/// Among the members whose places lie in a range.
template <class T>
struct Contest {
  /// The input with the highest upper bound. kNoElement if the range holds no member.
  std::uint32_t leader = core::kNoElement;
  /// In the leader, and padded. It is above the Max wherever the winner is one of these members.
  core::Line<T> upper{};
  /// A place between the leader's and that of the next best; negative if no other can beat it.
  T divide = -1;
};

template <class T>
Contest<T> contest_among(const core::Forward<T>& forward, const core::Layer& max,
                         std::uint32_t neuron, core::Interval<T> places);

}  // namespace onnxverify::proof
