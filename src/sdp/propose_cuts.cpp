// Gradient ascent on the semidefinite relaxation, whose multipliers are the cuts.
//
// Each symbol is a unit vector: a mean, and a fluctuation that may be correlated with any other. A
// ReLU whose input has the mean m and a fluctuation of length f has a mean between relu(m) and
// (m + sqrt(m^2 + f^2)) / 2, and under its chord. The gradient of the last is a parabola. Kinks are
// smoothed, and the later steps' cuts are averaged.
#include <algorithm>

#include "sdp/cuts.h"

namespace onnxverify::sdp {
namespace {

/// Keeps a mean off the ends of its range, where gradients have no limit.
constexpr double kInside = 0.97;
constexpr double kTiny = 0x1p-300;

/// Sets the length of a vector.
void rescale(std::span<double> x, double to) {
  assign_scaled(x, x, to / (length(x) + kTiny));
}

/// One ReLU at the current point.
struct Moments {
  /// From 0 to 1: how far the row wants the output high.
  double raised = 0;
  double lower_slope = 0.5;
  /// From the parabola at 0 to the chord at 1.
  double on_chord = 0.5;
  double upper_slope = 0;
  double curvature = 0;
  /// Of its symbol.
  double mean = 0;
  double spread = 1;

  /// `input` is the vector of the linear part. `keep` is the share that the kinks' blends retain.
  void update(const Hinge& hinge, double center, std::span<const double> input, double keep) {
    const auto blend = [keep](double& held, double side) {
      held = keep * held + (1 - keep) * std::clamp(0.5 + side, 0.0, 1.0);
    };
    const Interval range = hinge.range;
    const double m = std::clamp(center + input[0], kInside * range.lower, kInside * range.upper);
    const double own = length(input.subspan(1)) + hinge.radius / 1024;
    const double f = own + hinge.bend;
    const double root = std::sqrt(m * m + f * f);
    const double parabola = (m + root) / 2;
    const double chord = hinge.slope * m + hinge.middle + hinge.radius;
    blend(on_chord, (parabola - chord) / (0.6 * hinge.radius));
    blend(lower_slope, (center + input[0]) / (0.1 * (range.upper - range.lower)));
    upper_slope = std::lerp(parabola / root, hinge.slope, on_chord);
    curvature = (1 - on_chord) * f / (4 * root * own);
    const double output = std::lerp(std::max(m, 0.0), std::min(parabola, chord), raised);
    mean = std::clamp((output - hinge.slope * m - hinge.middle) / hinge.radius, -kInside, kInside);
    spread = std::sqrt(1 - mean * mean);
  }
};

/// A Cut in the coordinates in which cuts add up.
struct Multipliers {
  double weight = 0;
  double on_input = 0;
  double curvature = 0;
  double moment = 0;

  void move_toward(const Multipliers& news, double share) {
    weight += share * (news.weight - weight);
    on_input += share * (news.on_input - on_input);
    curvature += share * (news.curvature - curvature);
    moment += share * (news.moment - moment);
  }
};

class Ascent {
 public:
  Ascent(const Algebra& algebra, const Symbols& symbols, std::span<const double> linear,
         const Matrix& squares)
      : algebra_(algebra),
        linear_(linear),
        squares_(squares),
        x_(scattered_directions(linear.size())),
        gradient_(linear.size(), kRank) {
    for (std::size_t j = 0; j < linear.size(); ++j) {
      x_[j][0] = linear[j] > 0 ? 0.75 : linear[j] < 0 ? -0.75 : 0;
      rescale(x_[j], 1);
    }
    for (const Hinges& hinges : symbols.hinges) {
      const std::size_t count = hinges.each.size();
      if (hinges.first_symbol < linear.size()) {
        layers_.push_back({&hinges, Matrix(count, kRank), std::vector<Moments>(count),
                           std::vector<Multipliers>(count)});
        for (std::size_t i = 0; i < count; ++i) {
          layers_.back().moments[i].raised = linear[hinges.first_symbol + i] > 0 ? 1 : 0;
        }
      }
    }
  }

