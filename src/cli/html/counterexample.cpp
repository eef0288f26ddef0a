#include "cli/html/counterexample.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "api/problem.h"
#include "cli/html/charts.h"
#include "cli/join.h"

namespace onnxverify::cli {
namespace {

constexpr std::size_t kLongestTable = 32;
constexpr std::size_t kMostSignals = 8;
constexpr std::size_t kMostColors = 4;
constexpr std::size_t kSmallestSquare = 12;

/// The counterexample within one of the region's boxes, and that box's centre.
std::vector<Sample> samples_in(const api::Problem& problem, const spec::Case& box,
                               const std::vector<float>& input) {
  const spec::Region* region = problem.region();
  const std::vector<float> center =
      region != nullptr ? region->central_point(box) : std::vector<float>();
  const bool shares = problem.vnnlib() != nullptr && !problem.vnnlib()->input_places.empty();
  std::vector<Sample> samples;
  for (std::size_t i = 0; i < input.size(); ++i) {
    const std::size_t place = shares ? problem.vnnlib()->input_places[i] : i;
    const double lower = box.lower[place].lower;
    const double upper = box.upper[place].upper;
    samples.push_back(
        {lower, upper, center.empty() ? lower / 2 + upper / 2 : center[place], input[i]});
  }
  return samples;
}

/// In the nearest box: a range that holds no float32 has its counterexample just outside.
std::vector<Sample> find_samples(const api::Problem& problem, const std::vector<float>& input,
                                 Arithmetic arithmetic) {
  const std::shared_ptr<const spec::Query> query = problem.query(arithmetic);
  std::vector<Sample> nearest;
  double least = HUGE_VAL;
  for (const spec::Case& box : query->cases) {
    std::vector<Sample> samples = samples_in(problem, box, input);
    double distance = 0;
    for (const Sample& each : samples) {
      distance = std::max({distance, each.lower - each.found, each.found - each.upper});
    }
    if (nearest.empty() || distance < least) {
      least = distance;
      nearest = std::move(samples);
    }
  }
  return nearest;
}

Html table_of(const Tensor& tensor, std::span<const Sample> samples) {
  HtmlRows rows = {{"input", "centre", "counterexample", "its place in the range", "range"}};
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const Sample& each = samples[i];
    Scale scale;
    scale.include(each.lower);
    scale.include(each.upper);
    rows.push_back({fmt::format("{}[{}]", tensor.name, i), fmt::format("{:.7g}", each.center),
                    fmt::format("{:.9g}", each.found),
                    bar({{scale(each.center), scale(each.center), "reached"},
                         {scale(each.found), scale(each.found), "found"}}),
                    fmt::format("{:.7g} to {:.7g}", each.lower, each.upper)});
  }
  return table(rows, samples.size());
}

/// A tensor as channels of equal length. The channels are its first axis or, if `is_last`, its
/// last.
struct Channels {
  std::span<const Sample> samples;
  std::size_t count = 1;
  bool is_last = false;

  [[nodiscard]] std::size_t length() const { return samples.size() / count; }
  [[nodiscard]] const Sample& at(std::size_t channel, std::size_t i) const {
    return samples[is_last ? i * count + channel : channel * length() + i];
  }
};

Html signals_of(const Tensor& tensor, const Channels& channels) {
  Html figures;
  for (std::size_t channel = 0; channel < channels.count; ++channel) {
    std::vector<Sample> samples;
    for (std::size_t i = 0; i < channels.length(); ++i) {
      samples.push_back(channels.at(channel, i));
    }
    figures += figure(
        signal_chart(samples),
        fmt::format("{}, channel {}: the region (band) from {:.4g} to {:.4g}, its "
                    "centre (blue) and the counterexample (red)",
                    tensor.name, channel, std::ranges::min(samples, {}, &Sample::lower).lower,
                    std::ranges::max(samples, {}, &Sample::upper).upper));
  }
  return figures;
}

Html pictures_of(const Tensor& tensor, const Channels& channels, std::size_t rows) {
  Scale level;
  Scale change;
  for (const Sample& each : channels.samples) {
    level.include(each.center);
    level.include(each.found);
    change.include(each.found - each.center);
    change.include(each.center - each.found);
  }
  const std::size_t columns = channels.length() / rows;
  const auto draw = [&](std::string_view what, const std::function<double(const Sample&)>& shade) {
    const auto color = [&](std::size_t row, std::size_t column) {
      Color rgb{};
      for (std::size_t i = 0; i < rgb.size(); ++i) {
        rgb[i] = shade(channels.at(channels.count < rgb.size() ? 0 : i, row * columns + column));
      }
      return rgb;
    };
    return figure(picture(rows, columns, color), what);
  };
  return draw("The centre", [&](const Sample& each) { return level(each.center); }) +
         draw("The counterexample", [&](const Sample& each) { return level(each.found); }) +
         draw(fmt::format("Their difference, at most {:.4g}", change.high()),
              [&](const Sample& each) { return change(each.found - each.center); }) +
         note(fmt::format("{} [{}], from {:.4g} (black) to {:.4g} (white){}{}.", tensor.name,
                          join(tensor.shape, ", "), level.low(), level.high(),
                          channels.count == 2 ? ", first channel" : "",
                          std::max(rows, columns) > kLongestPictureSide ? ", thinned out" : ""));
}

Html input_figure(const Tensor& tensor, std::span<const Sample> samples) {
  if (samples.size() <= kLongestTable) {
    return table_of(tensor, samples);
  }
  std::vector<std::size_t> axes;
  std::ranges::copy_if(tensor.shape, std::back_inserter(axes), [](auto size) { return size > 1; });
  const Channels channels{samples, std::min(axes.front(), axes.back()), axes.back() < axes.front()};
  if (axes.size() == 2) {
    const bool is_signal = channels.count <= kMostSignals && axes[0] != axes[1];
    return is_signal ? signals_of(tensor, channels) : pictures_of(tensor, {samples}, axes[0]);
  }
  if (axes.size() == 3 && channels.count <= kMostColors) {
    return pictures_of(tensor, channels, axes[channels.is_last ? 0 : 1]);
  }
  // A flat input may be a flattened picture, and only the reader can tell.
  const auto side = static_cast<std::size_t>(std::sqrt(static_cast<double>(samples.size())));
  const bool is_square = axes.size() == 1 && side >= kSmallestSquare && side * side == axes[0];
  return signals_of(tensor, {samples}) +
         (is_square ? note("As a square:") + pictures_of(tensor, {samples}, side) : Html());
}

}  // namespace

Html counterexample_section(const Verifier& verifier, const Counterexample& found,
                            Arithmetic arithmetic) {
  const std::vector<Sample> samples = find_samples(verifier.problem(), found.input, arithmetic);
  Html content =
      element("p", found.every_execution ? "It breaks the property in every float32 execution."
                                         : "It breaks the property in onnxverify's own order of "
                                           "evaluation. Another runtime may round its way out.");
  for (const Tensor& tensor : verifier.inputs()) {
    content += input_figure(tensor, std::span(samples).subspan(tensor.offset, tensor.size));
  }
  return section(
      "Counterexample",
      content + element("details", element("summary", "The input as a row of CSV") +
                                       element("pre", join(found.input, ",", "{:.9g}"))));
}

}  // namespace onnxverify::cli
