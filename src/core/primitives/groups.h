#pragma once

#include "core/backward.h"

namespace onnxverify::core {

/// The index map of a Sum or a Max.
struct Groups {
  const std::uint32_t* index;
  std::uint32_t width;

  Groups(Plan plan, const Layer& layer)
      : index(plan.at<std::uint32_t>(plan.parameters<GroupParameters>(layer).table_at)),
        width(plan.parameters<GroupParameters>(layer).width) {}
  Groups(const std::uint32_t* members, std::uint32_t count) : index(members), width(count) {}

  /// Calls `visit` with each input of output j.
  template <class Visit>
  void for_each(std::uint32_t j, Visit visit) const {
    const std::uint32_t* members = index + std::size_t{j} * width;
    const std::uint32_t* const end = members + width;
    do {
      if (const std::uint32_t member = *members++; member != kNoElement) {
        visit(member);
      }
    } while (members != end);
  }

  /// Gives each output's coefficient to each of its inputs.
  template <class T>
  void scatter(const Backward<T>& pass, const Layer& layer) const {
    Scatter<T> job{};
    job.last = layer.size;
    job.index = index;
    job.width = width;
    job.sign = 1;
    pass.scatter(layer, pass.plan().input(layer), job);
  }
};

/// For each output of a Max, the input that its lines are about. They are kept after the lines.
template <class T>
std::uint32_t* max_leaders(const Forward<T>& forward, const Layer& layer) {
  return reinterpret_cast<std::uint32_t*>(forward.relaxation(layer) + 4 * std::size_t{layer.size});
}

}  // namespace onnxverify::core
