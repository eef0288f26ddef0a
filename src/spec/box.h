#pragma once

#include <cstddef>
#include <limits>
#include <vector>

#include "spec/query.h"

namespace onnxverify::spec {

/// A range for each input. An end that nothing has set is infinite.
struct Box {
  std::vector<Enclosure> lower;
  std::vector<Enclosure> upper;

  static Box unbounded(std::size_t size) {
    constexpr double kFar = std::numeric_limits<double>::infinity();
    return {std::vector(size, Enclosure{-kFar, -kFar}), std::vector(size, Enclosure{kFar, kFar})};
  }
};

}  // namespace onnxverify::spec
