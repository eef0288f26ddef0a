#include "export/brief.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/functions/floats.h"
#include "plan/claims.h"
#include "spec/disjuncts.h"

namespace onnxverify::exporter {
namespace {

constexpr float kFixed = core::kInfinity<float>;

/// Readings within `box`, and no end that moves with them.
Brief fixed_to(spec::Query query, const spec::Source& source) {
  if (query.cases.size() != 1) {
    source.fail(nullptr,
                fmt::format("a device checks one box, and this region has {}", query.cases.size()));
  }
  Brief brief;
  const spec::Case& box = query.cases.front();
  for (std::size_t i = 0; i < box.lower.size(); ++i) {
    const core::Interval<float> limits = core::with_normal_ends<float>(
        {plan::round_down<float>(box.lower[i].lower), plan::round_up<float>(box.upper[i].upper)});
    brief.reaches.push_back({kFixed, kFixed, limits.lower, limits.upper});
  }
  brief.query = std::move(query);
  return brief;
}

void set_sample(Brief& brief, const std::vector<float>& point) {
  for (std::size_t i = 0; i < point.size(); ++i) {
    const device::Reach& reach = brief.reaches[i];
    const float held = std::clamp(point[i], reach.lowest, reach.highest);
    brief.sample.push_back(std::clamp(held, -core::kLargest<float>, core::kLargest<float>));
  }
}

/// The region with each end that follows the centre moved past every float32. What is left of its
/// box are the limits: `clip`, corners, and what `assume` says of single inputs.
spec::Region widest(spec::Region region, std::size_t inputs) {
  constexpr double kFar = 1e39;
  if (region.corners.lower.empty()) {
    region.corners = spec::Box::unbounded(inputs);
  }
  for (std::size_t i = 0; i < inputs; ++i) {
    region.corners.lower[i] = std::max(region.corners.lower[i], {-kFar, -kFar}, spec::below);
    region.corners.upper[i] = std::min(region.corners.upper[i], {kFar, kFar}, spec::below);
  }
  return region;
}

void set_radii(Brief& brief, const spec::Region& region) {
  const bool has_corners = !region.corners.lower.empty();
  for (std::size_t i = 0; i < region.radius.size(); ++i) {
    if (const std::optional<spec::Exact>& given = region.radius[i]) {
      const auto radius = core::normal_above(plan::round_up<float>(given->enclose().upper));
      if (!has_corners || std::isinf(region.corners.lower[i].lower)) {
        brief.reaches[i].below = radius;
      }
      if (!has_corners || std::isinf(region.corners.upper[i].upper)) {
        brief.reaches[i].above = radius;
      }
    }
  }
}

/// The formulas that are unsafe by themselves, whatever else holds.
std::set<spec::Formula::Id> alternatives(const spec::Claims& claims) {
  std::set<spec::Formula::Id> found = {claims.unsafe};
  for (std::vector<spec::Formula::Id> open = {claims.unsafe}; !open.empty();) {
    const spec::Formula::Id id = open.back();
    open.pop_back();
    if (claims.formula.kind(id) == spec::Formula::Kind::Any) {
      std::ranges::copy_if(claims.formula.parts(id), std::back_inserter(open),
                           [&](spec::Formula::Id part) { return found.insert(part).second; });
    }
  }
  return found;
}

std::vector<spec::Contest> contests_of(const spec::Claims& claims, const spec::Source& source) {
  if (claims.stable.size() > device::kMaxContests) {
    source.fail(nullptr,
                fmt::format("a device checks at most {} `stable` claims", device::kMaxContests));
  }
  const std::set<spec::Formula::Id> alone = alternatives(claims);
  std::vector<spec::Contest> contests;
  for (const spec::StableClaim& claim : claims.stable) {
    if (claim.negated || !alone.contains(claim.placeholder)) {
      source.fail(nullptr, "on a device, a `stable` claim cannot stand under `or` or `not`");
    }
    contests.push_back(claim.contest);
  }
  return contests;
}

}  // namespace

Brief brief_of(const graph::Graph& graph, const spec::Region& region, const spec::Claims& claims) {
  // Until they are defined, the `stable` claims add no clause.
  std::vector<spec::Case> cases = widest(region, graph.input_size()).cases();
  spec::restrict_cases(cases, claims.formula, claims.unsafe, *region.source);
  Brief brief =
      fixed_to({claims.formula.rows(), std::move(cases), !region.claims.empty()}, *region.source);
  brief.contests = contests_of(claims, *region.source);
  set_radii(brief, region);
  for (const graph::FixedInput& fixed : graph.fixed_inputs) {
    brief.reaches[fixed.element] = {kFixed, kFixed, fixed.value, fixed.value};
  }
  set_sample(brief, region.central_point(region.cases().front()));
  return brief;
}

Brief brief_of(spec::Query query, const spec::Source& source) {
  Brief brief = fixed_to(std::move(query), source);
  set_sample(brief, spec::Region().central_point(brief.query.cases.front()));
  return brief;
}

Brief empty_brief(const graph::Graph& graph) {
  Brief brief;
  brief.reaches.assign(graph.input_size(), {0, 0, -kFixed, kFixed});
  brief.sample.resize(graph.input_size());
  brief.query.cases.resize(1);
  return brief;
}

}  // namespace onnxverify::exporter
