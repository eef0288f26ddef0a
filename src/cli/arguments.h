#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/command.h"

namespace onnxverify::cli {

/// Parses `words` for `command`, one of `commands`. Returns nothing if they asked for help, the
/// name or the version, which it has then printed. Throws Error if they do not fit.
std::optional<Arguments> parse_arguments(const Command& command, std::span<const Command> commands,
                                         std::vector<std::string> words);

}  // namespace onnxverify::cli
