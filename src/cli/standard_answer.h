// Answers in the formats of VNN-LIB 2.0 and of VNN-COMP.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "cli/run.h"

namespace onnxverify::cli {

/// Decides whether a VNN-LIB query is satisfiable, even one that says nothing of outputs.
Outcome decide_query(const Verifier& verifier, const Options& options);

/// "unsat", "unknown", `timeout_word`, or "sat" and an assignment in the format of the query's
/// version. Each line ends in a newline.
std::string standard_answer(const Run& run, std::string_view timeout_word);

/// Makes the folder. Throws Error if `write_assignment` could not serve this query.
void prepare_assignment_folder(const std::filesystem::path& folder, const Verifier& verifier);
/// Writes NAME.pb, a TensorProto, for each declared tensor.
void write_assignment(const std::filesystem::path& folder, const Verifier& verifier,
                      const Counterexample& found);

}  // namespace onnxverify::cli
