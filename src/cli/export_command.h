// What `onnxverify export` does, for the Python package too.
#pragma once

#include <filesystem>
#include <string>

#include "api/problem.h"
#include "export/compiled_image.h"

namespace onnxverify::cli {

struct ExportSummary {
  std::string json;
  std::string text;
};

ExportSummary export_problem(const api::Problem& problem, const std::filesystem::path& folder,
                             const exporter::Settings& settings, bool all_primitives);

/// `method` is the name of a rung, or else stands for the last one.
onnxverify_rung rung_named(std::string_view method);

}  // namespace onnxverify::cli
