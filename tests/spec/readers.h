// Runs the readers on text, with no model.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "spec/claims.h"
#include "spec/region.h"
#include "spec/vnnlib.h"

namespace onnxverify::testing {

using Ports = std::vector<graph::Port>;

inline Ports one_tensor(std::string name, graph::Shape shape) {
  std::uint32_t size = 1;
  for (const std::int64_t extent : shape) {
    size *= static_cast<std::uint32_t>(extent);
  }
  return {{std::move(name), std::move(shape), 0, size}};
}

inline spec::Region region_of(std::string text, const Ports& inputs = one_tensor("in", {1, 2}),
                              const std::filesystem::path& folder = {}) {
  return spec::read_region(std::make_shared<spec::Source>(std::move(text), "r"), folder, inputs);
}

/// With three outputs, of which the centre's class is 1.
inline spec::Query query_of(const spec::Region& region) {
  const spec::Claims claims = spec::read_claims(region, one_tensor("out", {1, 3}));
  return spec::make_query(region, region.cases(), claims,
                          std::vector<std::uint32_t>(claims.stable.size(), 1));
}

inline spec::Vnnlib vnnlib_of(std::string text) {
  return spec::read_vnnlib(spec::Source(std::move(text), "p"));
}

/// The outer ends of a box: lower and upper of each input in turn.
inline std::vector<double> ends_of(const spec::Case& box) {
  std::vector<double> ends;
  for (std::size_t i = 0; i < box.lower.size(); ++i) {
    ends.insert(ends.end(), {box.lower[i].lower, box.upper[i].upper});
  }
  return ends;
}

/// Whether the query calls this input and output unsafe. Its numbers must be doubles.
inline bool is_unsafe(const spec::Query& query, const std::vector<double>& x,
                      const std::vector<double>& y) {
  const auto holds = [&](std::uint32_t index) {
    const spec::Row& row = query.rows[index];
    double sum = 0;
    for (const spec::Term& term : row.terms) {
      sum += term.coefficient.lower * (term.side == spec::Term::Side::Input ? x : y)[term.element];
    }
    return row.strict ? sum < row.limit.lower : sum <= row.limit.lower;
  };
  return std::ranges::any_of(query.cases, [&](const spec::Case& each) {
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (x[i] < each.lower[i].upper || x[i] > each.upper[i].lower) {
        return false;
      }
    }
    return std::ranges::any_of(each.clauses, [&](const spec::Clause& clause) {
      return std::ranges::all_of(clause, holds);
    });
  });
}

}  // namespace onnxverify::testing
