#include "api/loaded_model.h"

#include <fmt/format.h>

#include <algorithm>

#include "import/capacity.h"
#include "onnxverify/error.h"

namespace onnxverify::api {
namespace {

constexpr std::size_t kVariantsKept = 8;

bool same(const graph::Coefficients& a, const graph::Coefficients& b) {
  return a.roundings == b.roundings && a.values == b.values;
}

bool same(const Variant& a, const Variant& b) {
  return std::ranges::equal(a.import.fixed_inputs, b.import.fixed_inputs,
                            [](const graph::FixedInput& s, const graph::FixedInput& t) {
                              return s.element == t.element && s.value == t.value;
                            }) &&
         a.import.extra_outputs == b.import.extra_outputs &&
         same(a.normalization.terms, b.normalization.terms) &&
         same(a.normalization.factors, b.normalization.factors);
}

}  // namespace

certificate::Digest LoadedModel::compute_digest() const {
  if (digest_of_bytes_) {
    return *digest_of_bytes_;
  }
  if (std::error_code error; !std::filesystem::is_regular_file(name_, error)) {
    throw Error(
        fmt::format("{}: a certificate names its model by SHA-256, so the model must be a "
                    "file that can be read again",
                    name_));
  }
  return certificate::digest_of_files(name_, import::kMaxFileBytes, onnx_.external_files());
}

std::shared_future<certificate::Digest> LoadedModel::digest(std::launch policy) const {
  const std::scoped_lock lock(mutex_);
  if (!digest_.valid()) {
    digest_ = std::async(policy, &LoadedModel::compute_digest, this);
  }
  return digest_;
}

std::shared_ptr<const Network> LoadedModel::network(Variant variant) const {
  const std::scoped_lock lock(mutex_);
  const auto found =
      std::ranges::find_if(compiled_, [&](const auto& each) { return same(each.first, variant); });
  if (found != compiled_.end()) {
    compiled_.splice(compiled_.begin(), compiled_, found);
    return found->second;
  }
  auto network = std::make_shared<const Network>(
      with_normalization(onnx_.lower(variant.import), variant.normalization));
  compiled_.emplace_front(std::move(variant), network);
  if (compiled_.size() > kVariantsKept) {
    compiled_.pop_back();
  }
  return network;
}

}  // namespace onnxverify::api
