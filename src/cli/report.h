// An outcome as JSON and as text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"
#include "cli/json.h"
#include "cli/run.h"
#include "onnxverify/onnxverify.h"

namespace onnxverify::cli {

/// "verified", "violated", "unknown" or "none".
std::string_view name_of(Verdict verdict);
Exit exit_status(Verdict verdict);
/// Whether an unknown outcome is so for lack of time.
bool timed_out(const Outcome& outcome);

Json error_json(std::string_view reason);
Json counterexample_json(const Counterexample& found);
Json run_json(const Run& run);
/// The verdict as a line.
std::string headline(const Outcome& outcome);
std::string run_text(const Run& run);

/// What a result under these semantics is true of, in words.
std::string_view coverage_text(Semantics semantics);
/// "y[3]" for an element of the joined `tensors`.
std::string element_label(const std::vector<Tensor>& tensors, std::size_t element);
/// Lines that start with two spaces, with each column as wide as its widest cell.
std::string table_text(const std::vector<std::vector<std::string>>& rows);

}  // namespace onnxverify::cli
