#include "proof/contest.h"

#include <algorithm>

#include "core/primitives/groups.h"
#include "core/primitives/maximum.h"

namespace onnxverify::proof {

template <class T>
Contest<T> contest_among(const core::Forward<T>& forward, const core::Layer& max,
                         std::uint32_t neuron, core::Interval<T> places) {
  struct Member {
    T upper = -core::kInfinity<T>;
    std::uint32_t place = 0;
  };
  const core::Groups groups(forward.plan(), max);
  const std::uint32_t* members = groups.index + std::size_t{neuron} * groups.width;
  const core::BoundArrays<T> x = forward.input_bounds(max);
  const core::Interval<T> y = forward.bounds(max)[neuron];
  Contest<T> contest = {core::kNoElement, {0, y.upper}};
  Member best;
  Member rival;
  for (std::uint32_t place = 0; place < groups.width; ++place) {
    const std::uint32_t i = members[place];
    if (i == core::kNoElement || double{places.lower} > place || double{places.upper} < place) {
      continue;
    }
    if (x.upper[i] > best.upper) {
      rival = best;
      best = {x.upper[i], place};
      contest.leader = i;
    } else if (x.upper[i] > rival.upper) {
      rival = {x.upper[i], place};
    }
  }
  if (contest.leader != core::kNoElement) {
    contest.upper = core::max_lines(x[contest.leader], rival.upper, y.lower).upper;
    if (rival.upper > x.lower[contest.leader]) {
      contest.divide = static_cast<T>(std::max(best.place, rival.place)) - T(0.5);
    }
  }
  return contest;
}

#define ONNXVERIFY_INSTANTIATE(T)                                                               \
  template Contest<T> contest_among(const core::Forward<T>&, const core::Layer&, std::uint32_t, \
                                    core::Interval<T>);
ONNXVERIFY_FOR_EACH_SCALAR(ONNXVERIFY_INSTANTIATE)

}  // namespace onnxverify::proof
