#include "cli/html/charts.h"

#include <fmt/format.h>

#include <algorithm>

namespace onnxverify::cli {
namespace {

/// The step that leaves at most `most` of `count` items.
std::size_t stride_for(std::size_t count, std::size_t most) {
  return std::max<std::size_t>((count + most - 1) / most, 1);
}

Html svg(double width, double height, const std::string& shapes) {
  return Html::trusted(
      fmt::format(R"(<svg width="{:.0f}" height="{:.0f}">{}</svg>)", width, height, shapes));
}

}  // namespace

void Scale::include(double value) {
  if (std::isfinite(value)) {
    low_ = std::min(low_, value);
    high_ = std::max(high_, value);
  }
}

double Scale::operator()(double value) const {
  if (std::isinf(value)) {
    return value > 0 ? 1 : 0;
  }
  const double place = (value - low_) / (high_ - low_);
  return std::isnan(place) ? 0.5 : std::clamp(place, 0.0, 1.0);
}

Html bar(const std::vector<Stretch>& stretches) {
  constexpr double kLength = 300;
  constexpr double kTick = 2;
  constexpr int kHeight = 16;
  std::string shapes = R"(<rect class="track" y="3" width="100%" height="10"/>)";
  for (const Stretch& each : stretches) {
    const int inset = each.from == each.to ? 0 : 3;
    shapes += fmt::format(R"(<rect class="{}" x="{:.1f}" y="{}" width="{:.1f}" height="{}"/>)",
                          each.css_class, each.from * kLength, inset,
                          (each.to - each.from) * kLength + kTick, kHeight - 2 * inset);
  }
  return svg(kLength + kTick, kHeight, shapes);
}

Html signal_chart(std::span<const Sample> samples) {
  constexpr double kWidth = 900;
  constexpr double kHeight = 130;
  constexpr double kMargin = 5;
  constexpr std::size_t kMostPoints = 2000;
  Scale scale;
  for (const Sample& each : samples) {
    scale.include(each.lower);
    scale.include(each.upper);
  }
  const std::size_t stride = stride_for(samples.size(), kMostPoints);
  const std::size_t count = (samples.size() + stride - 1) / stride;
  const auto points = [&](double Sample::*series, bool backwards) {
    std::string text;
    for (std::size_t step = 0; step < count; ++step) {
      const std::size_t i = backwards ? count - 1 - step : step;
      text += fmt::format(
          "{:.1f},{:.1f} ", kWidth * (static_cast<double>(i) + 0.5) / static_cast<double>(count),
          kHeight - kMargin - (kHeight - 2 * kMargin) * scale(samples[i * stride].*series));
    }
    return text;
  };
  return svg(kWidth, kHeight,
             fmt::format(R"(<polygon class="band" points="{}{}"/><polyline points="{}"/>)"
                         R"(<polyline class="found" points="{}"/>)",
                         points(&Sample::lower, false), points(&Sample::upper, true),
                         points(&Sample::center, false), points(&Sample::found, false)));
}

Html picture(std::size_t rows, std::size_t columns,
             const std::function<Color(std::size_t row, std::size_t column)>& color) {
  constexpr std::size_t kSide = 256;
  constexpr std::size_t kLargestPixel = 32;
  const std::size_t stride = stride_for(std::max(rows, columns), kLongestPictureSide);
  const std::size_t height = (rows + stride - 1) / stride;
  const std::size_t width = (columns + stride - 1) / stride;
  const std::size_t pixel = kSide / std::max({height, width, kSide / kLargestPixel});
  const auto level = [](double value) { return std::lround(255 * value); };
  std::string shapes;
  for (std::size_t row = 0; row < height; ++row) {
    for (std::size_t column = 0; column < width; ++column) {
      const auto [red, green, blue] = color(row * stride, column * stride);
      shapes += fmt::format(
          R"(<rect x="{0}" y="{1}" width="{2}" height="{2}" fill="#{3:02x}{4:02x}{5:02x}"/>)",
          column * pixel, row * pixel, pixel, level(red), level(green), level(blue));
    }
  }
  return svg(static_cast<double>(width * pixel), static_cast<double>(height * pixel), shapes);
}

}  // namespace onnxverify::cli
