#include <doctest/doctest.h>

#include "soundness/audit.h"

namespace onnxverify::soundness {
namespace {

Coverage audit_random_networks(const Recipe& recipe, std::uint64_t count) {
  Coverage coverage{};
  for (std::uint64_t seed = 0; seed < seeds(count); ++seed) {
    Random random(seed);
    const std::string failure = audit(random_network(recipe, random), random, 9, 6, coverage);
    CHECK_MESSAGE(failure.empty(), "seed ", seed, ": ", failure);
  }
  return coverage;
}

void require_every_primitive(const Coverage& coverage) {
  for (std::size_t primitive = 0; primitive < coverage.size(); ++primitive) {
    CHECK_MESSAGE(coverage[primitive] > 0, "primitive ", primitive, " was never bounded");
  }
}

TEST_CASE("random networks stay inside their bounds") {
  require_every_primitive(audit_random_networks({Magnitudes::Ordinary, 10}, 1000));
}

TEST_CASE("random networks stay inside their bounds where terms are absorbed and cancel") {
  require_every_primitive(audit_random_networks({Magnitudes::Uneven, 6}, 1500));
}

TEST_CASE("random networks stay inside their bounds or fault, from underflow to overflow") {
  require_every_primitive(audit_random_networks({Magnitudes::Extreme, 5}, 2500));
}

TEST_CASE("affine chains stay inside their bounds however they are folded") {
  audit_random_networks({Magnitudes::Uneven, 5, true}, 1000);
  audit_random_networks({Magnitudes::Extreme, 5, true}, 1000);
}

}  // namespace
}  // namespace onnxverify::soundness
