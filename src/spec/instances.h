// instances.csv: rows of model, property and timeout, as VNN-COMP lists its benchmarks.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "spec/source.h"

namespace onnxverify::spec {

/// A network's name in the query, or empty if there is only one, and its model's path.
using NetworkPath = std::pair<std::string, std::string>;

struct Instance {
  /// As written. Paths are relative to the list.
  std::string model;
  std::string property;
  std::optional<double> timeout_seconds;
};

std::vector<Instance> read_instances(const Source& source);

/// Reads a model field: one path, or the competition's list [('f', 'a.onnx'), ('g', 'b.onnx')].
std::vector<NetworkPath> split_networks(const std::string& field);

}  // namespace onnxverify::spec
