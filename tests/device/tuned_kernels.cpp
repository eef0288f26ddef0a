// Firmware that tests each kernel of a device's table, with and without flush-to-zero. Those that
// move or multiply are compared with the portable ones, bit for bit: the products are of small
// whole numbers, so no sum rounds, fused or not. Those with an allowance of their own face sums in
// double.
#include "device/kernels.inl"

extern "C" {
#include "board.h"
}

namespace {

namespace core = onnxverify::core;
using std::uint32_t;

constexpr uint32_t kSide = 40;
constexpr uint32_t kLanes = 4;

uint32_t below(uint32_t limit) {
  static uint32_t state = 1;
  state = state * 1664525U + 1013904223U;
  return (state >> 8U) % limit;
}

float whole() {
  return static_cast<float>(below(31)) - 15;
}

float weights[kSide * kSide];
/// What the tuned and the portable kernel write, and all that they must leave alone.
float targets[2][kSide * kLanes];

const core::Kernels<float>& table(int which) {
  static constexpr core::Kernels<float> kPortable = core::portable::kernel_table<float>(1);
  return which == 0 ? core::device_kernels() : kPortable;
}

void fill_targets() {
  for (uint32_t i = 0; i < kSide * kLanes; ++i) {
    targets[0][i] = targets[1][i] = whole();
  }
}

bool targets_agree() {
  return __builtin_memcmp(targets[0], targets[1], sizeof targets[0]) == 0;
}

bool apply_agrees() {
  core::ApplyTerm<float> terms[kSide];
  for (auto& term : terms) {
    term = {below(kSide) * kSide, whole(), core::abs(whole()), core::abs(whole())};
  }
  const uint32_t sums = 1 + below(3);
  core::Apply<float> job = {terms, below(33), weights, 1 + below(kSide), below(2) == 0, {}, {}, {}};
  for (int which = 0; which < 2; ++which) {
    job.center = targets[which];
    job.spread = sums > 1 ? job.center + kSide : nullptr;
    job.magnitude = sums > 2 ? job.center + 2 * kSide : nullptr;
    table(which).apply(job);
  }
  return targets_agree();
}

bool combine_agrees() {
  core::CombineTerm terms[kSide];
  uint32_t columns[kSide];
  core::Combine<float> job{};
  job.target_stride = 1 + below(2);
  for (uint32_t i = 0; i < kSide; ++i) {
    terms[i] = {below(kSide), below(kSide)};
    if (i < kSide / job.target_stride && below(3) == 0) {
      columns[job.column_count++] = i;
    }
  }
  job.terms = terms;
  job.count = 1 + below(32);
  job.columns = columns;
  job.weights = job.source = weights;
  job.weight_stride = kSide;
  job.lanes = 1 + below(kLanes);
  job.accumulates = below(2) == 0;
  for (int which = 0; which < 2; ++which) {
    job.target = targets[which];
    table(which).combine(job);
  }
  return targets_agree();
}

/// Every table has the same arithmetic here, but for fusing.
bool enclose_agrees() {
  constexpr float kError = 0x1p-10F;
  const uint32_t size = 1 + below(kSide);
  const bool keeps_slack = below(2) == 0;
  const float peak = core::abs(whole());
  for (int which = 0; which < 2; ++which) {
    float* sums = targets[which];
    for (uint32_t i = kSide; i < 4 * kSide; ++i) {
      sums[i] = core::abs(sums[i]);
    }
    sums[4 * kSide - 1] =
        table(which).enclose({sums, sums + kSide, keeps_slack ? sums + 2 * kSide : nullptr, size,
                              weights, sums + 3 * kSide, kError, 2 * kError, 3 * kError, 4 * kError,
                              5 * kError, 6 * kError, peak});
  }
  for (uint32_t i = 0; i < kSide * kLanes; ++i) {
    if (!(core::abs(targets[0][i] - targets[1][i]) <= 0x1p-16F)) {
      return false;
    }
  }
  return true;
}

/// Zeros, subnormals, the least normal number and ordinary ones; if not `finite`, the rest too.
float awkward(bool finite) {
  constexpr uint32_t kBits[] = {0,          0,          0,          1,          0x007FFFFF,
                                0x00800000, 0x3F800000, 0x7F7FFFFF, 0x7F800000, 0x7FC00000};
  return core::from_bits<float>(kBits[below(finite ? 8 : 10)] | below(2) << 31U);
}

bool comparisons_agree(bool finite) {
  float ends[2][kSide];
  for (uint32_t i = 0; i < kSide; ++i) {
    ends[0][i] = awkward(finite || i != 3);
    ends[1][i] = awkward(finite || i != 7);
  }
  const uint32_t size = 1 + below(kSide);
  uint32_t live[2][3] = {};
  for (int which = 0; which < 2; ++which) {
    targets[which][2 * kSide] = table(which).survey(ends[0], ends[1], size, live[which]);
    if (finite) {
      table(which).relu(ends[0], ends[1], size, targets[which], targets[which] + kSide, {});
    }
  }
  return targets_agree() && __builtin_memcmp(live[0], live[1], sizeof live[0]) == 0;
}

constexpr double kUnit = core::kUnit<float>;

/// With all its bits, and within a few powers of two of `scale`.
float rough(float scale) {
  const float fraction = static_cast<float>(below(1U << 24U)) * 0x1p-24F;
  return fraction * scale * (below(2) == 0 ? -1.F : 1.F) / static_cast<float>(1U << below(4));
}

/// Exactly, also where the unit reads a subnormal as 0.
double wide(float x) {
  const double size = static_cast<double>(core::to_bits(x) & 0x7FFFFFU) * 0x1p-149;
  return core::abs(x) >= core::kLeastNormal<float> ? x : core::has_minus_sign(x) ? -size : size;
}

/// A tile and two ends for each neuron. Most are small, so that no allowance hides behind the rest.
struct Rows {
  uint32_t size = 1 + below(below(4) == 0 ? kSide : 2);
  uint32_t lanes = 1 + below(kLanes);
  uint32_t active[2] = {};
  float before[kSide * kLanes];
  float after[kSide * kLanes];
  float old_constant[kLanes + 1];
  float constant[kLanes + 1];
  float lower[kSide];
  float upper[kSide];

