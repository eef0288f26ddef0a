#include "cli/numbers.h"

#include <fmt/format.h>

#include <cmath>
#include <optional>

#include "spec/exact.h"

namespace onnxverify::cli {

bool is_bound(std::string_view text, double value, Toward toward) {
  const std::optional<spec::Exact> printed = spec::Exact::parse(text);
  return printed &&
         (toward == Toward::Down ? *printed <= spec::Exact(value) : *printed >= spec::Exact(value));
}

std::string bound_text(double value, Toward toward) {
  const double outward = toward == Toward::Down ? -HUGE_VAL : HUGE_VAL;
  // Each step is at most half a unit of the seventh digit, so the first that works is the tightest.
  for (double shown = value == 0 ? 0.0 : value; std::isfinite(shown);
       shown = std::nextafter(shown + std::copysign(0.5e-7 * shown, outward), outward)) {
    if (std::string text = fmt::format("{:.7g}", shown); is_bound(text, value, toward)) {
      return text;
    }
  }
  return toward == Toward::Down ? "-inf" : "inf";
}

std::string duration_text(double seconds) {
  if (seconds < 0.9995e-3) {
    return fmt::format("{:.0f} us", 1e6 * seconds);
  }
  return seconds < 0.9995 ? fmt::format("{:.3g} ms", 1e3 * seconds)
                          : fmt::format("{:.2f} s", seconds);
}

}  // namespace onnxverify::cli
