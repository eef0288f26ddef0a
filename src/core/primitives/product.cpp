// Products of two variable matrices.
//
// Around centres p0 and q0, p q = q0 p + p0 q - p0 q0 + (p - p0)(q - q0), and the last part is at
// most the product of the radii. These planes leave the same mean gap as McCormick's, and since
// both sides share them, going back is two ordinary matrix products.
//
// Element by element, McCormick's own planes cost no more. Of those, the pair through the gate's
// value nearest 0 hands the smallest coefficients on to the other factor, so a recurrence does not
// magnify the gaps of its earlier steps.
#include "core/primitives/product.h"

#include "core/primitives/combiner.h"
#include "core/primitives/primitives.h"
#include "core/primitives/softmax.h"

namespace onnxverify::core {
namespace {

/// Sums over one output's terms, each still to be corrected for its own rounding.
template <class T>
struct Dot {
  Interval<T> range = {0, 0};
  Interval<T> visible = {kInfinity<T>, -kInfinity<T>};
  T mass = 0;
  T hidden_mass = 0;

  Dot(const BoundArrays<T>& p, const BoundArrays<T>& q, const ProductParameters& product,
      DotStart start) {
    for (std::uint32_t k = 0; k < product.shape.depth; ++k) {
      add(p[start.first + k], q[start.second + k * product.shape.columns], product.hidden_shift);
    }
  }

  void add(Interval<T> p, Interval<T> q, const float (&hidden_shift)[2]) {
    const T corners[4] = {p.lower * q.lower, p.lower * q.upper, p.upper * q.lower,
                          p.upper * q.upper};
    range.lower += min(min(corners[0], corners[1]), min(corners[2], corners[3]));
    range.upper += max(max(corners[0], corners[1]), max(corners[2], corners[3]));
    mass += p.magnitude() * q.magnitude();
    hidden_mass +=
        hidden_shift[0] * (q.magnitude() + hidden_shift[1]) + hidden_shift[1] * p.magnitude();
    visible = p.upper > 0 ? hull(visible, q) : visible;
  }
};

/// What rounding does to the sums of one layer: ours, and an execution's.
template <class T>
struct DotRounding {
  T own_error;
  T error;
  T underflow;

  DotRounding(const Forward<T>& forward, const Layer& layer)
      : own_error(growth<T>(
            forward.plan().template parameters<ProductParameters>(layer).shape.depth + 5)),
        error(forward.execution_error(layer.rounding.terms + layer.rounding.roundings)),
        underflow(up(forward.underflow(layer) * forward.largest())) {}

