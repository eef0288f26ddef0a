#include "analysis/stages.h"

#include <algorithm>

#include "analysis/difference_pass.h"
#include "analysis/linearize.h"
#include "sdp/symbols.h"

namespace onnxverify::analysis {
namespace {

using core::Layer;

/// A linear map for one group of a normalization, and how far its Jacobians can be from that.
struct Middle {
  double across;
  double along;
  double doubt;
};

/// On deviations, the Jacobian is the gain g across the output and, but for epsilon, 0 along it. In
/// the plane of the axis and the output, at an angle with sine s and cosine c, it differs from the
/// middle by [[g s^2 - along, g s c], [g s c, g c^2 - across]]. That has a fixed trace, and a
/// determinant that falls with the angle. So its norm is greatest at the widest angle, and at an
/// end of the gain. At the angle 0 it covers the other directions too.
Middle middle_of(const sdp::Cone& cone, double epsilon) {
  const double c2 = 1 / (1 + cone.tangent * cone.tangent);
  const double s2 = cone.tangent * cone.tangent * c2;
  const double most = cone.gain.upper;
  Middle middle = {(cone.gain.lower * c2 + most) / 2, most * s2 / 2, 0};
  for (const double g : {cone.gain.lower, most}) {
    const double a = g * s2 - middle.along;
    const double d = g * c2 - middle.across;
    const double norm = std::abs(a + d) / 2 + std::sqrt((a - d) * (a - d) / 4 + g * g * s2 * c2);
    middle.doubt = std::max(middle.doubt, norm);
  }
  // Along the output the Jacobian is g^3 epsilon. The rest is for rounding, here and in the axis.
  middle.doubt += most * (most * most * epsilon * (1 + sdp::kSlop) + 0x1p-24);
  return middle;
}

class StageMaker {
 public:
  StageMaker(DifferencePass& boxes, const sdp::Symbols& symbols)
      : boxes_(boxes), symbols_(symbols), plan_(boxes.model()) {}

  std::vector<Stage> run() && {
    for (std::uint32_t index = 0; index < plan_.layer_count(); ++index) {
      const auto known =
          std::ranges::find(symbols_.normalizations, index, &sdp::Normalization::layer);
      if (known != symbols_.normalizations.end()) {
        add_normalization(*known);
      } else {
        add_layer(index);
      }
      stage_of_.push_back(static_cast<std::uint32_t>(stages_.size() - 1));
    }
    return std::move(stages_);
  }

 private:
  Stage& append(std::uint32_t index) {
    Stage& stage = stages_.emplace_back();
    stage.layer = index;
    stage.rows.resize(plan_.layer(index).size);
    return stage;
  }

  /// With the boxes' own noise, but for an activation's slopes that are both uncertain and finite.
  void add_layer(std::uint32_t index) {
    Stage& stage = append(index);
    stage.noise = boxes_.linear_part(
        index, [&](std::uint32_t j, std::uint32_t input, std::uint32_t neuron, double weight) {
          stage.rows[j].push_back({stage_of_[input], neuron, weight});
        });
    const Linearized& made = boxes_.linearized(index);
    for (std::size_t j = 0; j < made.rounding.size(); ++j) {
      const double doubt = made.slope_radius.empty() ? 0 : made.slope_radius[j];
      const bool is_tied = doubt > 0x1p-16 && core::is_finite(doubt + made.rounding[j]);
      if (is_tied) {
        stage.doubt.resize(stage.rows.size());
        stage.doubt[j] = doubt;
        stage.source = stage_of_[plan_.input_index(plan_.layer(index))];
      }
      stage.noise[j] =
          core::up(stage.noise[j] + (is_tied ? made.rounding[j] : boxes_.noise(index)[j]));
    }
  }

  /// Rows of across * (1 - a a' / n) + along * a a' / n. The noise is for their rounding.
  void add_projection(Stage& stage, std::uint32_t source, std::uint32_t first,
                      std::span<const double> axis, const Middle& middle) {
    const auto n = static_cast<std::uint32_t>(axis.size());
    const std::uint32_t input = plan_.input_index(plan_.layer(stage.layer));
    // That of the input bounds the length of its deviations too.
    const double length = sdp::length(boxes_.sizes_of(input).subspan(first, n));
    for (std::uint32_t j = 0; j < n; ++j) {
      for (std::uint32_t k = 0; k < n; ++k) {
        const double weight = (middle.along - middle.across) * axis[j] * axis[k] / n;
        stage.rows[first + j].push_back(
            {source, first + k, j == k ? weight + middle.across : weight});
      }
      stage.noise.push_back(core::up(sdp::kSlop * middle.across * length));
    }
  }

  /// A stage for the deviations, and one for the output. The cones hold on the segment from the
  /// real input to the executed one, so the mean value theorem applies.
  void add_normalization(const sdp::Normalization& known) {
    const Layer& layer = plan_.layer(known.layer);
    const auto& parameters = plan_.parameters<core::NormalizeParameters>(layer);
    std::uint32_t source = stage_of_[plan_.input_index(layer)];
    if (parameters.centers != 0) {
      Stage& deviations = append(known.layer);
      for (std::uint32_t first = 0; first < layer.size; first += known.width) {
        add_projection(deviations, source, first, std::vector(known.width, 1.0), {1, 0, 0});
      }
      source = static_cast<std::uint32_t>(stages_.size() - 1);
    }
    Stage& stage = append(known.layer);
    stage.width = known.width;
    stage.source = source;
    for (std::uint32_t first = 0; first < layer.size; first += known.width) {
      const Middle middle = middle_of(known.groups[first / known.width].cone, parameters.epsilon);
      add_projection(stage, source, first, std::span(known.axis).subspan(first, known.width),
                     middle);
      stage.doubt.push_back(middle.doubt);
    }
    for (std::uint32_t j = 0; j < layer.size; ++j) {
      stage.noise[j] = core::up(stage.noise[j] + boxes_.linearized(known.layer).rounding[j]);
    }
  }

  DifferencePass& boxes_;
  const sdp::Symbols& symbols_;
  core::Plan plan_;
  std::vector<Stage> stages_;
  /// The last of each layer.
  std::vector<std::uint32_t> stage_of_;
};

}  // namespace

std::vector<Stage> make_stages(DifferencePass& boxes, const sdp::Symbols& symbols) {
  return StageMaker(boxes, symbols).run();
}

}  // namespace onnxverify::analysis
