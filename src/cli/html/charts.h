// Small drawings in SVG. They illustrate: the numbers beside them are the bounds.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "cli/html/markup.h"

namespace onnxverify::cli {

/// Maps the finite values that it has been shown onto [0, 1].
class Scale {
 public:
  void include(double value);
  /// Clamped, so an infinite bound runs to the edge.
  [[nodiscard]] double operator()(double value) const;
  [[nodiscard]] double low() const { return low_; }
  [[nodiscard]] double high() const { return high_; }

 private:
  double low_ = HUGE_VAL;
  double high_ = -HUGE_VAL;
};

/// A stretch of a bar, with ends in [0, 1]. One of no length is drawn as a tick.
struct Stretch {
  double from = 0;
  double to = 0;
  /// "bound", "reached", "limit" or "found".
  const char* css_class = "";
};
Html bar(const std::vector<Stretch>& stretches);

/// One element of a box, and the two points in it that are compared.
struct Sample {
  double lower = 0;
  double upper = 0;
  double center = 0;
  double found = 0;
};
Html signal_chart(std::span<const Sample> samples);

/// Red, green and blue, each in [0, 1].
using Color = std::array<double, 3>;
/// A picture with more pixels than this along a side is thinned out.
constexpr std::size_t kLongestPictureSide = 64;
Html picture(std::size_t rows, std::size_t columns,
             const std::function<Color(std::size_t row, std::size_t column)>& color);

}  // namespace onnxverify::cli
