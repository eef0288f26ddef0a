// Answers in the formats of VNN-LIB 2.0 and of VNN-COMP.
#pragma once

#include <string>
#include <string_view>

#include "cli/run.h"

namespace onnxverify::cli {

/// Decides whether a VNN-LIB query is satisfiable, even one that says nothing of outputs.
Outcome decide_query(const Verifier& verifier, const Options& options);

/// "unsat", "unknown", `timeout_word`, or "sat" and an assignment in the format of the query's
/// version. Each line ends in a newline.
std::string standard_answer(const Run& run, std::string_view timeout_word);

}  // namespace onnxverify::cli
