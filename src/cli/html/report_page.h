// --report FILE.html
#pragma once

#include <string>

#include "cli/run.h"

namespace onnxverify::cli {

/// Throws Error for a name that a report should not have, before any time goes into the search.
void check_report_path(const std::string& path);

/// Runs the further analyses that the page shows, which together get the job's timeout again.
void write_report(const std::string& path, const Job& job, const Run& run);

}  // namespace onnxverify::cli
