#include "proof/clipping.h"

#include <algorithm>
#include <cmath>

namespace onnxverify::proof {
namespace {

/// A lower bound of the plane over the box.
double least_of(const Plane& plane, const Box& box) {
  double sum = plane.constant;
  double mass = std::abs(sum);
  for (std::size_t i = 0; i < box.size(); ++i) {
    const double term = plane.slopes[i] * (plane.slopes[i] > 0 ? box[i].lower : box[i].upper);
    sum += term;
    mass += std::abs(term);
  }
  const double least =
      core::down(sum - core::growth<double>(static_cast<std::uint32_t>(box.size()) + 3) * 2 * mass);
  return std::isfinite(least) ? least : -INFINITY;
}

/// From the corner where the plane is `least`, an input can move only so far before it passes
/// `level`.
void cut(const Plane& plane, double least, double level, Box& box) {
  for (std::size_t i = 0; i < box.size(); ++i) {
    const double room = core::up<2>((level - least) / std::abs(plane.slopes[i]));
    if (plane.slopes[i] > 0) {
      box[i].upper = core::min(core::up(box[i].lower + room), box[i].upper);
    } else if (plane.slopes[i] < 0) {
      box[i].lower = core::max(core::down(box[i].upper - room), box[i].lower);
    }
  }
}

/// A convex combination of planes, which is nowhere above the greatest of them.
class Blend {
 public:
  explicit Blend(const Plane& first)
      : slopes_(first.slopes.begin(), first.slopes.end()), constant_(first.constant) {}

  [[nodiscard]] Plane plane() const { return {slopes_, constant_}; }

  /// Mixes in the plane that is highest at its own least corner, by the share that lifts it most.
  bool improve(std::span<const Plane> planes, const Box& box) {
    const auto at_corner = [&](const Plane& plane) {
      double value = plane.constant;
      for (std::size_t i = 0; i < box.size(); ++i) {
        value += plane.slopes[i] * (slopes_[i] > 0 ? box[i].lower : box[i].upper);
      }
      return value;
    };
    const Plane& other = *std::ranges::max_element(planes, {}, at_corner);
    // The least value is concave in the share, and bends where a slope changes sign.
    double rise = at_corner(other) - at_corner(plane());
    bends_.clear();
    for (std::size_t i = 0; i < box.size(); ++i) {
      if ((slopes_[i] > 0) != (other.slopes[i] > 0)) {
        const double change = slopes_[i] - other.slopes[i];
        bends_.emplace_back(slopes_[i] / change, std::abs(change) * (box[i].upper - box[i].lower));
      }
    }
    if (!(rise > 0)) {
      return false;
    }
    std::ranges::sort(bends_);
    const auto top =
        std::ranges::find_if(bends_, [&](const auto& bend) { return (rise -= bend.second) <= 0; });
    // A little past the bend, so that the next corner is another one.
    mix(other, top == bends_.end() ? 1 : std::clamp(top->first + 1e-3, 0.0, 1.0), box);
    return true;
  }

 private:
  void mix(const Plane& other, double share, const Box& box) {
    double mass = std::abs(constant_) + std::abs(other.constant);
    for (std::size_t i = 0; i < box.size(); ++i) {
      mass += (std::abs(slopes_[i]) + std::abs(other.slopes[i])) * box[i].magnitude();
      slopes_[i] += share * (other.slopes[i] - slopes_[i]);
    }
    constant_ = core::down(constant_ + share * (other.constant - constant_) -
                           8 * core::kUnit<double> * mass);
  }

  std::vector<double> slopes_;
  double constant_;
  std::vector<std::pair<double, double>> bends_;
};

}  // namespace

double clip(std::span<const Plane> planes, Box& box) {
  constexpr int kMostBlends = 6;
  const int blends = planes.size() > 1 ? kMostBlends : 0;
  double margin = -INFINITY;
  const Plane* best = nullptr;
  for (const Plane& plane : planes) {
    if (const double least = least_of(plane, box); least > margin) {
      margin = least;
      best = &plane;
    }
  }
  if (best == nullptr || margin > 0) {
    return margin;
  }
  if (blends > 0 && std::ranges::all_of(
                        planes, [](const Plane& plane) { return std::isfinite(plane.constant); })) {
    Blend blend(*best);
    for (int round = 0; round < blends && margin <= 0 && blend.improve(planes, box); ++round) {
      margin = std::max(margin, least_of(blend.plane(), box));
    }
    if (const double least = least_of(blend.plane(), box); margin <= 0) {
      cut(blend.plane(), least, cut_level(margin), box);
    }
  }
  for (std::size_t turn = 0; margin <= 0 && turn < 2 * planes.size() - 1; ++turn) {
    const Plane& plane = planes[turn % planes.size()];
    const double least = least_of(plane, box);
    if (least > 0) {
      return std::min(least, cut_level(margin));
    }
    cut(plane, least, cut_level(margin), box);
  }
  return margin;
}

}  // namespace onnxverify::proof
