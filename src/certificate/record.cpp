#include "certificate/record.h"

#include <array>

namespace onnxverify::certificate {
namespace {

constexpr std::array<float, 3> kCoded = {0, 1, -1};
constexpr unsigned kOther = 3;

}  // namespace

Positions Positions::pack(std::span<const float> values) {
  // Without branches, which these values would defeat.
  thread_local std::vector<float> others;
  others.resize(values.size());
  Positions packed;
  packed.codes.resize((values.size() + 3) / 4);
  float* next = others.data();
  std::uint8_t* codes = packed.codes.data();
  unsigned recent = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const float value = values[i];
    const unsigned code = kOther - 3 * static_cast<unsigned>(value == kCoded[0]) -
                          2 * static_cast<unsigned>(value == kCoded[1]) -
                          static_cast<unsigned>(value == kCoded[2]);
    recent = recent >> 2U | code << 6U;
    codes[i / 4] = static_cast<std::uint8_t>(recent >> (6 - 2 * (i % 4)));
    *next = value;
    next += (code + 1) / 4;
  }
  packed.others.assign(others.data(), next);
  return packed;
}

std::optional<std::vector<float>> Positions::unpack(std::size_t count) const {
  if (codes.size() != (count + 3) / 4) {
    return std::nullopt;
  }
  std::vector<float> values(count);
  std::size_t used = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const unsigned code = (unsigned{codes[i / 4]} >> (2 * (i % 4))) & 3U;
    if (code == kOther && used == others.size()) {
      return std::nullopt;
    }
    values[i] = code == kOther ? others[used++] : kCoded[code];
  }
  return used == others.size() ? std::optional(std::move(values)) : std::nullopt;
}

}  // namespace onnxverify::certificate
