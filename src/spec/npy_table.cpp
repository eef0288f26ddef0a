// NumPy's .npy, versions 1 to 3: a magic string, a version, the length of a Python dictionary with
// the keys descr, fortran_order and shape, that dictionary, and the elements.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "spec/source.h"
#include "spec/table.h"

namespace onnxverify::spec {
namespace {

constexpr std::size_t kVersionAt = 6;
constexpr std::size_t kLengthAt = 8;
constexpr std::size_t kMaxRank = 32;

std::uint64_t read_bits(std::string_view bytes, bool big_endian) {
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    bits = bits << 8U | static_cast<unsigned char>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return bits;
}

double half_to_double(std::uint64_t bits) {
  const auto exponent = static_cast<int>(bits >> 10U & 0x1FU);
  const auto mantissa = static_cast<double>((bits & 0x3FFU) | (exponent > 0 ? 0x400U : 0U));
  const double size =
      exponent == 0x1F ? HUGE_VAL : std::ldexp(mantissa, std::max(exponent, 1) - 25);
  return (bits >> 15U) != 0 ? -size : size;
}

class NpyTable final : public Table {
 public:
  NpyTable(std::string bytes, std::string name) : bytes_(std::move(bytes)), name_(std::move(name)) {
    data_ = bytes_;
    const char version = take(kLengthAt)[kVersionAt];
    if (version < 1 || version > 3) {
      fail("this version of the .npy format is not supported");
    }
    const std::string_view header = take(read_bits(take(version == 1 ? 2 : 4), false));
    read_type(value_of(header, "descr"));
    column_major_ = value_of(header, "fortran_order").starts_with("True");
    read_shape(value_of(header, "shape"));
  }

  [[nodiscard]] const std::string& name() const override { return name_; }
  [[nodiscard]] const graph::Shape& shape() const override { return shape_; }

  [[nodiscard]] std::vector<Exact> numbers(std::size_t first, std::size_t count) const override {
    std::vector<Exact> values;
    values.reserve(count);
    for (std::size_t i = first; i < first + count; ++i) {
      const std::uint64_t bits =
          read_bits(data_.substr(stored_at(i) * width_, width_), big_endian_);
      values.push_back(kind_ == 'f' ? real_number(bits, i) : whole_number(bits));
    }
    return values;
  }

 private:
  [[noreturn]] void fail(std::string_view message) const {
    throw Error(fmt::format("{}: {}", name_, message));
  }

  std::string_view take(std::size_t count) {
    if (count > data_.size()) {
      fail("the .npy file is cut short");
    }
    return std::exchange(data_, data_.substr(count)).substr(0, count);
  }

  /// The rest of the header from the value of `key` on.
  [[nodiscard]] std::string_view value_of(std::string_view header, std::string_view key) const {
    const std::size_t colon = header.find(':', header.find(key));
    if (colon == std::string_view::npos) {
      fail(fmt::format("the .npy header has no {}", key));
    }
    return trim(header.substr(colon + 1));
  }

  /// `text` starts with the likes of '<f4'.
  void read_type(std::string_view text) {
    text = text.substr(0, 5);
    if (text.size() == 5 && text.front() == text.back()) {
      big_endian_ = text[1] == '>';
      kind_ = text[2];
      width_ = parse_index(text.substr(3, 1)).value_or(0);
    }
    const bool is_whole = kind_ == 'i' || kind_ == 'u' || kind_ == 'b';
    if (!std::has_single_bit(width_) || !(is_whole || (kind_ == 'f' && width_ > 1))) {
      fail(fmt::format("expected an array of floats or integers, found the type {}", quote(text)));
    }
  }

  /// `text` starts with the likes of (3, 4).
  void read_shape(std::string_view text) {
    if (!text.starts_with('(')) {
      fail("the .npy header has no shape");
    }
    std::size_t bytes = width_;
    for (text = trim(text.substr(1, text.find(')') - 1)); !text.empty();) {
      const std::string_view digits = text.substr(0, text.find(','));
      const std::uint32_t extent = parse_index(trim(digits)).value_or(0);
      if (extent == 0 || shape_.size() == kMaxRank) {
        fail("the array is empty, or its shape is damaged");
      }
      shape_.push_back(extent);
      bytes = std::min(bytes * extent, data_.size() + 1);
      text.remove_prefix(std::min(text.size(), digits.size() + 1));
    }
    if (bytes != data_.size()) {
      fail(bytes > data_.size() ? "the .npy file is cut short" : "there is data after the array");
    }
  }

  [[nodiscard]] std::size_t stored_at(std::size_t index) const {
    if (!column_major_) {
      return index;
    }
    std::size_t stored = 0;
    for (auto axis = shape_.rbegin(); axis != shape_.rend(); ++axis) {
      const auto extent = static_cast<std::size_t>(*axis);
      stored = stored * extent + index % extent;
      index /= extent;
    }
    return stored;
  }

  [[nodiscard]] Exact real_number(std::uint64_t bits, std::size_t index) const {
    auto value = std::bit_cast<double>(bits);
    if (width_ < sizeof(double)) {
      value = width_ == 2 ? half_to_double(bits)
                          : std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    }
    if (!std::isfinite(value)) {
      fail(fmt::format("expected a finite number at element {}, found NaN or infinity", index));
    }
    return Exact(value);
  }

  [[nodiscard]] Exact whole_number(std::uint64_t bits) const {
    // In two halves, each of which a double holds.
    const Exact value = Exact(static_cast<double>(bits & ~0xFFFFFFFFULL)) +
                        Exact(static_cast<double>(bits & 0xFFFFFFFFULL));
    const auto size = static_cast<int>(8 * width_);
    return kind_ == 'i' && (bits >> (size - 1)) != 0 ? value - Exact(std::ldexp(1.0, size)) : value;
  }

  std::string bytes_;
  std::string name_;
  std::string_view data_;
  graph::Shape shape_;
  char kind_ = 0;
  std::size_t width_ = 0;
  bool big_endian_ = false;
  bool column_major_ = false;
};

}  // namespace

std::shared_ptr<const Table> parse_npy_table(std::string bytes, std::string name) {
  return std::make_shared<const NpyTable>(std::move(bytes), std::move(name));
}

}  // namespace onnxverify::spec