  [[nodiscard]] T mass_of(const Dot<T>& dot) const {
    return up<3>((dot.mass + dot.hidden_mass) * (1 + own_error));
  }
  [[nodiscard]] T slack(T mass) const { return up<2>(error * mass + underflow); }
};

template <class T>
void set_centers(const BoundArrays<T>& x, std::uint32_t size, float* centers) {
  for (std::uint32_t i = 0; i < size; ++i) {
    const auto center = static_cast<float>(x[i].middle());
    centers[i] = abs(center) < kDust<float> ? 0 : center;
  }
}

/// The place of the factor that keeps its sign in more neurons; the first, in a tie.
template <class T>
std::uint32_t find_gate(const Forward<T>& forward, const Layer& layer) {
  std::uint32_t crossings[2] = {0, 0};
  for (std::uint32_t place = 0; place < 2; ++place) {
    const BoundArrays<T> x = forward.input_bounds(layer, place);
    for (std::uint32_t j = 0; j < layer.size; ++j) {
      crossings[place] += min(-x.lower[j], x.upper[j]) > T(0x1p-16) * x[j].magnitude() ? 1 : 0;
    }
  }
  return crossings[1] < crossings[0] ? 1 : 0;
}

/// The point of x nearest `wanted`, or 0 in place of dust, so that it is never subnormal.
template <class T>
T slope_in(Interval<T> x, T wanted) {
  const T slope = min(max(wanted, x.lower), x.upper);
  return abs(slope) < kDust<T> ? 0 : slope;
}

/// For any a and s, p q - a q = s p - a s + (p - a)(q - s). With a at an end of p, the s at one end
/// of q makes the last part never negative, and the s at the other never positive. Where p crosses
/// 0, a is 0 and each s lies between. No slope is larger than the factor that it stands for.
template <class T>
void relax_gated(const GateRelaxation<T>& kept, std::uint32_t j, Interval<T> p, Interval<T> q,
                 T error) {
  using I = Interval<T>;
  const T anchor = slope_in(p, T(0));
  const T tilt = (p.middle() - anchor) / p.radius_from(p.middle()) * q.radius_from(q.middle());
  const auto intercepts = [&](T slope) {
    return ((p - I::point(anchor)) * (q - I::point(slope)) - I::point(anchor) * slope)
        .widened(error);
  };
  const T below = slope_in(q, q.middle() - tilt);
  const T above = slope_in(q, q.middle() + tilt);
  kept.anchor[j] = anchor;
  set_lines(kept.lines, j, {{below, intercepts(below).lower}, {above, intercepts(above).upper}});
}

/// Adds A times `lower` where A is positive, and times `upper` elsewhere, to neuron j of `input`.
template <class T>
void hand_on(const Backward<T>& pass, const T* from, const Layer& input, std::uint32_t j, T lower,
             T upper) {
  if (!test_bit(pass.forward().live(input), j)) {
    return;
  }
  pass.activate(input, j);
  T* const to = pass.coefficients(input) + std::size_t{j} * pass.lanes();
  for (std::uint32_t lane = 0, lanes = pass.lanes(); lane < lanes; ++lane) {
    to[lane] += from[lane] * (from[lane] > 0 ? lower : upper);
  }
}

template <class T>
void substitute_gated(Backward<T>& pass, const Layer& layer) {
  const GateRelaxation<T> kept(pass.forward(), layer);
  const LineArrays<T>& lines = kept.lines;
  const Layer& gate = pass.plan().input(layer, kept.gate_place());
  const Layer& other = pass.plan().input(layer, 1 - kept.gate_place());
  pass.kernels().substitute_lines(pass.tile(layer),
                                  {nullptr, lines.lower_intercept, nullptr, lines.upper_intercept});
  for_each_bit(pass.active(layer), 0, layer.size, [&](std::uint32_t j) {
    const T* from = pass.coefficients(layer) + std::size_t{j} * pass.lanes();
    hand_on(pass, from, gate, j, lines.lower_slope[j], lines.upper_slope[j]);
    hand_on(pass, from, other, j, kept.anchor[j], kept.anchor[j]);
  });
}

struct ProductRules {
  static void evaluate(const Forward<float>& workspace, const Layer& layer) {
    const ProductShape shape = workspace.plan().parameters<ProductParameters>(layer).shape;
    const float* p = workspace.input_bounds(layer, 0).lower;
    const float* q = workspace.input_bounds(layer, 1).lower;
    for_each_dot(shape, [&](std::uint32_t j, std::uint32_t first, std::uint32_t second) {
      float sum = 0;
      for (std::uint32_t k = 0; k < shape.depth; ++k) {
        sum += p[first + k] * q[second + k * shape.columns];
      }
      workspace.bounds(layer).lower[j] = sum;
    });
  }

