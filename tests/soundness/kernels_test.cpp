// The SIMD kernels against the portable ones, and the portable ones against MPFR.
#include <doctest/doctest.h>
#include <mpfr.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "core/elementary.h"
#include "core/kernels/support.h"
#include "core/refine.h"
#include "plan/planner.h"
#include "plan/workspace.h"
#include "soundness/audit.h"

namespace onnxverify::core::modelled {

/// A float whose every operation is MPFR's, rounded to binary32.
struct Binary32 {
  float value;

  static Binary32 of(int (*operation)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t), Binary32 a,
                     Binary32 b) {
    // Wide enough that rounding twice is the same as rounding once, among the subnormals too.
    MPFR_DECL_INIT(x, 64);
    MPFR_DECL_INIT(y, 64);
    mpfr_set_flt(x, a.value, MPFR_RNDN);
    mpfr_set_flt(y, b.value, MPFR_RNDN);
    operation(x, x, y, MPFR_RNDN);
    return {mpfr_get_flt(x, MPFR_RNDN)};
  }
  friend Binary32 operator+(Binary32 a, Binary32 b) { return of(mpfr_add, a, b); }
  friend Binary32 operator-(Binary32 a, Binary32 b) { return of(mpfr_sub, a, b); }
  friend Binary32 operator*(Binary32 a, Binary32 b) { return of(mpfr_mul, a, b); }
  friend Binary32 operator/(Binary32 a, Binary32 b) { return of(mpfr_div, a, b); }
};

/// The kernel bodies, without blocking, on that number.
template <class T>
struct Ops {
  using Vector = Binary32;
  static constexpr std::uint32_t kWidth = 1;
  static constexpr int kApplyVectors = 1;
  static constexpr int kCombineVectors = 1;
  static constexpr int kRowVectors = 1;
  static constexpr int columns_for(int /*vectors*/) { return 1; }
  static constexpr int narrower(int /*columns*/) { return 1; }

  static Vector set(T x) { return {x}; }
  static Vector load(const T* from) { return {*from}; }
  static void store(Vector x, T* to) { *to = x.value; }
  static Vector load_some(const T* from, std::uint32_t /*count*/) { return {*from}; }
  static void store_some(Vector x, T* to, std::uint32_t /*count*/) { *to = x.value; }
  static Vector load_weights(const float* from, std::uint32_t /*count*/) { return {*from}; }
  static Vector abs(Vector x) { return {core::abs(x.value)}; }
  static Vector mul_add(Vector a, Vector b, Vector c) { return a * b + c; }
  static Vector if_positive(Vector test, Vector yes, Vector no) {
    return test.value > 0 ? yes : no;
  }
};

#include "core/kernels/products.inl"
#include "core/kernels/rows.inl"
// Last, because it holds the table.
#include "core/kernels/neurons.inl"

}  // namespace onnxverify::core::modelled

