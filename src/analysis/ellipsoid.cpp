// The neurons x that are still to be read satisfy (a . x)^2 <= budget * a' S a for every a.
//
// - Linear terms M make M S M'.
// - A noise of at most e, at any price p > 0, adds p to the budget and e^2 / p to its own entry.
// - Remainders r of length at most doubt * |u|, for some neurons u, cost no budget. For any `room`
//   with N = room - S[u, u] positive definite, S gains S[:, u] N^-1 S[u, :], and each r gets the
//   entry doubt^2 * room. For with x = S^(1/2) z, |z|^2 is |u|^2 / room and a rest that bounds x.
//
// A matrix whose entries are off by at most g v[i] v[j] is covered by n g v^2 on the diagonal. That
// pays for the rounding of each step.
#include "analysis/ellipsoid.h"

#include <algorithm>
#include <utility>

#include "core/rounding.h"
#include "sdp/matrix.h"

namespace onnxverify::analysis {
namespace {

using sdp::Matrix;

/// n g, for as many neurons as a Matrix here can have.
constexpr double kSpare = sdp::kSlop * static_cast<double>(sdp::kMostTerms);
/// On the diagonal, it covers any underflow.
constexpr double kFloor = 0x1p-300;
constexpr double kMostLive = 3072;
constexpr double kMostWork = 2e10;

/// For each stage, the last that reads it, or itself.
std::vector<std::size_t> last_readers(std::span<const Stage> stages) {
  std::vector<std::size_t> last(stages.size());
  for (std::size_t s = 0; s < stages.size(); ++s) {
    last[s] = s;
    for (const auto& row : stages[s].rows) {
      for (const Stage::Term& term : row) {
        last[term.stage] = s;
      }
    }
    if (!stages[s].doubt.empty()) {
      last[stages[s].source] = s;
    }
  }
  return last;
}

void mirror_upper_triangle(Matrix& matrix) {
  for (std::size_t i = 0; i < matrix.rows(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      matrix[i][j] = matrix[j][i];
    }
  }
}

class Ellipsoid {
 public:
  Ellipsoid(const proof::Context& context, std::span<const Stage> stages)
      : algebra_(context.kernels<double>()),
        stages_(stages),
        last_readers_(last_readers(stages)),
        offsets_(stages.size()) {}

  /// Returns the stage's bounds, or nothing if there are none.
  std::vector<double> add(std::size_t s, const Leverage& leverage) {
    const Stage& stage = stages_[s];
    std::vector<double> own(stage.rows.size(), kFloor);
    if (!stage.doubt.empty() && !make_room(stage, leverage, own)) {
      return {};
    }
    for (std::size_t j = 0; j < own.size(); ++j) {
      budget_ = core::up<2>(budget_ + stage.noise[j] * leverage.of_noise[j]);
      own[j] += stage.noise[j] / leverage.of_noise[j];
    }
    apply(s, own);
    std::vector<double> bounds;
    for (std::size_t i = offsets_[s]; i < shape_.rows(); ++i) {
      bounds.push_back(core::up<2>(std::sqrt(budget_ * shape_[i][i])));
    }
    return core::is_finite(sdp::sum_of_magnitudes(bounds)) ? bounds : std::vector<double>();
  }

 private:
  /// A neuron u, and its room.
  struct Member {
    std::size_t neuron;
    double room;
  };

  /// [N S[u, :]] with `scale` times the room, or N alone. The second part begins on a whole vector.
  [[nodiscard]] Matrix system(std::span<const Member> members, std::size_t offset, double scale,
                              bool is_alone) const {
    const std::size_t split = Matrix::padded(members.size());
    Matrix both(members.size(), is_alone ? members.size() : split + shape_.columns());
    for (std::size_t i = 0; i < members.size(); ++i) {
      const std::span<const double> row = shape_[offset + members[i].neuron];
      for (std::size_t j = i; j < members.size(); ++j) {
        both[i][j] = -row[offset + members[j].neuron];
      }
      both[i][i] += scale * members[i].room;
      if (!is_alone) {
        std::ranges::copy(row, &both[i][split]);
      }
    }
    return both;
  }

  /// Widens the shape, and adds the remainders' entries to `own`.
  bool make_room(const Stage& stage, const Leverage& leverage, std::span<double> own) {
    // N^-1 is large where the room is only just enough.
    constexpr double kStride = 1.125;
    constexpr int kMostTries = 40;
    std::vector<Member> members;
    for (std::size_t j = 0; j < own.size(); ++j) {
      if (const std::size_t g = j / stage.width; stage.doubt[g] > 0) {
        members.push_back(
            {j, leverage.source_length[g] / (stage.doubt[g] * leverage.of_remainder[g])});
      }
    }
    double scale = 1;
    for (int tries = 0;; ++tries, scale *= tries < 8 ? kStride : 2) {
      Matrix alone = system(members, offsets_[stage.source], scale / kStride, true);
      if (tries == kMostTries || algebra_.factor(alone)) {
        break;
      }
    }
    Matrix both = system(members, offsets_[stage.source], scale, false);
    if (!algebra_.factor(both)) {
      return false;
    }
    const auto solved = both.view().with_columns(Matrix::padded(members.size()), shape_.columns());
    algebra_.add_upper_product(solved.transposed(), solved, shape_.view());
    mirror_upper_triangle(shape_);
    for (std::size_t i = 0; i < shape_.rows(); ++i) {
      shape_[i][i] *= 1 + kSpare;
    }
    for (const Member& member : members) {
      const double doubt = stage.doubt[member.neuron / stage.width];
      own[member.neuron] += doubt * doubt * scale * member.room * (1 + kSpare);
    }
    return true;
  }

