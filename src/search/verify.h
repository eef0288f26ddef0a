// Decides a query: bounds first, then whatever search the method allows.
#pragma once

#include <span>
#include <vector>

#include "onnxverify/options.h"
#include "onnxverify/outcome.h"
#include "plan/planner.h"
#include "spec/query.h"

namespace onnxverify::certificate {
class Recorder;
}

namespace onnxverify::search {

/// `plan` has the Host layout. The timeout counts from this call. Safe to call from many threads.
Outcome verify(const plan::CompiledPlan& plan, const spec::Query& query, const Options& options,
               certificate::Recorder* recorder = nullptr);

/// The evaluator's float32 outputs for one input.
std::vector<float> evaluate(const plan::CompiledPlan& plan, std::span<const float> input,
                            Arithmetic arithmetic);

/// CROWN's width after each layer over the query's first box, beside what samples reach.
std::vector<LayerWidth> layer_widths(const plan::CompiledPlan& plan, const spec::Query& query,
                                     const Options& options);

}  // namespace onnxverify::search
