// How far a region can grow before its property fails.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "onnxverify/onnxverify.h"

namespace onnxverify {

/// What is known around one centre, in multiples of the region's radius.
struct Radius {
  /// The largest multiple at which the property is proved.
  std::optional<double> proved;
  /// The smallest multiple at which it is refuted, by `counterexample`.
  std::optional<double> refuted;
  std::optional<Counterexample> counterexample;
  /// Why the two are not within 1% of each other.
  std::string reason;
  /// With labels: whether the centre itself gets its label.
  std::optional<bool> correct;

  /// At the region's own radius.
  [[nodiscard]] Verdict verdict() const {
    if (proved.value_or(0) >= 1) {
      return Verdict::Verified;
    }
    return refuted.value_or(2) <= 1 ? Verdict::Violated : Verdict::Unknown;
  }
};

/// One Radius for the region's centre or, if `center` names a file without `row N`, for each row.
/// The timeout is for all of them together.
///
/// `labels` is empty, or has a class for each centre. It then takes the place of the centre's own
/// class in the region's one `stable` claim.
std::vector<Radius> radius(const Model& model, const Region& region,
                           std::span<const std::uint32_t> labels = {}, const Options& options = {});

}  // namespace onnxverify