namespace onnxverify::soundness {
namespace {

using core::Layer;
using core::Primitive;
using core::modelled::Binary32;

template <class T>
bool same_bits(T a, T b) {
  return (a == b && std::signbit(a) == std::signbit(b)) || (std::isnan(a) && std::isnan(b));
}

/// Every bound of every layer, by intervals and then by CROWN, as far as the first fault.
template <class T>
std::vector<T> all_bounds(const Network& network, const core::Kernels<T>& kernels) {
  constexpr std::uint32_t kLanes = 16;
  const plan::CompiledPlan compiled(network.graph, core::Layout::Host);
  const core::Plan plan = compiled.view();
  plan::OwnedForward<T> forward(plan, kernels, core::Semantics::Float32);
  plan::OwnedBackward<T> pass(forward, kLanes);
  std::vector<T> bounds;
  for (const bool relaxes : {false, true}) {
    forward.keep_relaxations(relaxes);
    std::ranges::copy(network.lower, forward.bounds(plan.layer(0)).lower);
    std::ranges::copy(network.upper, forward.bounds(plan.layer(0)).upper);
    for (std::uint32_t i = 0; i < plan.layer_count() && forward.step(i) == core::Fault::None; ++i) {
      const Layer& layer = plan.layer(i);
      const std::array<core::End, 2> ends = {{{0, 0}, {layer.size - 1, 1}}};
      if (relaxes) {
        core::refine(pass, i, ends.data(), ends.size());
      }
      bounds.insert(bounds.end(), forward.bounds(layer).lower,
                    forward.bounds(layer).upper + layer.size);
    }
  }
  return bounds;
}

Network any_network(Random& random) {
  return random_network(
      {random.pick({Magnitudes::Ordinary, Magnitudes::Uneven, Magnitudes::Extreme}), 6}, random);
}

TEST_CASE("the portable kernels give the bounds that MPFR's binary32 gives, bit for bit") {
  const core::Kernels<float> modelled = core::modelled::kernel_table<float>(1);
  for (std::uint64_t seed = 0; seed < seeds(300); ++seed) {
    Random random(seed);
    const Network network = any_network(random);
    CHECK_MESSAGE(std::ranges::equal(all_bounds(network, core::portable_kernels<float>()),
                                     all_bounds(network, modelled), same_bits<float>),
                  "seed ", seed);
  }
}

/// The evaluator's arithmetic for one output of a layer without a kernel, if it has any.
std::optional<Binary32> modelled_output(const core::Forward<float>& workspace, const Layer& layer,
                                        const graph::Node& node, std::uint32_t j) {
  const core::Plan plan = workspace.plan();
  const auto x = [&](std::uint32_t i, std::uint32_t place = 0) {
    return Binary32{workspace.input_bounds(layer, place).lower[i]};
  };
  Binary32 sum = {0};
  if (layer.primitive == Primitive::ScaleShift) {
    const auto& affine = plan.parameters<core::AffineParameters>(layer);
    return Binary32{plan.at<float>(affine.scale_at)[j % affine.period]} * x(j) +
           Binary32{plan.at<float>(affine.shift_at)[j % affine.period]};
  }
  if (const auto* add = std::get_if<graph::Add>(&node.operation)) {
    return add->subtract ? x(j) - x(j, 1) : x(j) + x(j, 1);
  }
  if (const auto* of = std::get_if<graph::Sum>(&node.operation); of != nullptr && of->width > 1) {
    for (const std::uint32_t i : std::span(of->index).subspan(j * of->width, of->width)) {
      sum = i == graph::kNoElement ? sum : sum + x(i);
    }
    return sum;
  }
  if (const auto* product = std::get_if<graph::Product>(&node.operation)) {
    const core::ProductShape& s = product->shape;
    const std::uint32_t row = j / s.columns;
    for (std::uint32_t k = 0; k < s.depth; ++k) {
      sum = sum +
            x(row * s.depth + k) * x((row / s.rows * s.depth + k) * s.columns + j % s.columns, 1);
    }
    return sum;
  }
  if (const auto* normalize = std::get_if<graph::Normalize>(&node.operation)) {
    const std::uint32_t first = j - j % normalize->width;
    const Binary32 count = {static_cast<float>(normalize->width)};
    Binary32 squares = {0};
    for (std::uint32_t i = first; normalize->centers && i < first + normalize->width; ++i) {
      sum = sum + x(i);
    }
    for (std::uint32_t i = first; i < first + normalize->width; ++i) {
      squares = squares + (x(i) - sum / count) * (x(i) - sum / count);
    }
    const Binary32 variance = squares / count + Binary32{normalize->epsilon};
    return (x(j) - sum / count) / Binary32{core::sqrt_value(variance.value)};
  }
  return std::nullopt;
}

TEST_CASE("the portable evaluator is MPFR's binary32, bit for bit") {
  const core::Kernels<float> modelled = core::modelled::kernel_table<float>(1);
  for (std::uint64_t seed = 0; seed < seeds(500); ++seed) {
    Random random(seed);
    const Network network = any_network(random);
    const plan::CompiledPlan compiled(network.graph, core::Layout::Host);
    const core::Plan plan = compiled.view();
    const plan::OwnedForward<float> own(plan, core::portable_kernels<float>(), {});
    const plan::OwnedForward<float> model(plan, modelled, {});
    for (const plan::OwnedForward<float>* workspace : {&own, &model}) {
      std::ranges::copy(network.lower, workspace->bounds(plan.layer(0)).lower);
      core::evaluate(*workspace);
    }
    bool same = true;
    for (std::uint32_t index = 0; index < plan.layer_count(); ++index) {
      const Layer& layer = plan.layer(index);
      const graph::Node& node = network.graph.nodes[compiled.node(index)];
      for (std::uint32_t j = 0; j < layer.size; ++j) {
        const Binary32 expected =
            modelled_output(model, layer, node, j).value_or(Binary32{model.bounds(layer).lower[j]});
        same = same && same_bits(own.bounds(layer).lower[j], expected.value);
      }
    }
    CHECK_MESSAGE(same, "seed ", seed);
  }
}

/// The same seeded jobs for any table. With few bits in each number, fusing changes no sum of
/// products, and every array is returned whole, so that a stray write shows.
template <class T>
class Jobs {
 public:
  Jobs(const core::Kernels<T>& kernels, std::uint64_t seed)
      : kernels_(kernels),
        random_(seed),
        size_(random_.from(1, 100)),
        lanes_(16 * random_.from(1, 7)),
        coefficients_(numbers<T>(size_ * lanes_)),
        constants_(numbers<T>(lanes_)),
        active_(subset()) {
    apply();
    combine();
    bound_neurons();
    substitute();
    tune();
    scatter_and_couple();
    keep(coefficients_);
  }

