// The soundness tests' networks, as the analyses take them.
#pragma once

#include "soundness/networks.h"
#include "spec/query.h"

namespace onnxverify::analysis {

inline spec::Query box_of(const soundness::Network& network) {
  spec::Case box{{}, {}, {spec::Clause()}};
  for (std::size_t i = 0; i < network.lower.size(); ++i) {
    box.lower.push_back({network.lower[i], network.lower[i]});
    box.upper.push_back({network.upper[i], network.upper[i]});
  }
  return {{}, {box}, false};
}

}  // namespace onnxverify::analysis
