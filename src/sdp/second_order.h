// CROWN, with its bounds tightened by a semidefinite relaxation as it goes.
//
// CROWN charges every relaxation its own worst case. Behind a few normalizations that compounds
// until a variance loses its floor. Here each error is a quadratic function of the same symbols,
// and all are bounded together. Each bound costs about the cube of the number of unstable neurons,
// so it is for small networks.
#pragma once

#include "proof/crown.h"
#include "sdp/activations.h"
#include "sdp/expansion.h"
#include "sdp/normalization.h"

namespace onnxverify::sdp {

/// Whether CROWN's last pass met a normalization that lost its floor, or whose gain it knows no
/// better than to this factor.
template <class T>
bool lost_track_of_a_gain(const proof::Crown<T>& crown, double factor);

/// Whether the network, with the box that `crown` has, is within the limits of size.
bool is_small_enough(const proof::Crown<double>& crown);

class SecondOrder {
 public:
  /// `crown` has its box, and must outlive this.
  explicit SecondOrder(proof::Crown<double>& crown);

  /// Once: as Crown::propagate. Returns false, too, unless `is_small_enough`. A Softmax keeps the
  /// bounds of its interval step, as a budget needs.
  bool propagate();

  // After that has succeeded.

  void refine_outputs();
  /// A lower bound of each row.
  std::vector<double> bound_rows(std::span<const Row> rows);
  [[nodiscard]] const Symbols& symbols() const { return symbols_; }

 private:
  [[nodiscard]] const core::Layer& layer(std::uint32_t index) const {
    return crown_.forward().plan().layer(index);
  }
  [[nodiscard]] bool affords(double work, std::size_t symbols = 0);
  Forms expand(std::uint32_t index, std::span<const std::uint32_t> neurons);
  void adopt_up_to(std::uint32_t index);
  void add_activations(std::uint32_t index);
  void add_hinges(std::uint32_t index, std::span<const DescribedNeuron> neurons);
  void add_normalization(std::uint32_t index);
  void describe(std::uint32_t normalize);
  void refine(std::uint32_t index);
  void refine_ends(std::uint32_t index, const Forms& forms, std::span<const std::uint32_t> neurons,
                   const std::function<bool(std::uint32_t)>& is_wanted);

  proof::Crown<double>& crown_;
  Symbols symbols_;
  FormBounds bounds_;
  std::optional<Expansion> expansion_;
  /// Of the Normalize layer that is stepped next, or has just been.
  std::optional<DescribedNormalization> described_;
  std::uint32_t adopted_ = 0;
  double work_ = 0;
};

}  // namespace onnxverify::sdp