  std::vector<T> exact;
  /// These hold a rounding allowance, whose last bits may differ.
  [[nodiscard]] const std::vector<T>& constants() const { return constants_; }

 private:
  template <class Number>
  std::vector<Number> numbers(std::size_t count) {
    std::vector<Number> values(count);
    std::ranges::generate(values, [&] { return (static_cast<Number>(random_.below(9)) - 4) / 4; });
    return values;
  }
  std::vector<std::uint32_t> subset() {
    std::vector<std::uint32_t> bits(core::words_for(size_));
    for (std::uint32_t j = 0; j < size_; ++j) {
      bits[j / core::kWordBits] |= random_.one_in(4) ? 0 : 1U << (j % core::kWordBits);
    }
    return bits;
  }
  void keep(const std::vector<T>& values) {
    exact.insert(exact.end(), values.begin(), values.end());
  }
  core::Tile<T> tile() {
    return {coefficients_.data(), active_.data(), size_, lanes_, constants_.data()};
  }
  core::LineArrays<T> arrays(std::vector<T>& four) const {
    return {four.data(), &four[size_], &four[2 * size_], &four[3 * size_]};
  }

  void apply() {
    std::vector<core::ApplyTerm<T>> terms(random_.below(20));
    const std::vector<float> weights = numbers<float>(terms.size() * size_ + 1);
    for (std::uint32_t k = 0; k < terms.size(); ++k) {
      const std::vector<T> parts = numbers<T>(3);
      terms[k] = {k * size_, parts[0], parts[1], parts[2]};
    }
    std::vector<T> sums = numbers<T>(3 * size_ + 16);
    const std::uint32_t wanted = random_.below(3);
    kernels_.apply({terms.data(), static_cast<std::uint32_t>(terms.size()), weights.data(), size_,
                    random_.one_in(2), sums.data(), wanted > 0 ? &sums[size_] : nullptr,
                    wanted > 1 ? &sums[2 * size_] : nullptr});
    keep(sums);
  }

  void combine() {
    const std::uint32_t width = random_.from(1, 30);
    const std::vector<float> weights = numbers<float>(width * size_);
    std::vector<core::CombineTerm> terms;
    core::for_each_bit(active_.data(), 0, size_, [&](std::uint32_t j) { terms.push_back({j, j}); });
    std::vector<std::uint32_t> columns;
    for (std::uint32_t column = 0; column < width; column += random_.from(1, 2)) {
      columns.push_back(column);
    }
    std::vector<T> target = numbers<T>(2 * width * lanes_);
    kernels_.combine({terms.data(), static_cast<std::uint32_t>(terms.size()), columns.data(),
                      static_cast<std::uint32_t>(columns.size()), weights.data(), size_,
                      coefficients_.data(), target.data(), random_.from(1, 2), lanes_,
                      random_.one_in(2), 0});
    keep(target);
  }

