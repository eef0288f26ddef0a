// Exact rational numbers, so that a property means what its decimals say.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "onnxverify/error.h"
#include "spec/query.h"

namespace onnxverify::spec {

/// A fault found by code that does not know where in a file it is. The reader adds the place.
class UnplacedError : public Error {
 public:
  using Error::Error;
};

/// Decimals, doubles and their sums and products nearly always fit m * 2^a * 5^b with a 128-bit m.
/// Whatever does not is a GMP fraction. Arithmetic throws UnplacedError past kMaxNumberBits.
class Exact {
 public:
  Exact() = default;
  explicit Exact(int value) : mantissa_(value) {}
  /// `value` is finite.
  explicit Exact(double value);
  /// Reads the likes of -12, +.5, 3. and 1E-3. Nothing if `text` is anything else.
  static std::optional<Exact> parse(std::string_view text);

  /// The number itself if it is a double, and otherwise the two doubles next to it.
  /// Throws UnplacedError if it is beyond the largest double.
  [[nodiscard]] Enclosure enclose() const;
  [[nodiscard]] float nearest_float() const;
  [[nodiscard]] int sign() const;
  /// Of the longer of its numerator and denominator, or of its mantissa.
  [[nodiscard]] std::size_t bits() const;

  Exact operator-() const;
  friend Exact operator+(const Exact& a, const Exact& b);
  friend Exact operator-(const Exact& a, const Exact& b) { return a + -b; }
  friend Exact operator*(const Exact& a, const Exact& b);
  /// Throws UnplacedError if `b` is zero.
  friend Exact operator/(const Exact& a, const Exact& b);
  friend bool operator==(const Exact& a, const Exact& b) { return (a - b).sign() == 0; }
  friend std::strong_ordering operator<=>(const Exact& a, const Exact& b) {
    return (a - b).sign() <=> 0;
  }

 private:
  __extension__ using Wide = __int128;
  struct Fraction;

  Exact(Wide mantissa, int twos, int fives);
  explicit Exact(Fraction fraction);
  [[nodiscard]] Fraction fraction() const;
  [[nodiscard]] std::optional<Wide> mantissa_at(int twos, int fives) const;
  [[nodiscard]] std::optional<Enclosure> enclose_magnitude() const;

  Wide mantissa_ = 0;
  int twos_ = 0;
  int fives_ = 0;
  /// If set, it is the value.
  std::shared_ptr<const Fraction> fraction_;
};

/// Orders enclosures as their numbers are ordered, but for two between the same pair of doubles.
inline bool below(const Enclosure& a, const Enclosure& b) {
  return a.lower < b.lower || (a.lower == b.lower && a.upper < b.upper);
}

/// Whether the number is exactly a float32.
bool is_float(const Enclosure& number);
/// The float32 nearest to the number.
float nearest_float(const Enclosure& number);

}  // namespace onnxverify::spec
