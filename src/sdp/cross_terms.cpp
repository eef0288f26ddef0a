#include "sdp/cross_terms.h"

namespace onnxverify::sdp {

CrossTerms::CrossTerms(const Algebra& algebra, const Symbols& symbols, const Forms& forms)
    : excess_(forms.size()) {
  for (const Normalization& layer : symbols.normalizations) {
    if (layer.first_product >= forms.bilinear.columns()) {
      break;
    }
    for (std::size_t group = 0; group < layer.groups.size(); ++group) {
      const std::size_t first = group * layer.width;
      bool is_used = false;
      for (std::size_t i = 0; i < forms.size(); ++i) {
        const auto weights = forms.bilinear[i].subspan(layer.first_product + first, layer.width);
        for (std::size_t k = 0; k < weights.size(); ++k) {
          excess_[i] += std::abs(weights[k]) * layer.excess[first + k];
          is_used = is_used || weights[k] != 0;
        }
      }
      if (is_used) {
        groups_.push_back({layer.gains[group], Matrix(forms.size(), layer.across.columns())});
        algebra.add_product(
            forms.bilinear.view().with_columns(layer.first_product + first, layer.width),
            layer.across.view().with_rows(first, layer.width), groups_.back().weighted.view());
      }
    }
  }
  for (double& each : excess_) {
    each *= 1 + kSlop;
  }
}

void CrossTerms::write(std::size_t i, double sign, Matrix& squares, std::size_t first) const {
  for (const Group& group : groups_) {
    const std::span<double> square = squares[first++];
    const double g = sum_of_magnitudes(group.gain);
    const double t = sum_of_magnitudes(group.weighted[i]);
    // This a gives the two halves one size, so rounding them costs a few roundings of g t.
    if (g != 0 && t != 0) {
      const double a = std::sqrt(t) / std::sqrt(g);
      add_scaled(square, group.gain, 0.5 * a);
      add_scaled(square, group.weighted[i], 0.5 * sign / a);
    }
  }
}

}  // namespace onnxverify::sdp
