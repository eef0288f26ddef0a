// The greatest of a group, and which one it is.
#include "core/primitives/maximum.h"

#include "core/primitives/groups.h"
#include "core/primitives/primitives.h"

namespace onnxverify::core {
namespace {

bool rectifies(Plan plan, const Layer& layer) {
  return plan.parameters<GroupParameters>(layer).rectifies != 0;
}

template <class T>
ONNXVERIFY_FLAT void bound_greatest(const Forward<T>& forward, const Layer& layer) {
  const Groups groups(forward.plan(), layer);
  const BoundArrays<T> x = forward.input_bounds(layer);
  const BoundArrays<T> y = forward.bounds(layer);
  for (std::uint32_t j = 0, size = layer.size; j < size; ++j) {
    Interval<T> greatest = {-kInfinity<T>, -kInfinity<T>};
    groups.for_each(j, [&](std::uint32_t i) {
      greatest = {max(x.lower[i], greatest.lower), max(x.upper[i], greatest.upper)};
    });
    y.set(j, greatest);
  }
}

/// From 0 up, the bits of numbers are in order as signed integers, and all negative numbers lie
/// below. A device compares those at less cost.
template <class T>
ONNXVERIFY_FLAT void bound_rectified(const Forward<T>& forward, const Layer& layer) {
  using Signed = std::conditional_t<kIsFloat<T>, std::int32_t, std::int64_t>;
  const Groups groups(forward.plan(), layer);
  const BoundArrays<T> x = forward.input_bounds(layer);
  const BoundArrays<T> y = forward.bounds(layer);
  for (std::uint32_t j = 0, size = layer.size; j < size; ++j) {
    Signed lower = 0;
    Signed upper = 0;
    groups.for_each(j, [&](std::uint32_t i) {
      if (const auto top = __builtin_bit_cast(Signed, x.upper[i]); top > lower) {
        upper = max(top, upper);
        lower = max(__builtin_bit_cast(Signed, x.lower[i]), lower);
      }
    });
    y.set(j, {__builtin_bit_cast(T, lower), __builtin_bit_cast(T, upper)});
  }
}

template <class T>
ONNXVERIFY_FLAT void bound_with_lines(const Forward<T>& forward, const Layer& layer) {
  const Groups groups(forward.plan(), layer);
  const BoundArrays<T> x = forward.input_bounds(layer);
  const BoundArrays<T> bounds = forward.bounds(layer);
  const LineArrays<T> lines = line_arrays(forward.relaxation(layer), layer.size);
  std::uint32_t* const leaders = max_leaders(forward, layer);
  for (std::uint32_t j = 0, size = layer.size; j < size; ++j) {
    Interval<T> y = {-kInfinity<T>, -kInfinity<T>};
    T rival = -kInfinity<T>;
    std::uint32_t leader = 0;
    groups.for_each(j, [&](std::uint32_t i) {
      if (x.upper[i] > y.upper) {
        rival = y.upper;
        y.upper = x.upper[i];
        leader = i;
      } else {
        rival = max(x.upper[i], rival);
      }
      y.lower = max(x.lower[i], y.lower);
    });
    bounds.set(j, y);
    set_lines(lines, j, max_lines(x[leader], rival, y.lower));
    leaders[j] = leader;
  }
}

struct MaxRules {
  static void evaluate(const Forward<float>& workspace, const Layer& layer) {
    const Groups groups(workspace.plan(), layer);
    const float* x = workspace.input_bounds(layer).lower;
    for (std::uint32_t j = 0; j < layer.size; ++j) {
      float greatest = rectifies(workspace.plan(), layer) ? 0 : -kInfinity<float>;
      groups.for_each(j, [&](std::uint32_t i) { greatest = max(x[i], greatest); });
      workspace.bounds(layer).lower[j] = greatest;
    }
  }

  template <class T>
  static Fault bound(Forward<T>& forward, const Layer& layer) {
    if (forward.relaxes()) {
      bound_with_lines(forward, layer);
    } else if (rectifies(forward.plan(), layer)) {
      bound_rectified(forward, layer);
    } else {
      bound_greatest(forward, layer);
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
