// The evaluator, and what it shows about where bounds widen.
#include <algorithm>
#include <random>

#include "search/names.h"
#include "search/verify.h"

namespace onnxverify::search {

std::vector<float> evaluate(const plan::CompiledPlan& plan, std::span<const float> input,
                            Arithmetic arithmetic) {
  Options options;
  options.arithmetic = arithmetic;
  options.threads = 1;
  return Context(plan, options).evaluate(input);
}

std::vector<LayerWidth> layer_widths(const plan::CompiledPlan& plan, const spec::Query& query,
                                     const Options& options) {
  constexpr int kSamples = 64;
  const Context context(plan, options);
  const core::Plan view = plan.view();
  Crown<float> crown(context, context.threads());
  crown.set_box(query.cases.front());
  const std::uint32_t bounded = crown.propagate() ? view.layer_count() : crown.fault_layer();

  const plan::OwnedForward<float> point(view, context.kernels<float>(), context.semantics());
  const plan::OwnedForward<float> reached(view, context.kernels<float>(), context.semantics());
  std::mt19937 random(0);  // NOLINT(cert-msc32-c,cert-msc51-cpp): runs are repeatable.
  for (int sample = 0; sample < kSamples; ++sample) {
    for (std::uint32_t i = 0; i < view.layer(0).size; ++i) {
      point.bounds(view.layer(0)).lower[i] =
          random() % 2 == 0 ? crown.box().lower[i] : crown.box().upper[i];
    }
    core::evaluate(point);
    for (std::uint32_t index = 0; index < bounded; ++index) {
      const core::BoundArrays<float> range = reached.bounds(view.layer(index));
      for (std::uint32_t j = 0; j < view.layer(index).size; ++j) {
        const auto value = core::Interval<float>::point(point.bounds(view.layer(index)).lower[j]);
        range.set(j, sample == 0 ? value : hull(value, range[j]));
      }
    }
  }
  std::vector<LayerWidth> widths;
  for (std::uint32_t index = 0; index < bounded; ++index) {
    const core::Layer& layer = view.layer(index);
    widths.push_back({index == 0 ? "input" : plan.name(index), mean_width(crown.forward(), layer),
                      mean_width(reached, layer)});
  }
  return widths;
}

}  // namespace onnxverify::search
