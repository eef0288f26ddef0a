#include "certificate/links.h"

#include <fmt/format.h>
#include <nettle/sha2.h>
#include <nettle/umac.h>

#include <fstream>
#include <map>
#include <vector>

#include "onnxverify/error.h"
#include "support/files.h"

namespace onnxverify::certificate {
namespace {

class Hash {
 public:
  Hash() { sha256_init(&state_); }

  void add_bytes(const void* bytes, std::size_t size) {
    if (size != 0) {
      sha256_update(&state_, size, static_cast<const std::uint8_t*>(bytes));
    }
  }
  void add_count(std::uint64_t count) { add_bytes(&count, sizeof count); }
  /// Its length, and then its items, which must have no padding.
  template <class Items>
  void add(const Items& items) {
    add_count(items.size());
    add_bytes(items.data(), items.size() * sizeof(*items.data()));
  }

  Digest finish() {
    Digest digest;
    sha256_digest(&state_, digest.size(), digest.data());
    return digest;
  }

 private:
  sha256_ctx state_{};
};

void add_file(Hash& hash, const std::filesystem::path& path) {
  constexpr std::size_t kPieceBytes = std::size_t{1} << 16U;
  std::ifstream file(path, std::ios::binary);
  std::vector<char> piece(kPieceBytes);
  while (file) {
    file.read(piece.data(), kPieceBytes);
    hash.add_bytes(piece.data(), static_cast<std::size_t>(file.gcount()));
  }
  if (!file.eof()) {
    throw Error(fmt::format("cannot read {}", path.string()));
  }
}

/// UMAC-64 under a key of zeros, which is ten times as fast as SHA-256.
class Checksum {
 public:
  Checksum() {
    constexpr std::array<std::uint8_t, UMAC_KEY_SIZE> kKey{};
    umac64_set_key(&state_, kKey.data());
  }

  void add(std::span<const float> weights) {
    umac64_update(&state_, weights.size_bytes(),
                  reinterpret_cast<const std::uint8_t*>(weights.data()));
  }

  std::array<std::uint8_t, UMAC64_DIGEST_SIZE> finish() {
    std::array<std::uint8_t, UMAC64_DIGEST_SIZE> checksum{};
    umac64_digest(&state_, checksum.size(), checksum.data());
    return checksum;
  }

 private:
  umac64_ctx state_{};
};

/// The first word of each weight matrix, and its length.
std::map<std::size_t, std::size_t> weights_of(core::Plan plan) {
  std::map<std::size_t, std::size_t> places;
  for (std::uint32_t index = 0; index < plan.layer_count(); ++index) {
    if (const core::Layer& layer = plan.layer(index); layer.primitive == core::Primitive::Linear) {
      const auto& linear = plan.parameters<core::LinearParameters>(layer);
      places[linear.weights_at] =
          std::size_t{linear.geometry.terms()} * linear.geometry.output_channels;
    }
  }
  return places;
}

void add_parameters(Hash& hash, Checksum& weights, const graph::Operation& operation) {
  if (const auto* constant = std::get_if<graph::Constant>(&operation)) {
    hash.add(constant->values);
  } else if (const auto* linear = std::get_if<graph::Linear>(&operation)) {
    hash.add_count(linear->weights->size());
    weights.add(*linear->weights);
  } else if (const auto* scale = std::get_if<graph::Scale>(&operation)) {
    hash.add(scale->factors.values);
  } else if (const auto* shift = std::get_if<graph::Shift>(&operation)) {
    hash.add(shift->terms.values);
  }
}

}  // namespace

Digest digest_of(std::string_view bytes) {
  Hash hash;
  hash.add_bytes(bytes.data(), bytes.size());
  return hash.finish();
}

Digest digest_of_files(const std::filesystem::path& model, std::size_t limit_bytes,
                       std::span<const std::filesystem::path> external) {
  Hash hash;
  stream_file(model, limit_bytes,
              [&](std::string_view piece) { hash.add_bytes(piece.data(), piece.size()); });
  for (const std::filesystem::path& path : external) {
    add_file(hash, path);
  }
  return hash.finish();
}

Digest digest_of_parameters(const graph::Graph& graph) {
  Hash hash;
  Checksum weights;
  for (const graph::Node& node : graph.nodes) {
    add_parameters(hash, weights, node.operation);
  }
  hash.add(weights.finish());
  return hash.finish();
}

Digest digest_of_plan(const plan::CompiledPlan& plan, const Digest& parameters) {
  Hash hash;
  hash.add(parameters);
  std::size_t next = 0;
  for (const auto& [first, length] : weights_of(plan.view())) {
    hash.add(plan.words().subspan(next, first - next));
    next = first + length;
  }
  hash.add(plan.words().subspan(next));
  return hash.finish();
}

Digest digest_of_region(const spec::Query& query, std::span<const double> terms,
                        std::span<const double> factors) {
  Hash hash;
  hash.add(terms);
  hash.add(factors);
  for (const spec::Case& which : query.cases) {
    hash.add(which.lower);
    hash.add(which.upper);
  }
  return hash.finish();
}

Digest digest_of_property(const spec::Query& query) {
  Hash hash;
  hash.add_count(query.rows.size());
  for (const spec::Row& row : query.rows) {
    hash.add_count(row.terms.size());
    for (const spec::Term& term : row.terms) {
      hash.add_count(term.side == spec::Term::Side::Output ? 1 : 0);
      hash.add_count(term.element);
      hash.add_bytes(&term.coefficient, sizeof term.coefficient);
    }
    hash.add_bytes(&row.limit, sizeof row.limit);
    hash.add_count(row.strict ? 1 : 0);
  }
  for (const spec::Case& which : query.cases) {
    hash.add_count(which.clauses.size());
    for (const spec::Clause& clause : which.clauses) {
      hash.add(clause);
    }
  }
  return hash.finish();
}

}  // namespace onnxverify::certificate
