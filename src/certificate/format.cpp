#include "certificate/format.h"

#include <fmt/format.h>

#include <bit>
#include <concepts>
#include <cstring>
#include <type_traits>

#include "onnxverify/error.h"

namespace onnxverify::certificate {
namespace {

static_assert(std::endian::native == std::endian::little);
static_assert(sizeof(Split) == 16 && sizeof(Leaf) == 12 && sizeof(Multiplier) == 8);

constexpr std::string_view kMagic = "ONVCERT\n";

/// Stored as it lies in memory.
template <class Item>
concept Plain = std::is_trivially_copyable_v<Item>;

template <class Item, class Record>
concept Is = std::same_as<std::remove_const_t<Item>, Record>;

/// The layout, for reading and writing alike.
template <class Item, class Visit>
void visit_fields(Item& item, Visit visit) {
  if constexpr (Is<Item, Positions>) {
    visit(item.codes, item.others);
  } else if constexpr (Is<Item, SlotGroup>) {
    visit(item.layer, item.parameters_each, item.neurons);
  } else if constexpr (Is<Item, Tile>) {
    visit(item.layer, item.ends, item.parameters, item.positions);
  } else if constexpr (Is<Item, LeafBlock>) {
    visit(item.leaves, item.weights, item.multipliers, item.positions);
  } else if constexpr (Is<Item, NeuronTree>) {
    visit(item.layer, item.objective, item.splits, item.blocks);
  } else if constexpr (Is<Item, Round>) {
    visit(item.flags, item.slots, item.positions, item.tiles, item.trees);
  } else if constexpr (Is<Item, CaseProof>) {
    visit(item.rounds, item.inputs.splits, item.inputs.leaves);
  } else {
    auto& links = item.links;
    visit(links.model, links.parameters, links.plan, links.region, links.property, links.semantics,
          item.arithmetic, item.evidence.counterexample, item.evidence.cases);
  }
}

/// Hands the bytes of `item` to `put(start, size)`, piece by piece.
template <class Item, class Put>
void write(const Item& item, Put& put) {
  if constexpr (Plain<Item>) {
    put(&item, sizeof item);
  } else if constexpr (requires { item.data(); }) {
    write(static_cast<std::uint32_t>(item.size()), put);
    if constexpr (Plain<typename Item::value_type>) {
      put(item.data(), item.size() * sizeof(item[0]));
    } else {
      for (const auto& each : item) {
        write(each, put);
      }
    }
  } else {
    visit_fields(item, [&](const auto&... fields) { (write(fields, put), ...); });
  }
}

class Reader {
 public:
  Reader(std::string_view bytes, const std::string& name) : rest_(bytes), name_(name) {}

  [[noreturn]] void fail(std::string_view cause) const {
    throw Error(fmt::format("{}: {}", name_, cause));
  }
  [[nodiscard]] bool is_done() const { return rest_.empty(); }

  std::string_view take(std::size_t size) {
    if (size > rest_.size()) {
      fail("the certificate is cut short");
    }
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <class Item>
  void read(Item& item) {
    if constexpr (Plain<Item>) {
      std::memcpy(&item, take(sizeof item).data(), sizeof item);
    } else {
      visit_fields(item, [this](auto&... fields) { (this->read(fields), ...); });
    }
  }

  /// No memory is taken for an item until its bytes have been found.
  template <class Item>
  void read(std::vector<Item>& items) {
    std::uint32_t count = 0;
    read(count);
    if constexpr (Plain<Item>) {
      if (const std::string_view bytes = take(count * sizeof(Item)); count != 0) {
        items.resize(count);
        std::memcpy(items.data(), bytes.data(), bytes.size());
      }
    } else {
      while (items.size() < count) {
        read(items.emplace_back());
      }
    }
  }

 private:
  std::string_view rest_;
  const std::string& name_;
};

}  // namespace

void encode(const Contents& contents, const PutBytes& put) {
  std::size_t total = kMagic.size() + sizeof kVersion;
  auto measure = [&](const void* /*start*/, std::size_t size) { total += size; };
  write(contents, measure);
  if (total > kMostBytes) {
    throw Error(fmt::format("the certificate is past the limit of {} MiB", kMostBytes >> 20U));
  }
  auto hand_over = [&](const void* start, std::size_t size) {
    put({static_cast<const char*>(start), size});
  };
  put(kMagic);
  write(kVersion, hand_over);
  write(contents, hand_over);
}

std::string encode(const Contents& contents) {
  std::string bytes;
  encode(contents, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

Contents decode(std::string_view bytes, const std::string& name) {
  Reader reader(bytes, name);
  if (!kMagic.starts_with(bytes.substr(0, kMagic.size()))) {
    reader.fail("it is not a certificate; one is written by `--certificate FILE`");
  }
  if (bytes.size() > kMostBytes) {
    reader.fail(fmt::format("it is past the limit of {} MiB", kMostBytes >> 20U));
  }
  reader.take(kMagic.size());
  std::uint32_t version = 0;
  reader.read(version);
  if (version != kVersion) {
    reader.fail(fmt::format("it is a certificate of version {}, and this program reads version {}",
                            version, kVersion));
  }
  Contents contents;
  reader.read(contents);
  if (!reader.is_done()) {
    reader.fail("there are more bytes after the end of the certificate");
  }
  if (contents.links.semantics > Semantics::Real || contents.arithmetic > Arithmetic::Ieee) {
    reader.fail("the certificate names an unknown semantics or arithmetic");
  }
  return contents;
}

}  // namespace onnxverify::certificate