  template <class T>
  static Fault bound(Forward<T>& forward, const Layer& layer) {
    const Plan plan = forward.plan();
    const auto& product = plan.parameters<ProductParameters>(layer);
    const ProductShape shape = product.shape;
    const BoundArrays<T> p = forward.input_bounds(layer, 0);
    const BoundArrays<T> q = forward.input_bounds(layer, 1);
    const DotRounding<T> rounding(forward, layer);
    const T own_error = rounding.own_error;
    const T limit = forward.semantics() == Semantics::Float32 ? product.sum_limit : kInfinity<T>;
    // Weights that sum to about 1 keep the result near the hull of the values that they can see.
    const T total = product.averages != 0 ? softmax_total_error(forward, plan.input(layer, 0)) : 0;
    const T backward_error = up(Combiner<T>::error(plan, plan.input(layer, 0), shape.columns) +
                                Combiner<T>::error(plan, plan.input(layer, 1), shape.rows));
    const ProductRelaxation<T> kept(forward, layer);
    const GateRelaxation<T> gated(forward, layer);
    if (forward.relaxes() && shape.is_elementwise()) {
      *gated.is_second = T(find_gate(forward, layer));
    } else if (forward.relaxes()) {
      set_centers(p, plan.input(layer, 0).size, kept.first_center);
      set_centers(q, plan.input(layer, 1).size, kept.second_center);
    }

    Fault fault = Fault::None;
    for_each_dot(shape, [&](std::uint32_t j, std::uint32_t first, std::uint32_t second) {
      const Dot<T> dot(p, q, product, {first, second});
      const T mass = rounding.mass_of(dot);
      fault = mass <= limit ? fault : Fault::Overflow;
      const T slack = rounding.slack(mass);
      Interval<T> y = dot.range.widened(up<2>(slack + own_error * mass));
      if (product.averages != 0 && dot.visible.finite()) {
        y = intersect(dot.visible.widened(up<2>(slack + total * dot.visible.magnitude())), y);
      }
      forward.bounds(layer).set(j, y);
      if (!forward.relaxes()) {
        return;
      }
      if (shape.is_elementwise()) {
        const bool swaps = gated.gate_place() != 0;
        relax_gated(gated, j, swaps ? q[j] : p[j], swaps ? p[j] : q[j],
                    up<2>(slack + backward_error * mass));
        return;
      }
      T center = 0;
      T remainder = 0;
      for (std::uint32_t k = 0, at = second; k < shape.depth; ++k, at += shape.columns) {
        const T p0 = kept.first_center[first + k];
        const T q0 = kept.second_center[at];
        center += p0 * q0;
        remainder += max(p.upper[first + k] - p0, p0 - p.lower[first + k]) *
                     max(q.upper[at] - q0, q0 - q.lower[at]);
      }
      // A centre is at most a float32 rounding beyond its interval, which the 1.001 covers.
      const T gap = up<8>(remainder * (1 + own_error) + slack +
                          T(1.001) * (own_error + backward_error) * mass);
      kept.lower[j] = down(-center - gap);
      kept.upper[j] = up(-center + gap);
    });
    return fault;
  }

  template <class T>
  static void substitute(Backward<T>& pass, const Layer& layer) {
    const Plan plan = pass.plan();
    const ProductShape shape = plan.parameters<ProductParameters>(layer).shape;
    if (shape.is_elementwise()) {
      substitute_gated(pass, layer);
      return;
    }
    const ProductRelaxation<T> kept(pass.forward(), layer);
    const std::uint32_t* active = pass.active(layer);
    pass.kernels().substitute_lines(pass.tile(layer), {nullptr, kept.lower, nullptr, kept.upper});

    Combiner<T> to_first(pass, layer, plan.input(layer, 0), shape.depth, shape.columns, 1);
    Combiner<T> to_second(pass, layer, plan.input(layer, 1), shape.depth, 1, shape.columns);
    const std::uint32_t outputs = shape.rows * shape.columns;
    for (std::uint32_t j = next_bit(active, 0, layer.size); j < layer.size;) {
      const std::uint32_t batch = j / outputs;
      const std::uint32_t base = batch * outputs;
      const std::uint32_t first = batch * shape.rows * shape.depth;
      const std::uint32_t second = batch * shape.depth * shape.columns;
      for (std::uint32_t row = 0; row < shape.rows; ++row) {
        to_first.begin(first + row * shape.depth, kept.second_center + second);
        to_first.add_all(active, base + row * shape.columns, base + (row + 1) * shape.columns, 0);
        to_first.flush();
      }
      for (std::uint32_t column = 0; column < shape.columns; ++column) {
        to_second.begin(second + column, kept.first_center + first);
        for (std::uint32_t row = 0; row < shape.rows; ++row) {
          if (const std::uint32_t at = base + row * shape.columns + column; test_bit(active, at)) {
            to_second.add(at, row * shape.depth);
          }
        }
        to_second.flush();
      }
      j = next_bit(active, base + outputs, layer.size);
    }
  }
};

}  // namespace

template <class T>
T product_slack(const Forward<T>& forward, const Layer& layer, std::uint32_t j) {
  const auto& product = forward.plan().template parameters<ProductParameters>(layer);
  const DotRounding<T> rounding(forward, layer);
  return rounding.slack(
      rounding.mass_of(Dot<T>(forward.input_bounds(layer, 0), forward.input_bounds(layer, 1),
                              product, dot_start(product.shape, j))));
}

ONNXVERIFY_DEFINE_RULES(Product, ProductRules)
ONNXVERIFY_ON_HOST(template double product_slack(const Forward<double>&, const Layer&,
                                                 std::uint32_t);)

}  // namespace onnxverify::core
