// A region as far as it can be read without a model.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "spec/source.h"
#include "spec/vnnlib.h"

namespace onnxverify::api {

struct LoadedRegion {
  /// What `first` and `second` hold.
  enum class Arrays : std::uint8_t { None, Corners, CenterAndRadius };

  std::shared_ptr<const spec::Source> source;
  /// Null for a region file.
  std::shared_ptr<const spec::Vnnlib> vnnlib;
  std::filesystem::path folder;
  Arrays arrays = Arrays::None;
  std::vector<double> first;
  std::vector<double> second;
};

}  // namespace onnxverify::api
