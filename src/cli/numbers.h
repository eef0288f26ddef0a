// Numbers as text. A printed bound is itself a bound.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace onnxverify::cli {

enum class Toward : std::uint8_t { Down, Up };

/// Whether the decimal `text` equals the finite `value` or lies on the side `toward` of it.
bool is_bound(std::string_view text, double value, Toward toward);

/// Seven digits, rounded toward one side. "-inf" or "inf" if `value` is not finite.
std::string bound_text(double value, Toward toward);

/// "12 us", "3.4 ms", "1.25 s".
std::string duration_text(double seconds);

}  // namespace onnxverify::cli
