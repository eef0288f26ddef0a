// A certificate as bytes. docs/certificates.md gives the layout.
#pragma once

#include <string>
#include <string_view>

#include "certificate/links.h"
#include "certificate/record.h"
#include "support/files.h"

namespace onnxverify::certificate {

inline constexpr std::uint32_t kVersion = 1;

struct Contents {
  Links links;
  /// What the solver computed with. It chose the class of a `stable` claim, and ran the
  /// counterexample.
  Arithmetic arithmetic = Arithmetic::Native;
  Evidence evidence;
};

/// Both throw Error past kMostBytes. The first makes no copy, which would slow a quick search.
void encode(const Contents& contents, const PutBytes& put);
std::string encode(const Contents& contents);
/// Throws Error, with `name` for the file, unless the bytes have the layout of a certificate.
/// Whether its numbers make sense is for `find_flaw` to say.
Contents decode(std::string_view bytes, const std::string& name);

}  // namespace onnxverify::certificate
