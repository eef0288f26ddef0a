#include "plan/directed.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "core/rounding.h"

namespace onnxverify::plan {

template <class T>
T round_up(double value) {
  constexpr T kLargest = std::numeric_limits<T>::max();
  const auto nearest = static_cast<T>(std::clamp<double>(value, -kLargest, kLargest));
  // With flush-to-zero a subnormal compares as 0, and only the least normal number is surely above.
  const auto reaches = [value](double x) {
    return x > value || std::bit_cast<std::uint64_t>(x) == std::bit_cast<std::uint64_t>(value);
  };
  if (reaches(nearest) || std::isnan(value)) {
    return nearest;
  }
  const T next = std::nextafter(nearest, core::kInfinity<T>);
  return reaches(next) ? next : std::numeric_limits<T>::min();
}
template float round_up(double);
template double round_up(double);

float float_above(double value) {
  constexpr double kDoubt = 0x1p-25;
  return std::isnan(value) ? core::kInfinity<float>
                           : round_up<float>(value * (1 + std::copysign(kDoubt, value)));
}

}  // namespace onnxverify::plan
