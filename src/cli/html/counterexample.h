#pragma once

#include "cli/html/markup.h"
#include "onnxverify/onnxverify.h"

namespace onnxverify::cli {

/// Each input of the counterexample beside the region's centre: as a picture, a signal or a table,
/// whichever its shape suggests.
Html counterexample_section(const Verifier& verifier, const Counterexample& found,
                            Arithmetic arithmetic);

}  // namespace onnxverify::cli