  std::vector<Cut> run() {
    constexpr int kSteps = 12;
    double rate = 2;
    for (int step = 0; step < kSteps && !layers_.empty(); ++step, rate *= 0.9) {
      for (Layer& layer : layers_) {
        go_forwards(layer, step == 0 ? 0 : 0.5);
      }
      differentiate_objective();
      for (std::size_t place = layers_.size(); place-- > 0;) {
        go_backwards(layers_[place], 1.0 / std::max(step - kSteps / 2 + 1, 1));
      }
      for (std::size_t j = 0; j < linear_.size(); ++j) {
        add_scaled(x_[j], gradient_[j], rate / (length(gradient_[j]) + kTiny));
        rescale(x_[j], 1);
      }
    }
    return cuts();
  }

 private:
  struct Layer {
    const Hinges* hinges;
    /// The vectors of the inputs' linear parts, and then their gradients.
    Matrix inputs;
    std::vector<Moments> moments;
    std::vector<Multipliers> average;
  };

  void differentiate_objective() {
    Matrix values(squares_.rows(), kRank);
    algebra_.add_product(squares_.view(), x_.view(), values.view(), 2);
    gradient_.clear();
    algebra_.add_product(squares_.view().transposed(), values.view(), gradient_.view());
    for (std::size_t j = 0; j < linear_.size(); ++j) {
      gradient_[j][0] += linear_[j];
    }
  }

  void go_forwards(Layer& layer, double keep) {
    const Hinges& hinges = *layer.hinges;
    layer.inputs.clear();
    algebra_.add_product(hinges.inputs.linear.view(), x_.view(), layer.inputs.view());
    for (std::size_t i = 0; i < hinges.each.size(); ++i) {
      Moments& now = layer.moments[i];
      now.update(hinges.each[i], hinges.inputs.center[i], layer.inputs[i], keep);
      const std::span<double> symbol = x_[hinges.first_symbol + i];
      symbol[0] = now.mean;
      rescale(symbol.subspan(1), now.spread);
    }
  }

  void go_backwards(Layer& layer, double share) {
    const Hinges& hinges = *layer.hinges;
    for (std::size_t i = 0; i < hinges.each.size(); ++i) {
      Moments& now = layer.moments[i];
      const std::span<double> gradient = gradient_[hinges.first_symbol + i];
      // A mean farther from 0 leaves less room for the fluctuation.
      const double weight = (gradient[0] - length(gradient.subspan(1)) * now.mean / now.spread) /
                            hinges.each[i].radius;
      now.raised += 0.4 * ((weight > 0 ? 1 : 0) - now.raised);
      const double slope = weight > 0 ? now.upper_slope : now.lower_slope;
      const double on_input = weight * (slope - hinges.each[i].slope);
      const double curvature = std::max(weight, 0.0) * now.curvature;
      const std::span<double> input = layer.inputs[i];
      layer.average[i].move_toward({weight, on_input, curvature, curvature * input[0]}, share);
      assign_scaled(input, input, 2 * curvature);
      input[0] = on_input;
      // Only its fluctuation is free to move.
      gradient[0] = x_[hinges.first_symbol + i][0] = 0;
      rescale(x_[hinges.first_symbol + i], 1);
    }
    algebra_.add_product(hinges.inputs.linear.view().transposed(), layer.inputs.view(),
                         gradient_.view());
  }

  [[nodiscard]] std::vector<Cut> cuts() const {
    std::vector<Cut> all;
    for (const Layer& layer : layers_) {
      for (const Multipliers& each : layer.average) {
        all.push_back({each.weight, each.on_input, std::sqrt(each.curvature),
                       each.moment / (each.curvature + kTiny)});
      }
    }
    return all;
  }

  const Algebra& algebra_;
  std::span<const double> linear_;
  const Matrix& squares_;
  Matrix x_;
  Matrix gradient_;
  std::vector<Layer> layers_;
};

}  // namespace

std::vector<Cut> propose_cuts(const Algebra& algebra, const Symbols& symbols,
                              std::span<const double> linear, const Matrix& squares) {
  return Ascent(algebra, symbols, linear, squares).run();
}

}  // namespace onnxverify::sdp
