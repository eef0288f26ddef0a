// All that a device is told of a region: everything but its centre, which comes at run time.
#pragma once

#include <vector>

#include "device/image.h"
#include "graph/graph.h"
#include "spec/claims.h"

namespace onnxverify::exporter {

struct Brief {
  /// One for each input.
  std::vector<device::Reach> reaches;
  /// The region's own centre, for examples.
  std::vector<float> sample;
  /// One case, whose clauses are the claims that do not depend on the centre.
  spec::Query query;
  /// The `stable` claims.
  std::vector<spec::Contest> contests;
};

/// Throws Error for what a device cannot check: several boxes, or `stable` under `or` or `not`.
Brief brief_of(const graph::Graph& graph, const spec::Region& region, const spec::Claims& claims);

/// For a property whose box is fixed, as in VNN-LIB. Errors name `source`.
Brief brief_of(spec::Query query, const spec::Source& source);

/// No claims and no radius: what a model needs by itself.
Brief empty_brief(const graph::Graph& graph);

}  // namespace onnxverify::exporter