  Rows() {
    constexpr float kScales[] = {1, 1, 1, 0x1p40F, 0x1p-60F, 0x1p-122F};
    const float scale = kScales[below(6)];
    for (uint32_t j = 0; j < kSide; ++j) {
      active[j / 32] |= j < size && below(8) != 0 ? 1U << (j % 32) : 0;
      const float a = below(8) == 0 ? 0 : rough(scale);
      const float b = below(4) == 0 ? a + a * rough(0x1p-20F) : below(8) == 0 ? 0 : rough(scale);
      const core::Interval<float> x = core::with_normal_ends<float>({a, b});
      lower[j] = core::min(x.lower, x.upper);
      upper[j] = core::max(x.lower, x.upper);
    }
    for (uint32_t i = 0; i < kSide * kLanes; ++i) {
      before[i] = after[i] = rough(scale < 1 ? 0x1p60F : 4);
    }
    for (uint32_t lane = 0; lane <= kLanes; ++lane) {
      old_constant[lane] = constant[lane] = below(2) == 0 ? 0 : rough(4);
    }
  }

  core::Tile<float> tile() { return {after, active, size, lanes, constant}; }

  /// Whether each constant has gained no more than the sum of `gain(j, before, after)`, and not
  /// much less, and nothing else is written.
  template <class Gain>
  bool gained(Gain gain) const {
    bool holds = constant[lanes] == old_constant[lanes];
    for (uint32_t lane = 0; lane < lanes; ++lane) {
      double exact = old_constant[lane];
      double mass = core::abs(exact);
      for (uint32_t j = 0; j < kSide; ++j) {
        const float a = before[j * lanes + lane];
        if (core::test_bit(active, j)) {
          exact += gain(j, a, after[j * lanes + lane]);
          mass += core::abs(a) * (core::abs(wide(lower[j])) + core::abs(wide(upper[j])) + 0x1p-80);
        } else {
          holds = holds && after[j * lanes + lane] == a;
        }
      }
      // A pass pays for the underflow of its products at its end.
      holds = holds && constant[lane] <= exact + 0x1p-118 &&
              constant[lane] >= exact - 1e-4 * mass - 0x1p-118;
    }
    return holds;
  }
};

constexpr double kWrong = -core::kInfinity<double>;

bool lines_hold() {
  Rows rows;
  float* slopes = below(2) == 0 ? weights : nullptr;
  table(0).substitute_lines(rows.tile(), {slopes, rows.lower, weights + kSide, rows.upper});
  return rows.gained([&](uint32_t j, float a, float scaled) {
    const float slope = slopes == nullptr ? 1 : slopes[a > 0 ? j : kSide + j];
    return scaled != a * slope ? kWrong : a * wide(a > 0 ? rows.lower[j] : rows.upper[j]);
  });
}

bool affine_holds() {
  Rows rows;
  const uint32_t period = 1 + below(kSide);
  const float* scale = below(2) == 0 ? weights : nullptr;
  const float* shift = below(4) != 0 ? rows.lower : nullptr;
  float slack[kSide];
  for (uint32_t j = 0; j < kSide; ++j) {
    rows.lower[j] = rows.lower[j % period];
    slack[j] = core::abs(rows.upper[j]) * (below(2) == 0 ? 1 : 0x1p-30F) + core::kDust<float>;
  }
  table(0).substitute_affine(rows.tile(), {scale, shift, period, slack});
  return rows.gained([&](uint32_t j, float a, float scaled) {
    return scaled != a * (scale == nullptr ? 1 : scale[j % period])
               ? kWrong
               : a * wide(shift == nullptr ? 0 : shift[j]) - core::abs(a) * wide(slack[j]);
  });
}

/// What is left of a * relu(x) beside the new term is least at an end or at the kink, where an
/// execution may flush a subnormal.
bool relu_holds() {
  Rows rows;
  table(0).substitute_relu(rows.tile(), rows.lower, rows.upper);
  return rows.gained([&](uint32_t j, double a, double scaled) {
    const double lower = rows.lower[j];
    const double upper = rows.upper[j];
    const auto left = [&](double x) { return a * core::max(x, 0.0) - scaled * x; };
    const double flushed = lower < 0x1p-126 && upper > 0 ? -scaled * 0x1p-126 : left(lower);
    return core::min(core::min(left(lower), left(upper)),
                     core::min(left(core::clamp(0.0, lower, upper)), flushed));
  });
}

bool scatter_holds() {
  Rows rows;
  uint32_t index[2 * kSide];
  for (uint32_t& member : index) {
    member = below(8) == 0 ? core::kNoElement : below(kSide);
  }
  const uint32_t live[2] = {below(1U << 24U) * 255, below(256)};
  uint32_t active[2][2] = {{live[0] & below(1U << 24U), 0}};
  active[1][0] = active[0][0];
  float lower[kSide];
  float upper[kSide];
  for (uint32_t i = 0; i < kSide; ++i) {
    lower[i] = core::test_bit(live, i) ? rows.lower[0] : 0;
    upper[i] = core::test_bit(live, i) ? rows.upper[0] : 0;
  }
  for (uint32_t j = 0; j < kSide; ++j) {
    rows.lower[j] = rows.lower[0];
    rows.upper[j] = rows.upper[0];
  }
  const uint32_t first = below(2) * below(rows.size);
  const uint32_t last = rows.size - below(2) * below(rows.size - first);
  const bool indexed = below(2) == 0;
  core::Scatter<float> job = {first,
                              last,
                              indexed ? index : nullptr,
                              indexed ? 1 + below(2) : 1,
                              below(2) == 0 ? 1.F : -1.F,
                              nullptr,
                              nullptr,
                              live,
                              below(2) == 0 ? 0 : 0.3F,
                              lower,
                              upper};
  float unused[kLanes] = {};
  for (int which = 0; which < 2; ++which) {
    core::Tile<float> tile = rows.tile();
    tile.constant = which == 0 ? tile.constant : unused;
    job.target = targets[which];
    job.target_active = active[which];
    table(which).scatter(tile, job);
  }
  const bool charged = rows.gained([&](uint32_t j, float a, float /*after*/) {
    double magnitude = 0;
    for (uint32_t k = 0; j >= first && j < last && k < job.width; ++k) {
      const uint32_t i = indexed ? index[j * job.width + k] : j - first;
      magnitude += i == core::kNoElement ? 0 : core::max(-lower[i], upper[i]);
    }
    // The caller's `merge_error` has room for the sum of the magnitudes.
    return -core::abs(a) * magnitude * job.merge_error * (1 - kUnit);
  });
  return charged && targets_agree() && __builtin_memcmp(active[0], active[1], sizeof live) == 0;
}

/// A layer's allowance for underflow is 64 times the least normal number.
bool terms_hold() {
  const Rows rows;
  const float share = below(2) == 0 ? 0 : 0x1.234p-17F;
  core::ApplyTerm<float> terms[kSide];
  const core::ApplyTerm<float>* end =
      table(0).list_bounds({rows.lower, rows.upper, rows.size, 5, 3, share}, terms);
  const auto covers = [](float held, double exact) {
    return wide(held) * (1 + 4.001 * kUnit) + 0x1p-123 >= exact;
  };
  const core::ApplyTerm<float>* term = terms;
  for (uint32_t j = 0; j < rows.size; ++j) {
    const core::Interval<double> x = {rows.lower[j], rows.upper[j]};
    if (term == end || term->weights != 5 + 3 * j) {
      if (x.magnitude() != 0) {
        return false;
      }
      continue;
    }
    const double center = wide(term->center);
    const double radius = core::max(x.upper - center, center - x.lower) + share * x.magnitude();
    if (!covers(term->radius, radius) || !covers(term->magnitude, x.magnitude()) ||
        term->radius > radius + 1e-6 * x.magnitude() + 0x1p-123) {
      return false;
    }
    ++term;
  }
  return term == end;
}

}  // namespace

int main() {
  constexpr uint32_t kFlushToZero = 1U << 24U;
  for (float& weight : weights) {
    weight = whole();
  }
  bool (*const tests[])() = {apply_agrees,
                             combine_agrees,
                             enclose_agrees,
                             [] { return comparisons_agree(true); },
                             [] { return comparisons_agree(false); },
                             lines_hold,
                             affine_holds,
                             relu_holds,
                             scatter_holds,
                             terms_hold};
  for (int round = 0; round < 1000; ++round) {
    board_set_float_mode(round % 2 == 0 ? 0 : kFlushToZero);
    int number = 0;
    for (const auto test : tests) {
      fill_targets();
      if (++number; !test()) {
        return number;
      }
    }
  }
  return 0;
}
