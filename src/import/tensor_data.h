// The bytes of stored tensors: where they lie, and what numbers they are.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "import/value.h"

namespace onnxverify::import {

/// The length of a tensor's raw data.
std::size_t raw_size(const Shape& shape, Type type);
/// Little-endian raw data, which must have that length, as a constant.
Value decode_raw(std::string_view bytes, const Shape& shape, Type type);
/// Float64 numbers, as the float32 numbers that a Cast would round them to.
Value decode_doubles(std::vector<double> doubles, const Shape& shape);

/// Reads tensors that are kept beside the model, and never leaves its folder.
class ExternalData {
 public:
  explicit ExternalData(std::optional<std::filesystem::path> folder) : folder_(std::move(folder)) {}

  /// `entries` are those of TensorProto.external_data.
  std::string read(const std::map<std::string, std::string>& entries, std::size_t size);
  [[nodiscard]] const std::vector<std::filesystem::path>& files() const { return files_; }

 private:
  const std::filesystem::path& locate(const std::string& location);

  std::optional<std::filesystem::path> folder_;
  std::map<std::string, std::size_t> file_of_location_;
  std::vector<std::filesystem::path> files_;
  std::size_t bytes_read_ = 0;
};

}  // namespace onnxverify::import
