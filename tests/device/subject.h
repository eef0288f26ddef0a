// A model and a region, exported in memory and opened by the device's own code on the host.
#pragma once

#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "api/problem.h"
#include "export/compiled_image.h"

namespace onnxverify::test {

inline std::string in_tree(const std::string& name) {
  return ONNXVERIFY_SOURCE_ROOT "/" + name;
}

/// Words in a block of their own, so that a sanitizer sees any access past them.
using Words = std::vector<std::uint32_t>;

struct Subject {
  /// `name` is a path in the source tree, without its extension.
  explicit Subject(const std::string& name, const exporter::Settings& settings = {})
      : Subject(name, Region::from_file(in_tree(name + ".txt")), settings) {}

  Subject(const std::string& name, const Region& region, const exporter::Settings& settings = {})
      : model(Model::from_file(in_tree(name + ".onnx"))),
        problem(model, region),
        brief(exporter::brief_of(problem.graph(), *problem.region(), *problem.claims())),
        image(problem.graph(), brief, settings),
        plan(image.words().begin(), image.words().end()),
        workspace(image.workspace_bytes() / sizeof(std::uint32_t), ~0U) {
    REQUIRE(onnxverify_load(&checker, plan.data(), plan_bytes(), workspace.data(),
                            image.workspace_bytes()) == ONNXVERIFY_OK);
  }

  [[nodiscard]] std::size_t plan_bytes() const { return image.words().size_bytes(); }
  [[nodiscard]] const float* sample() const { return brief.sample.data(); }
  /// The region's radius times `multiple`.
  [[nodiscard]] std::vector<float> radius(float multiple) const {
    std::vector<float> scaled;
    scaled.reserve(brief.reaches.size());
    for (const device::Reach& reach : brief.reaches) {
      scaled.push_back(reach.above * multiple);
    }
    return scaled;
  }
  onnxverify_status check(onnxverify_rung rung, float multiple = 1) {
    return onnxverify_check(&checker, sample(), radius(multiple).data(), rung, ONNXVERIFY_UNLIMITED,
                            &report);
  }

  Model model;
  api::Problem problem;
  exporter::Brief brief;
  exporter::CompiledImage image;
  Words plan;
  Words workspace;
  onnxverify_checker checker{};
  onnxverify_report report{};
};

/// Between them they use every primitive.
inline const std::vector<std::string> kEveryPrimitive = {
    "tests/device/models/cnn1d",       "tests/device/models/wine_int8",
    "tests/device/models/wine_labels", "tests/device/models/gru",
    "tests/device/models/transformer",
};

}  // namespace onnxverify::test
