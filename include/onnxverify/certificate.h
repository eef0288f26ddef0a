// Certificates: a record of a verdict that can be checked again, without any search.
//
//     const onnxverify::Verifier verifier(model, region);
//     const onnxverify::Certified result = onnxverify::certify(verifier);
//     result.certificate->write("proof.cert");
//     onnxverify::check(onnxverify::Certificate::from_file("proof.cert"), verifier).is_accepted();
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxverify/onnxverify.h"

namespace onnxverify {

namespace certificate {
struct Contents;
}

/// It never changes, and copies are cheap. Nothing in it is known to be true until `check` says so.
class Certificate {
 public:
  /// The file may be gzip.
  static Certificate from_file(const std::filesystem::path& path);
  /// `name` stands for the file in messages.
  static Certificate from_bytes(std::string_view bytes, const std::string& name = "certificate");

  [[nodiscard]] std::string bytes() const;
  /// Writes the file whole or not at all.
  void write(const std::filesystem::path& path) const;

  /// For the library's own use.
  explicit Certificate(certificate::Contents contents);
  [[nodiscard]] const certificate::Contents& contents() const { return *contents_; }

 private:
  std::shared_ptr<const certificate::Contents> contents_;
};

struct Certified {
  Outcome outcome;
  /// There if the verdict is Verified or Violated, unless the proof is past the limit of 1 GiB.
  std::optional<Certificate> certificate;
};

/// `verifier.verify(options)`, with a record of the proof. A model's file is read again for its
/// SHA-256, once for each Model.
Certified certify(const Verifier& verifier, const Options& options = {});

/// Optional. Starts that on a thread of its own, so that it overlaps the making of a Verifier.
void hash_in_background(const Model& model);

struct CheckResult {
  struct Link {
    /// "model", "parameters", "plan", "region", "semantics" or "property".
    std::string name;
    /// What the certificate says, and what was found now: a SHA-256 in hex, or the semantics.
    std::string certified;
    std::string found;
  };

  /// Verified or Violated if the certificate shows that. Otherwise Unknown, with a reason.
  Verdict verdict = Verdict::Unknown;
  std::string reason;
  std::vector<Link> links;
  /// The names of the links that differ or, if none does and the evidence fails, "proof". Empty
  /// too if time ran out.
  std::vector<std::string> broken;
  std::optional<Counterexample> counterexample;
  std::vector<std::string> warnings;

  [[nodiscard]] bool is_accepted() const { return verdict != Verdict::Unknown; }
};

/// Compares each link with the verifier's model and region, and replays the proof on those. Of
/// `options` it reads the semantics, the timeout, the interrupt and the threads.
CheckResult check(const Certificate& certificate, const Verifier& verifier,
                  const Options& options = {});

}  // namespace onnxverify
