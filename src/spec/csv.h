// Delimited text as people and spreadsheets save it.
#pragma once

#include <string_view>
#include <vector>

#include "spec/source.h"

namespace onnxverify::spec {

/// The lines that hold something: not blank, not a `#` comment, not separators alone.
std::vector<std::string_view> filled_lines(const Source& source);

/// What separates the fields of `line`: a semicolon, a tab, a bar or a comma, in that order, if one
/// stands outside quotes, and otherwise a space.
char separator_of(std::string_view line);

/// The fields of `line` without quotes and padding, as parts of it. Empty ones at its end are left
/// out, and a run of spaces is one separator.
std::vector<std::string_view> split_fields(const Source& source, std::string_view line,
                                           char separator);

}  // namespace onnxverify::spec
