// Seeded choices that are the same with every standard library.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <utility>
#include <vector>

namespace onnxverify::soundness {

class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed * 0xD1342543DE82EF95U + 1) {}

  /// Steele, Lea and Flood's SplitMix64.
  std::uint64_t next() {
    std::uint64_t z = state_ += 0x9E3779B97F4A7C15U;
    z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9U;
    z = (z ^ (z >> 27U)) * 0x94D049BB133111EBU;
    return z ^ (z >> 31U);
  }
  std::uint32_t below(std::size_t count) { return static_cast<std::uint32_t>(next() % count); }
  /// Both ends included.
  std::uint32_t from(std::uint32_t first, std::uint32_t last) {
    return first + below(last - first + 1);
  }
  bool one_in(std::uint32_t count) { return below(count) == 0; }
  double between(double lower, double upper) {
    return lower + (upper - lower) * static_cast<double>(next() >> 11U) * 0x1p-53;
  }
  double sign() { return one_in(2) ? 1 : -1; }
  /// Spread evenly over the exponents.
  double power(double lowest, double highest) { return std::exp2(between(lowest, highest)); }

  template <class Item>
  Item pick(std::initializer_list<Item> items) {
    return items.begin()[below(items.size())];
  }
  template <class Item>
  void shuffle(std::vector<Item>& items) {
    for (std::size_t i = items.size(); i > 1; --i) {
      std::swap(items[i - 1], items[below(i)]);
    }
  }

 private:
  std::uint64_t state_;
};

/// How many seeds a test tries: `usual`, times ONNXVERIFY_TEST_EFFORT if that is set.
inline std::uint64_t seeds(std::uint64_t usual) {
  const char* effort = std::getenv("ONNXVERIFY_TEST_EFFORT");
  const double factor = effort != nullptr ? std::strtod(effort, nullptr) : 1;
  return static_cast<std::uint64_t>(std::ceil(static_cast<double>(usual) * factor));
}

}  // namespace onnxverify::soundness
