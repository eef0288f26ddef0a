// The `prove` lines of a region file, and the Query that they make with its box.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "spec/expression.h"
#include "spec/formula.h"
#include "spec/query.h"
#include "spec/region.h"

namespace onnxverify::spec {

/// They depend on none of the region's values, so one Claims serves every centre and radius.
struct Claims {
  /// Extends Region::formula, so that the rows of its constraints keep their places.
  Formula formula;
  /// Where some claim fails.
  Formula::Id unsafe = 0;
  std::vector<StableClaim> stable;
  /// Each distinct `argmax` or `argmin`, in the order of first mention.
  std::vector<Contest> contests = {};
};

Claims read_claims(const Region& region, Ports outputs);

/// The first of the greatest, or of the least, among a contest's scores in the joined `outputs`.
std::uint32_t winner_of(const Contest& contest, std::span<const float> outputs);

/// `cases` come from `region`, and `winners` has the class for each of Claims::stable.
Query make_query(const Region& region, std::vector<Case> cases, const Claims& claims,
                 std::span<const std::uint32_t> winners);

}  // namespace onnxverify::spec
