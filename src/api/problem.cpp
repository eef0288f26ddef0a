#include "api/problem.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>
#include <utility>

#include "analysis/soft_masks.h"
#include "api/fixed_inputs.h"
#include "api/loaded_region.h"
#include "api/vnnlib_binding.h"
#include "search/verify.h"
#include "support/deadline.h"

namespace onnxverify::api {
namespace {

/// For each input tensor, whether `normalize` changes it.
std::vector<bool> find_normalized(const spec::Region& region) {
  std::vector<bool> normalized(region.inputs.size());
  for (std::size_t index = 0; index < normalized.size() && !region.mean.empty(); ++index) {
    const graph::Port& port = region.inputs[index];
    for (std::uint32_t i = port.offset; i < port.offset + port.size && !normalized[index]; ++i) {
      normalized[index] = region.mean[i].sign() != 0 || region.deviation[i] != spec::Exact(1);
    }
  }
  return normalized;
}

spec::Region read_for(const LoadedModel& model, const LoadedRegion& loaded) {
  spec::Region region = spec::read_region(loaded.source, loaded.folder, model.onnx().inputs());
  if (loaded.arrays == LoadedRegion::Arrays::None) {
    return region;
  }
  const bool has_corners = loaded.arrays == LoadedRegion::Arrays::Corners;
  if (!region.radius.empty() ||
      (has_corners ? !region.corners.lower.empty() : !region.center.empty())) {
    loaded.source->fail(nullptr, "the box is given both as arrays and in the statements");
  }
  if (has_corners) {
    region.set_corners(loaded.first, loaded.second);
  } else {
    region.set_center(loaded.first);
    region.set_radius(loaded.second);
  }
  return region;
}

}  // namespace

Problem::Problem(const Networks& models, const Region& region)
    : models_(models), source_(region.loaded().source), vnnlib_(region.loaded().vnnlib) {
  if (vnnlib_) {
    network_ = bind_vnnlib(models, *vnnlib_, *source_);
    return;
  }
  const Model& model = model_.emplace(only_model(models, *source_));
  bind_region(read_for(model.loaded(), region.loaded()));
  claims_ = std::make_shared<const spec::Claims>(spec::read_claims(*region_, graph().outputs));
}

void Problem::bind_region(spec::Region region) {
  if (!model_) {
    source_->fail(nullptr, "expected a region file, found VNN-LIB");
  }
  cases_ = region.cases();
  std::vector<std::uint32_t> places(cases_.front().lower.size());
  std::iota(places.begin(), places.end(), 0U);
  network_ = model_->loaded().network(
      {{find_fixed_inputs(region.inputs, cases_, places, find_normalized(region), *source_), {}},
       make_normalization(region.mean, region.deviation)});
  region_ = std::make_shared<const spec::Region>(std::move(region));
}

Problem Problem::with(spec::Region changed) const {
  Problem next = *this;
  next.bind_region(std::move(changed));
  return next;
}

std::shared_ptr<const spec::Query> Problem::query(Arithmetic arithmetic) const {
  if (vnnlib_) {
    return {vnnlib_, &vnnlib_->query};
  }
  try {
    return std::make_shared<const spec::Query>(
        spec::make_query(*region_, cases_, *claims_, central_classes(arithmetic)));
  } catch (const spec::UnplacedError& error) {
    source_->fail(nullptr, error.what());
  }
}

std::shared_ptr<const spec::Query> Problem::query_in_time(Options& options) const {
  // Any ordinary query is made within this, and then gets its first bounds however late it is.
  constexpr double kLeastSeconds = 0.02;
  const Deadline deadline(std::max(options.timeout_seconds, kLeastSeconds), nullptr);
  const double before = deadline.seconds_left();
  try {
    std::shared_ptr<const spec::Query> made = query(options.arithmetic);
    options.timeout_seconds -= before - deadline.seconds_left();
    return made;
  } catch (const OutOfTime&) {
    return nullptr;
  }
}

Outcome Problem::unanswered(const Options& options) const {
  Outcome outcome;
  outcome.verdict = Verdict::Unknown;
  outcome.reason = "out of time";
  outcome.lower.assign(options.output_bounds ? graph().output_size() : 0, -HUGE_VAL);
  outcome.upper.assign(outcome.lower.size(), HUGE_VAL);
  return outcome;
}

std::vector<std::uint32_t> Problem::central_classes(Arithmetic arithmetic) const {
  if (claims_->stable.empty()) {
    return {};
  }
  if (cases_.size() > 1 && region_->center.empty()) {
    source_->fail(nullptr, "`stable` needs a `center` when the region has several boxes");
  }
  const std::vector<float> outputs =
      search::evaluate(plan(), region_->central_point(cases_.front()), arithmetic);
  if (std::ranges::any_of(outputs, [](float output) { return std::isnan(output); })) {
    source_->fail(nullptr, "`stable` needs the class of the center, but the model gives NaN there");
  }
  std::vector<std::uint32_t> classes(claims_->stable.size());
  std::ranges::transform(claims_->stable, classes.begin(), [&](const spec::StableClaim& claim) {
    return spec::winner_of(claim.contest, outputs);
  });
  return classes;
}

Outcome Problem::solve(const spec::Query& query, const Options& options,
                       certificate::Recorder* recorder) const {
  const auto start = std::chrono::steady_clock::now();
  const std::vector<std::string> warnings = analysis::soft_mask_warnings(plan(), query, options);
  Options rest = options;
  rest.timeout_seconds -=
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  Outcome outcome = search::verify(plan(), query, rest, recorder);
  outcome.warnings.insert(outcome.warnings.end(), warnings.begin(), warnings.end());
  if (outcome.counterexample) {
    declare_inputs(*outcome.counterexample);
  }
  return outcome;
}

void Problem::declare_inputs(Counterexample& found) const {
  found.classes.clear();
  for (std::size_t i = 0; claims_ && i < claims_->contests.size(); ++i) {
    found.classes.push_back(spec::winner_of(claims_->contests[i], found.output));
  }
  if (vnnlib_ && !vnnlib_->input_places.empty()) {
    const std::vector<float> shared = std::exchange(found.input, {});
    for (const std::uint32_t place : vnnlib_->input_places) {
      found.input.push_back(shared[place]);
    }
  }
}

}  // namespace onnxverify::api
