// alpha-CROWN for the neurons between the layers: each end of each unstable neuron gets slopes of
// its own, optimised for that end alone, one layer after another.
#pragma once

#include <memory>
#include <vector>

#include "search/ascent.h"
#include "search/names.h"

namespace onnxverify::search {

/// A Crown with the slots of its bounds, and an optimiser for each of its threads.
class Tuner {
 public:
  explicit Tuner(Crown<float>& crown, CaseRecorder* recorder = nullptr);

  [[nodiscard]] Crown<float>& crown() const { return crown_; }
  [[nodiscard]] const Slots<float>& slots() const { return slots_; }
  [[nodiscard]] CaseRecorder* recorder() const { return recorder_; }
  Ascent& ascent(unsigned worker);

  /// Takes the slots of the bounds that the Crown has now.
  void adopt_bounds();
  /// Bounds every layer, with `steps` steps for each end. With `keeps_bounds` the Crown already has
  /// bounds over this same box, and the new ones are no looser. `further` then has its turn on each
  /// layer.
  bool tighten(int steps, bool keeps_bounds, const Crown<float>::Tightener& further = nullptr);
  /// About how many rows through the whole network take the work of one row for each end that
  /// `tighten` would tune, as the bounds are now.
  [[nodiscard]] double rows_to_tighten();
  /// The same for both ends of every output. A certificate hears of it only if a proof may rest on
  /// those bounds.
  void tighten_outputs(int steps, bool serves_proof);

 private:
  void tighten_layer(std::uint32_t index, int steps);
  void tighten_ends(std::uint32_t index, int steps, CaseRecorder* recorder);
  void tighten_tile(Ascent& with, std::uint32_t index, std::span<const core::End> ends, int steps,
                    CaseRecorder* recorder);

  Crown<float>& crown_;
  CaseRecorder* recorder_;
  Slots<float> slots_;
  std::vector<std::unique_ptr<Ascent>> ascents_;
  std::vector<core::End> ends_;
};

}  // namespace onnxverify::search
