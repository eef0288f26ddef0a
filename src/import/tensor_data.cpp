#include "import/tensor_data.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <fstream>
#include <limits>

#include "import/capacity.h"

namespace onnxverify::import {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little, "ONNX stores little-endian numbers");

template <class T>
std::vector<T> copy_as(std::string_view bytes) {
  std::vector<T> numbers(bytes.size() / sizeof(T));
  if (!numbers.empty()) {
    std::memcpy(numbers.data(), bytes.data(), bytes.size());
  }
  return numbers;
}

Integers decode_integers(std::string_view bytes, std::size_t count, const TypeTraits& type) {
  Integers integers(count);
  const unsigned spare_bits = 64 - type.bits;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t first_bit = i * type.bits;
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes[first_bit / 8], (type.bits + 7) / 8);
    word = word >> (first_bit % 8) << spare_bits;
    const std::int64_t unit = std::int64_t{1} << spare_bits;
    integers[i] = type.lowest < 0 ? static_cast<std::int64_t>(word) / unit
                                  : static_cast<std::int64_t>(word >> spare_bits);
  }
  return integers;
}

std::optional<std::size_t> count_entry(const std::map<std::string, std::string>& entries,
                                       const std::string& key) {
  const auto entry = entries.find(key);
  if (entry == entries.end()) {
    return std::nullopt;
  }
  const std::string& text = entry->second;
  std::size_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size()) {
    refuse("the {} of its external data, `{}`, is not a number of bytes", key, text);
  }
  return count;
}

}  // namespace

std::size_t raw_size(const Shape& shape, Type type) {
  return (size_of(shape) * traits(type).bits + 7) / 8;
}

Value decode_raw(std::string_view bytes, const Shape& shape, Type type) {
  if (bytes.size() != raw_size(shape, type)) {
    refuse("it has {} bytes of data, but {} of shape {} takes {}", bytes.size(), traits(type).name,
           to_text(shape), raw_size(shape, type));
  }
  if (type == Type::Float) {
    return make_floats(copy_as<float>(bytes), shape);
  }
  if (type == Type::Double) {
    return decode_doubles(copy_as<double>(bytes), shape);
  }
  return make_integers(decode_integers(bytes, size_of(shape), traits(type)), shape, type);
}

Value decode_doubles(std::vector<double> doubles, const Shape& shape) {
  const auto is_float32 = [](double x) {
    return !std::isfinite(x) ||
           (std::abs(x) <= std::numeric_limits<float>::max() && static_cast<float>(x) == x);
  };
  Value value;
  if (std::ranges::all_of(doubles, is_float32)) {
    value = make_floats({doubles.begin(), doubles.end()}, shape);
  } else if (std::ranges::all_of(doubles, is_ordinary)) {
    value = make_rounded(std::move(doubles), shape, 2);
  } else {
    refuse("it holds float64 numbers outside the range of float32");
  }
  value.type = Type::Double;
  return value;
}

const fs::path& ExternalData::locate(const std::string& location) {
  if (const auto known = file_of_location_.find(location); known != file_of_location_.end()) {
    return files_[known->second];
  }
  if (!folder_) {
    refuse("its data is in the file `{}`, so the model must be loaded from its folder", location);
  }
  // Canonical paths hold neither ".." nor links, so one is inside another only as its prefix.
  std::error_code error;
  const fs::path folder = fs::canonical(*folder_, error);
  const fs::path file = fs::weakly_canonical(folder / location, error);
  if (folder.empty() || fs::path(location).is_absolute() ||
      (!error && std::ranges::mismatch(folder, file).in1 != folder.end())) {
    refuse("its external data `{}` is outside the model's folder", location);
  }
  if (error || !fs::is_regular_file(file, error)) {
    refuse("its external data file `{}` is missing from the model's folder", location);
  }
  file_of_location_.emplace(location, files_.size());
  return files_.emplace_back(file);
}

std::string ExternalData::read(const std::map<std::string, std::string>& entries,
                               std::size_t size) {
  const auto location = entries.find("location");
  if (location == entries.end()) {
    refuse("its external data has no location");
  }
  const std::size_t offset = count_entry(entries, "offset").value_or(0);
  if (const std::size_t length = count_entry(entries, "length").value_or(size); length != size) {
    refuse("its external data has {} bytes, but its shape takes {}", length, size);
  }
  bytes_read_ += size;
  if (bytes_read_ > kMaxFileBytes) {
    refuse("the external data is past the limit of {} bytes", kMaxFileBytes);
  }
  std::ifstream file(locate(location->second), std::ios::binary);
  if (!file) {
    refuse("its external data file `{}` cannot be opened", location->second);
  }
  std::string bytes(size, '\0');
  file.seekg(static_cast<std::streamoff>(offset));
  if (!file.read(bytes.data(), static_cast<std::streamsize>(size))) {
    refuse("its external data file `{}` is cut short", location->second);
  }
  return bytes;
}

}  // namespace onnxverify::import
