// The greatest of a group, and which one it is.
//
// Take the member x with the highest upper bound, and let `rival` bound the others from above. Then
// max <= rival + relu(x - rival), whose chord is the upper line. The lower line is x itself, or the
// best lower bound where that is the higher in the middle of x's interval.
#include "core/functions/relu.h"
#include "core/padding.h"
#include "core/primitives/groups.h"
#include "core/primitives/primitives.h"

namespace onnxverify::core {
namespace {

template <class T>
Lines<T> max_lines(Interval<T> x, T rival, T floor) {
  Lines<T> lines = {{1, 0}, {1, 0}};
  if (rival > x.lower) {
    const Line<T> chord = relu_lines(x - Interval<T>::point(rival)).upper;
    lines.upper = {chord.slope, up(up(chord.intercept + rival) - down(chord.slope * rival))};
  }
  if (floor > x.middle()) {
    lines.lower = {0, floor};
  }
  return padded(lines, x.magnitude());
}

struct MaxRules {
  static void evaluate(const Forward<float>& workspace, const Layer& layer) {
    const Groups groups(workspace.plan(), layer);
    const float* x = workspace.input_bounds(layer).lower;
    for (std::uint32_t j = 0; j < layer.size; ++j) {
      float greatest = -kInfinity<float>;
      groups.for_each(j, [&](std::uint32_t i) { greatest = max(x[i], greatest); });
      workspace.bounds(layer).lower[j] = greatest;
    }
  }

  template <class T>
  static Fault bound(Forward<T>& forward, const Layer& layer) {
    const Groups groups(forward.plan(), layer);
    const BoundArrays<T> x = forward.input_bounds(layer);
    for (std::uint32_t j = 0; j < layer.size; ++j) {
      Interval<T> y = {-kInfinity<T>, -kInfinity<T>};
      T rival = -kInfinity<T>;
      std::uint32_t leader = 0;
      groups.for_each(j, [&](std::uint32_t i) {
        rival = max(min(x.upper[i], y.upper), rival);
        leader = x.upper[i] > y.upper ? i : leader;
        y = {max(x.lower[i], y.lower), max(x.upper[i], y.upper)};
      });
      forward.bounds(layer).set(j, y);
      if (forward.relaxes()) {
        set_lines(line_arrays(forward.relaxation(layer), layer.size), j,
                  max_lines(x[leader], rival, y.lower));
        max_leaders(forward, layer)[j] = leader;
      }
    }
    return Fault::None;
  }

  template <class T>
  static void substitute(Backward<T>& pass, const Layer& layer) {
    pass.kernels().substitute_lines(pass.tile(layer),
                                    line_arrays(pass.forward().relaxation(layer), layer.size));
    Groups(max_leaders(pass.forward(), layer), 1).scatter(pass, layer);
  }
};

struct ArgMaxRules {
  static void evaluate(const Forward<float>& workspace, const Layer& layer) {
    const auto& group = workspace.plan().parameters<GroupParameters>(layer);
    const float* x = workspace.input_bounds(layer).lower;
    for (std::uint32_t j = 0; j < layer.size; ++j, x += group.width) {
      std::uint32_t best = 0;
      for (std::uint32_t k = 1; k < group.width; ++k) {
        best = x[k] > x[best] ? k : best;
      }
      workspace.bounds(layer).lower[j] = workspace.plan().at<float>(group.table_at)[best];
    }
  }

  /// Any member that can reach the best lower bound, dust apart, can win.
  template <class T>
  static Fault bound(Forward<T>& forward, const Layer& layer) {
    const auto& group = forward.plan().template parameters<GroupParameters>(layer);
    const float* labels = forward.plan().template at<float>(group.table_at);
    const BoundArrays<T> x = forward.input_bounds(layer);
    for (std::uint32_t j = 0, first = 0; j < layer.size; ++j, first += group.width) {
      T floor = -kInfinity<T>;
      for (std::uint32_t k = 0; k < group.width; ++k) {
        floor = max(x.lower[first + k], floor);
      }
      Interval<T> y = {kInfinity<T>, -kInfinity<T>};
      for (std::uint32_t k = 0; k < group.width; ++k) {
        if (x.upper[first + k] + kDust<T> >= floor) {
          y = hull(y, Interval<T>::point(labels[k]));
        }
      }
      forward.bounds(layer).set(j, y);
    }
    return Fault::None;
  }

  template <class T>
  static void substitute(Backward<T>& pass, const Layer& layer) {
    pass.concretize(layer);
  }
};

}  // namespace

ONNXVERIFY_DEFINE_RULES(Max, MaxRules)
ONNXVERIFY_DEFINE_RULES(ArgMax, ArgMaxRules)

}  // namespace onnxverify::core
