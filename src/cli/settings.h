// The options that commands share, and the Options that they stand for.
#pragma once

#include <string_view>
#include <vector>

#include "cli/command.h"
#include "onnxverify/onnxverify.h"

namespace onnxverify::cli {

Parameter model_parameter();
Parameter region_parameter();
Parameter json_parameter();
Parameter arithmetic_parameter();
/// `own`, and then --method, --semantics, --arithmetic, --timeout and --threads.
std::vector<Parameter> with_search_parameters(std::vector<Parameter> own);

/// What the shared options ask for, with Ctrl-C and the progress line connected.
Options read_options(const Arguments& arguments);
Arithmetic read_arithmetic(const Arguments& arguments);
/// Without --semantics, a VNN-LIB 2.0 query's element types choose.
Semantics read_semantics(const Arguments& arguments, const Region& region);

/// As the command line spells them.
std::string_view name_of(Semantics semantics);
std::string_view name_of(Arithmetic arithmetic);

}  // namespace onnxverify::cli