  void bound_neurons() {
    std::vector<T> x = numbers<T>(4 * size_);
    std::vector<T> y(2 * size_);
    std::vector<T> lines(4 * size_);
    const std::vector<float> shift = numbers<float>(size_);
    std::transform(&x[size_], &x[3 * size_], &x[size_], [](T value) { return std::abs(value); });
    const T error = 0x1p-20;
    exact.push_back(kernels_.enclose(
        {x.data(), &x[size_], random_.one_in(2) ? &x[2 * size_] : nullptr, size_, shift.data(),
         shift.data(), error, error, error, error, error, error, 1}));
    kernels_.relu(x.data(), &x[size_], size_, y.data(), &y[size_], arrays(lines));
    std::vector<std::uint32_t> live(active_.size());
    exact.push_back(kernels_.survey(y.data(), &y[size_], size_, live.data()));
    for (std::uint32_t j = 0; j < size_; ++j) {
      exact.push_back(core::test_bit(live.data(), j) ? 1 : 0);
    }
    keep(x);
    keep(y);
    keep(lines);
  }

  void substitute() {
    std::vector<T> lines = numbers<T>(4 * size_);
    const std::vector<float> affine = numbers<float>(2 * size_);
    kernels_.substitute_lines(tile(), arrays(lines));
    kernels_.substitute_affine(
        tile(), {affine.data(), &affine[size_], random_.from(1, size_), lines.data()});
  }

  void tune() {
    std::vector<std::uint32_t> neurons;
    core::for_each_bit(active_.data(), 0, size_, [&](std::uint32_t j) { neurons.push_back(j); });
    std::vector<core::Fan<T>> fans(2 * size_);
    for (core::Fan<T>& fan : fans) {
      std::ranges::copy(numbers<T>(3), fan.slope);
      std::ranges::copy(numbers<T>(3), fan.intercept);
    }
    std::vector<T> lines = numbers<T>(4 * size_);
    const std::vector<T> positions = numbers<T>(2 * size_ * lanes_);
    std::vector<T> seen(size_ * lanes_);
    kernels_.substitute_tuned(
        tile(),
        {neurons.data(), neurons.data(), static_cast<std::uint32_t>(neurons.size()), arrays(lines),
         random_.one_in(2) ? fans.data() : nullptr, positions.data(), seen.data()});
    keep(seen);
  }

  void scatter_and_couple() {
    std::vector<std::uint32_t> index(2 * size_);
    std::ranges::generate(index, [&] { return random_.below(size_); });
    std::vector<T> target = numbers<T>(size_ * lanes_);
    std::vector<std::uint32_t> target_active = subset();
    const std::vector<std::uint32_t> live = subset();
    const std::vector<T> values = numbers<T>(2 * size_);
    kernels_.scatter(tile(), {0, size_, index.data(), 2, -1, target.data(), target_active.data(),
                              live.data(), 0x1p-20, values.data(), &values[size_]});
    keep(target);
    kernels_.couple(tile(), {values.data(), &values[size_], {-1, 1}, 1, 1});
  }

  const core::Kernels<T>& kernels_;
  Random random_;
  std::uint32_t size_;
  std::uint32_t lanes_;
  std::vector<T> coefficients_;
  std::vector<T> constants_;
  std::vector<std::uint32_t> active_;
};

TEST_CASE_TEMPLATE("each SIMD kernel does what its portable form does", T, float, double) {
  const auto close = [](T a, T b) { return std::abs(a - b) <= 1024 * core::kUnit<T>; };
  for (std::uint64_t seed = 0; seed < seeds(150); ++seed) {
    const Jobs<T> portable(core::portable_kernels<T>(), seed);
    for (const core::Kernels<T>* kernels : kernel_tables<T>()) {
      const Jobs<T> fast(*kernels, seed);
      INFO("seed ", seed, ", vectors of ", kernels->lane_multiple);
      CHECK(fast.exact == portable.exact);
      CHECK(std::ranges::equal(fast.constants(), portable.constants(), close));
    }
  }
}

}  // namespace
}  // namespace onnxverify::soundness
