// Running whatever the Plan loader accepts, for the sanitizers to judge.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "device/image.h"

namespace onnxverify::test {

/// Gives changed words the checksum that lets them through.
inline void seal(std::vector<std::uint32_t>& plan) {
  plan[offsetof(device::Image, checksum) / sizeof(std::uint32_t)] =
      core::plan_checksum(plan.data(), static_cast<std::uint32_t>(plan.size()));
}

/// `sample`, cut or padded to the inputs of an accepted Plan and moved inside their limits.
inline std::vector<float> reading_for(const onnxverify_checker& checker,
                                      std::vector<float> sample) {
  const device::Image& image = device::image_at(checker.plan);
  const auto* reach = image.at<device::Reach>(image.reaches_at);
  sample.resize(checker.inputs);
  for (float& value : sample) {
    value = std::min(std::max(value, reach->lowest), reach->highest);
    reach += image.reach_stride;
  }
  return sample;
}

/// Loads a Plan into exactly what it asks for and, if it is taken, uses it. Returns whether it was.
inline bool exercise(const std::vector<std::uint32_t>& plan, const std::vector<float>& sample) {
  constexpr std::uint32_t kBudget = 100'000;
  const std::size_t plan_bytes = plan.size() * sizeof(std::uint32_t);
  const std::size_t bytes =
      std::min<std::size_t>(onnxverify_workspace_size(plan.data(), plan_bytes), 1U << 20U);
  std::vector<std::uint32_t> workspace(bytes / sizeof(std::uint32_t), ~0U);
  onnxverify_checker checker;
  if (onnxverify_load(&checker, plan.data(), plan_bytes, workspace.data(),
                      workspace.size() * sizeof(std::uint32_t)) != ONNXVERIFY_OK) {
    return false;
  }
  const std::vector<float> reading = reading_for(checker, sample);
  std::vector<float> lower(checker.outputs);
  std::vector<float> upper(checker.outputs);
  onnxverify_run(&checker, reading.data(), lower.data());
  onnxverify_check(&checker, reading.data(), nullptr, ONNXVERIFY_SPLIT, kBudget, nullptr);
  onnxverify_resume(&checker, kBudget, nullptr);
  onnxverify_bound(&checker, reading.data(), nullptr, ONNXVERIFY_ROWS, lower.data(), upper.data());
  return true;
}

}  // namespace onnxverify::test
