// The C interface: every argument is checked before anything is written.
#include "device/ladder.h"

namespace onnxverify::device {
namespace {

/// A reading with a multiple of a radius or, if `upper` is set, a box by its corners.
struct Inputs {
  const float* lower;
  const float* upper;
  const float* radius;
  float multiple;
};

/// Three quarters of a step above 1 must round up, and a quarter must not.
bool rounds_to_nearest() {
  const volatile float one = 1;
  const volatile float more = one + 0x1.8p-24F;
  const volatile float less = one + 0x1p-25F;
  return more > less;
}

onnxverify_status check_call(const onnxverify_checker* checker) {
  if (checker == nullptr || checker->plan == nullptr) {
    return ONNXVERIFY_BAD_ARGUMENT;
  }
  return rounds_to_nearest() ? ONNXVERIFY_OK : ONNXVERIFY_BAD_ROUNDING_MODE;
}

onnxverify_status check_call(const onnxverify_checker* checker, const Inputs& inputs,
                             std::uint32_t rung) {
  if (const onnxverify_status status = check_call(checker); status != ONNXVERIFY_OK) {
    return status;
  }
  if (inputs.lower == nullptr || rung > ONNXVERIFY_SPLIT) {
    return ONNXVERIFY_BAD_ARGUMENT;
  }
  const Image& image = image_at(checker->plan);
  const auto* reach = image.at<Reach>(image.reaches_at);
  const float* upper = inputs.upper != nullptr ? inputs.upper : inputs.lower;
  // It stays 0 unless an end is infinite or NaN.
  float zero = 0;
  for (std::uint32_t i = 0; i < checker->inputs; ++i, reach += image.reach_stride) {
    const core::Interval<float> x = {inputs.lower[i], upper[i]};
    zero = zero * x.lower * x.upper;
    if (!(reach->lowest <= x.lower && x.lower <= x.upper && x.upper <= reach->highest &&
          (inputs.radius == nullptr || inputs.radius[i] >= 0))) {
      return ONNXVERIFY_BAD_READING;
    }
  }
  return zero == 0 ? ONNXVERIFY_OK : ONNXVERIFY_BAD_READING;
}

/// A caller's radius replaces the exported one, but not at an end that the region fixes.
ONNXVERIFY_OWN_FRAME float scaled_radius(float exported, const Inputs& inputs, std::uint32_t i) {
  const float radius =
      inputs.radius != nullptr && core::is_finite(exported) ? inputs.radius[i] : exported;
  // With flush-to-zero a subnormal radius would count as 0, however large its multiple.
  return core::up(core::max(std::numeric_limits<float>::min(), radius) * inputs.multiple);
}

/// Calls `visit(i, range)` for each input of a reading.
template <class Visit>
ONNXVERIFY_INLINE void for_each_range(const Image& image, const Inputs& inputs, std::uint32_t count,
                                      Visit visit) {
  const auto* reach = image.at<Reach>(image.reaches_at);
  // The radii of these first inputs serve the rest.
  const std::uint32_t own_radii = image.reach_stride != 0 || inputs.radius != nullptr ? count : 1;
  core::Interval<float> radii = {0, 0};
  for (std::uint32_t i = 0; i < count; ++i, reach += image.reach_stride) {
    if (i < own_radii) {
      radii = {scaled_radius(reach->below, inputs, i), scaled_radius(reach->above, inputs, i)};
    }
    const float x = inputs.lower[i];
    visit(i, intersect({core::down(x - radii.lower), core::up(x + radii.upper)},
                       core::Interval<float>{reach->lowest, reach->highest}));
  }
}

ONNXVERIFY_FLAT void set_box(const Ladder& ladder, const Inputs& inputs, std::uint32_t count) {
  const core::BoundArrays<float> box = ladder.box();
  if (inputs.upper == nullptr) {
    for_each_range(ladder.image(), inputs, count,
                   [&](std::uint32_t i, core::Interval<float> x) { box.set(i, x); });
    return;
  }
  for (std::uint32_t i = 0; i < count; ++i) {
    box.set(i, {inputs.lower[i], inputs.upper[i]});
  }
}

/// A proof holds on any part of its box, and a class that wins all over it wins at the new centre.
ONNXVERIFY_OWN_FRAME bool is_proved_already(const onnxverify_checker& checker,
                                            const Inputs& inputs) {
  const Ladder ladder(checker);
  if (ladder.state().tag != proof_tag(ladder.image())) {
    return false;
  }
  const core::BoundArrays<float> box = ladder.box();
  bool inside = true;
  for_each_range(ladder.image(), inputs, checker.inputs,
                 [&](std::uint32_t i, core::Interval<float> x) {
                   inside = inside && box.lower[i] <= x.lower && x.upper <= box.upper[i];
                 });
  return inside;
}

void set_center(const Ladder& ladder, const Inputs& inputs, std::uint32_t count) {
  float* center = ladder.box().lower;
  for (std::uint32_t i = 0; i < count; ++i) {
    center[i] = inputs.upper != nullptr
                    ? core::Interval<float>{inputs.lower[i], inputs.upper[i]}.middle()
                    : inputs.lower[i];
  }
}

ONNXVERIFY_INLINE void fill_in(onnxverify_report* report, const State& state) {
  if (report != nullptr) {
    // The first Contest has the first rows.
    *report = {state.work, state.rung, state.winners[0]};
  }
}

ONNXVERIFY_INLINE std::uint32_t left_of(std::uint32_t budget, std::uint64_t work) {
  return budget == ONNXVERIFY_UNLIMITED
             ? budget
             : budget - static_cast<std::uint32_t>(core::min<std::uint64_t>(work, budget));
}

onnxverify_status climb(Ladder& ladder, std::uint32_t budget, onnxverify_report* report) {
  const onnxverify_status status = ladder.climb(budget);
  fill_in(report, ladder.state());
  return status;
}

onnxverify_status check(const onnxverify_checker* checker, const Inputs& inputs,
                        std::uint32_t last_rung, std::uint32_t budget, onnxverify_report* report) {
  if (const onnxverify_status status = check_call(checker, inputs, last_rung);
      status != ONNXVERIFY_OK) {
    return status;
  }
  Ladder ladder(*checker);
  if (ladder.image().has_claims == 0) {
    return ONNXVERIFY_NO_CLAIMS;
  }
  ladder.begin(last_rung, false);
  if (ladder.needs_center()) {
    set_center(ladder, inputs, checker->inputs);
    ladder.find_winners();
    budget = left_of(budget, ladder.state().work);
  }
  set_box(ladder, inputs, checker->inputs);
  return climb(ladder, budget, report);
}

onnxverify_status bound(const onnxverify_checker* checker, const Inputs& inputs, std::uint32_t rung,
                        core::BoundArrays<float> outputs) {
  if (outputs.lower == nullptr || outputs.upper == nullptr) {
    return ONNXVERIFY_BAD_ARGUMENT;
  }
  if (const onnxverify_status status = check_call(checker, inputs, rung); status != ONNXVERIFY_OK) {
    return status;
  }
  Ladder ladder(*checker);
  ladder.begin(rung, true);
  set_box(ladder, inputs, checker->inputs);
  const bool bounded = ladder.climb(ONNXVERIFY_UNLIMITED) == ONNXVERIFY_PROVED;
  for (std::uint32_t j = 0; j < checker->outputs; ++j) {
    outputs.set(j, bounded
                       ? ladder.outputs()[j]
                       : core::Interval<float>{-core::kInfinity<float>, core::kInfinity<float>});
  }
  return bounded ? ONNXVERIFY_OK : ONNXVERIFY_UNKNOWN;
}

/// Without its upper corner a box has no inputs, and is refused.
Inputs corners(const float* lower, const float* upper) {
  return {upper != nullptr ? lower : nullptr, upper, nullptr, 1};
}

}  // namespace

extern "C" {

onnxverify_status onnxverify_run(const onnxverify_checker* checker, const float* reading,
                                 float* outputs) {
  const Inputs inputs = {outputs != nullptr ? reading : nullptr, nullptr, nullptr, 1};
  if (const onnxverify_status status = check_call(checker, inputs, 0); status != ONNXVERIFY_OK) {
    return status;
  }
  const Ladder ladder(*checker);
  ladder.state().tag = 0;
  set_center(ladder, inputs, checker->inputs);
  ladder.evaluate();
  for (std::uint32_t j = 0; j < checker->outputs; ++j) {
    outputs[j] = ladder.outputs().lower[j];
  }
  return ONNXVERIFY_OK;
}

onnxverify_status onnxverify_check(const onnxverify_checker* checker, const float* reading,
                                   const float* radius, onnxverify_rung last_rung, uint32_t budget,
                                   onnxverify_report* report) {
  return check(checker, {reading, nullptr, radius, 1}, last_rung, budget, report);
}

onnxverify_status onnxverify_check_box(const onnxverify_checker* checker, const float* lower,
                                       const float* upper, onnxverify_rung last_rung,
                                       uint32_t budget, onnxverify_report* report) {
  return check(checker, corners(lower, upper), last_rung, budget, report);
}

onnxverify_status onnxverify_check_next(const onnxverify_checker* checker, const float* reading,
                                        const float* radius, float widening,
                                        onnxverify_rung last_rung, uint32_t budget,
                                        onnxverify_report* report) {
  Inputs inputs = {widening >= 1 ? reading : nullptr, nullptr, radius, 1};
  onnxverify_status status = check_call(checker, inputs, last_rung);
  if (status != ONNXVERIFY_OK) {
    return status;
  }
  State& state = *static_cast<State*>(checker->workspace);
  if (is_proved_already(*checker, inputs)) {
    state.work = 0;
    fill_in(report, state);
    return ONNXVERIFY_PROVED;
  }
  std::uint64_t spent = 0;
  if (widening > 1) {
    inputs.multiple = widening;
    status = check(checker, inputs, core::min(last_rung, ONNXVERIFY_CROWN), budget, report);
    if (status != ONNXVERIFY_UNKNOWN) {
      return status;
    }
    inputs.multiple = 1;
    spent = state.work;
  }
  status = check(checker, inputs, last_rung, left_of(budget, spent), nullptr);
  if (status > 0) {
    state.work += spent;
    fill_in(report, state);
  }
  return status;
}

onnxverify_status onnxverify_resume(const onnxverify_checker* checker, uint32_t budget,
                                    onnxverify_report* report) {
  if (const onnxverify_status status = check_call(checker); status != ONNXVERIFY_OK) {
    return status;
  }
  Ladder ladder(*checker);
  return ladder.state().tag == pause_tag(ladder.image()) ? climb(ladder, budget, report)
                                                         : ONNXVERIFY_NOT_PAUSED;
}

onnxverify_status onnxverify_bound(const onnxverify_checker* checker, const float* reading,
                                   const float* radius, onnxverify_rung rung, float* output_lower,
                                   float* output_upper) {
  return bound(checker, {reading, nullptr, radius, 1}, rung, {output_lower, output_upper});
}

onnxverify_status onnxverify_bound_box(const onnxverify_checker* checker, const float* lower,
                                       const float* upper, onnxverify_rung rung,
                                       float* output_lower, float* output_upper) {
  return bound(checker, corners(lower, upper), rung, {output_lower, output_upper});
}

/// Quadruples the multiple until a check fails, and then bisects.
onnxverify_status onnxverify_largest_radius(const onnxverify_checker* checker, const float* reading,
                                            const float* radius, onnxverify_rung last_rung,
                                            uint32_t budget, float* multiple) {
  constexpr int kChecks = 16;
  Inputs inputs = {multiple != nullptr ? reading : nullptr, nullptr, radius, 1};
  float proved = 0;
  float failed = 0;
  onnxverify_status status = ONNXVERIFY_OK;
  for (int done = 0; done < kChecks && status != ONNXVERIFY_OUT_OF_BUDGET; ++done) {
    onnxverify_report report;
    status = check(checker, inputs, last_rung, budget, &report);
    if (status < 0) {
      return status;
    }
    (status == ONNXVERIFY_PROVED ? proved : failed) = inputs.multiple;
    inputs.multiple = failed == 0 ? 4 * proved : (proved + failed) / 2;
    budget = left_of(budget, report.work);
  }
  static_cast<State*>(checker->workspace)->tag = 0;
  *multiple = proved;
  return proved > 0 ? ONNXVERIFY_PROVED : status;
}

}  // extern "C"

}  // namespace onnxverify::device