  /// Keeps the stages that are still to be read, and returns their neurons' old places.
  std::vector<std::size_t> keep_after(std::size_t s) {
    std::erase_if(live_, [&](std::size_t each) { return last_readers_[each] <= s; });
    std::vector<std::size_t> places;
    for (const std::size_t each : live_) {
      const std::size_t old = std::exchange(offsets_[each], places.size());
      for (std::size_t j = 0; j < stages_[each].rows.size(); ++j) {
        places.push_back(old + j);
      }
    }
    live_.push_back(s);
    offsets_[s] = places.size();
    return places;
  }

  /// M times the rows of `matrix`, which are in the places of the shape's.
  [[nodiscard]] Matrix times(const Stage& stage, const Matrix& matrix) const {
    Matrix product(stage.rows.size(), matrix.columns());
    for (std::size_t j = 0; j < stage.rows.size(); ++j) {
      for (const Stage::Term& term : stage.rows[j]) {
        sdp::add_scaled(product[j], matrix[offsets_[term.stage] + term.neuron], term.weight);
      }
    }
    return product;
  }

  void apply(std::size_t s, std::span<double> own) {
    const Stage& stage = stages_[s];
    const Matrix mixed = times(stage, shape_).transposed();
    const Matrix fresh = times(stage, mixed);
    for (std::size_t j = 0; j < own.size(); ++j) {
      double v = 0;
      for (const Stage::Term& term : stage.rows[j]) {
        const std::size_t i = offsets_[term.stage] + term.neuron;
        v += std::abs(term.weight) * std::sqrt(shape_[i][i]);
      }
      own[j] += kSpare * (v * v + own[j]);
    }
    const std::vector<std::size_t> kept = keep_after(s);
    Matrix next(kept.size() + own.size(), kept.size() + own.size());
    for (std::size_t i = 0; i < kept.size(); ++i) {
      for (std::size_t j = i; j < kept.size(); ++j) {
        next[i][j] = shape_[kept[i]][kept[j]];
      }
      next[i][i] *= 1 + kSpare;
      std::ranges::copy(mixed[kept[i]], &next[i][kept.size()]);
    }
    for (std::size_t j = 0; j < own.size(); ++j) {
      std::ranges::copy(fresh[j], &next[kept.size() + j][kept.size()]);
      next[kept.size() + j][kept.size() + j] += own[j];
    }
    mirror_upper_triangle(next);
    shape_ = std::move(next);
  }

  sdp::Algebra algebra_;
  std::span<const Stage> stages_;
  std::vector<std::size_t> last_readers_;
  /// The stages that the shape holds, and where each begins in it.
  std::vector<std::size_t> live_;
  std::vector<std::size_t> offsets_;
  Matrix shape_;
  double budget_ = 0;
};

}  // namespace

bool may_fit_an_ellipsoid(core::Plan plan) {
  double work = 0;
  for (std::uint32_t index = 0; index < plan.layer_count(); ++index) {
    const core::Layer& layer = plan.layer(index);
    const double size = layer.size;
    const double terms = layer.primitive == core::Primitive::Normalize
                             ? size * plan.parameters<core::NormalizeParameters>(layer).width
                             : proof::layer_work(plan, layer);
    const double live = size + (layer.input_count > 0 ? plan.input(layer).size : 0);
    work += live * terms;
    if (live > kMostLive || work > kMostWork) {
      return false;
    }
  }
  return true;
}

bool fits_an_ellipsoid(std::span<const Stage> stages) {
  const std::vector<std::size_t> last = last_readers(stages);
  std::vector<double> leaving(stages.size());
  double live = 0;
  double work = 0;
  for (std::size_t s = 0; s < stages.size(); ++s) {
    const auto size = static_cast<double>(stages[s].rows.size());
    live += size;
    leaving[last[s]] += size;
    for (const auto& row : stages[s].rows) {
      work += live * static_cast<double>(row.size());
    }
    work += live * live * (4 + (stages[s].doubt.empty() ? 0 : size / 8));
    if (live > kMostLive || work > kMostWork) {
      return false;
    }
    live -= leaving[s];
  }
  return true;
}

std::vector<std::vector<double>> bound_by_ellipsoid(const proof::Context& context,
                                                    std::span<const Stage> stages,
                                                    std::span<const Leverage> leverage) {
  Ellipsoid ellipsoid(context, stages);
  std::vector<std::vector<double>> bounds;
  for (std::size_t s = 0; s < stages.size() && !context.must_stop(); ++s) {
    std::vector<double> found = ellipsoid.add(s, leverage[s]);
    if (found.empty()) {
      break;
    }
    bounds.push_back(std::move(found));
  }
  return bounds;
}

}  // namespace onnxverify::analysis
