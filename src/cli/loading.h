// Loading under the timeout, for commands whose result is not an Outcome.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "cli/console.h"
#include "cli/report.h"
#include "cli/settings.h"

namespace onnxverify::cli {

/// Returns `load()`, and takes its time off the options. If it does not end in time, the process
/// prints `unknown` and ends.
template <class Load>
auto load_in_time(const Arguments& arguments, Options& options, Load load) {
  const Stopwatch clock;
  const LoadingGuard guard(options, [&](const Outcome& outcome) {
    print(arguments.has("--json")
              ? Json().text("verdict", "unknown").text("reason", outcome.reason).dump() + "\n"
              : "UNKNOWN: " + outcome.reason + ".\n");
    return Exit::Unknown;
  });
  auto loaded = load();
  options.timeout_seconds = std::max(options.timeout_seconds - clock.seconds(), 0.0);
  return loaded;
}

/// `with_search_parameters`, without the options named in `unused`.
inline std::vector<Parameter> with_search_parameters_but(std::vector<Parameter> own,
                                                         const std::vector<std::string>& unused) {
  std::vector<Parameter> all = with_search_parameters(std::move(own));
  std::erase_if(all,
                [&](const Parameter& each) { return std::ranges::count(unused, each.name) > 0; });
  return all;
}

}  // namespace onnxverify::cli
