// Seeded readings on an emulated board, against the host. on_board.py builds the firmware and
// passes the command that runs it, which reads plan.bin in the current folder.
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <random>

#include "plan/workspace.h"
#include "proof/crown.h"
#include "request.h"
#include "subject.h"
#include "support/files.h"

namespace onnxverify::test {
namespace {

constexpr std::uint32_t kRoundUp = 1U << 22U;
constexpr std::uint32_t kFlushToZero = 1U << 24U;

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  REQUIRE(value != nullptr);
  return value;
}

bool has_soft_float() {
  return setting("BOARD_FLOAT") == "soft";
}

template <class Item>
std::string bytes_of(const std::vector<Item>& items) {
  return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(Item)};
}

std::vector<Response> on_board(const Subject& subject, const std::vector<Request>& requests,
                               std::uint32_t float_mode) {
  const Session session = {static_cast<std::uint32_t>(subject.plan_bytes()), float_mode};
  write_file("plan.bin", bytes_of(subject.plan));
  write_file("requests.bin", bytes_of(std::vector{session}) + bytes_of(requests));
  REQUIRE(std::system((setting("BOARD_COMMAND") + " <requests.bin >responses.bin").c_str()) == 0);
  std::vector<Response> responses(requests.size());
  const std::string bytes = read_file("responses.bin", SIZE_MAX);
  REQUIRE(bytes.size() == responses.size() * sizeof(Response));
  std::memcpy(responses.data(), bytes.data(), bytes.size());
  return responses;
}

/// For each reading: an inference, and bounds and a check on each of `rungs`.
std::vector<Request> make_requests(const Subject& subject, int readings,
                                   const std::vector<onnxverify_rung>& rungs) {
  std::mt19937 random(7);
  std::uniform_real_distribution<float> unit(-1, 1);
  std::vector<Request> requests;
  const std::vector<float> noise = subject.radius(4);
  for (int done = 0; done < readings; ++done) {
    Request request{};
    std::ranges::copy(subject.radius(std::exp2(2 * unit(random) - 0.5F)), request.radius);
    for (std::size_t i = 0; i < noise.size(); ++i) {
      request.reading[i] = subject.sample()[i] + noise[i] * unit(random);
    }
    request.budget = done % 2 == 0 ? ONNXVERIFY_UNLIMITED : 1000;
    requests.push_back(request);
    for (const onnxverify_rung rung : rungs) {
      request.rung = rung;
      for (const std::uint32_t call : {kBound, kCheck}) {
        request.call = call;
        requests.push_back(request);
      }
    }
  }
  return requests;
}

/// The real function, enclosed in double at the centre, and at corners of the box.
void check_contains(const Subject& subject, const Request& request, const Response& response) {
  const core::Plan plan = subject.problem.plan().view();
  plan::OwnedForward<double> real(plan, core::portable_kernels<double>(), core::Semantics::Real);
  std::mt19937 random(11);
  for (int point = 0; point < 6; ++point) {
    for (std::uint32_t i = 0; i < subject.checker.inputs; ++i) {
      const double step = point == 0 ? 0 : random() % 2 == 0 ? -1 : 1;
      real.bounds(plan.layer(0))
          .set(i, core::Interval<double>::point(request.reading[i] + step * request.radius[i]));
    }
    for (std::uint32_t index = 0; index < plan.layer_count(); ++index) {
      REQUIRE(real.step(index) == core::Fault::None);
    }
    for (std::uint32_t j = 0; j < subject.checker.outputs; ++j) {
      CHECK(response.lower[j] <= real.bounds(plan.output()).lower[j]);
      CHECK(response.upper[j] >= real.bounds(plan.output()).upper[j]);
    }
  }
}

/// The least margin of the host's own passes over the same box; above 0 is a proof.
double host_margin(const Subject& subject, const Request& request, bool intervals) {
  spec::Region region = *subject.problem.region();
  const std::uint32_t inputs = subject.checker.inputs;
  region.set_center(std::vector<double>(request.reading, request.reading + inputs));
  region.set_radius(std::vector<double>(request.radius, request.radius + inputs));
  const api::Problem problem = subject.problem.with(std::move(region));
  const Options options;
  const proof::Context context(problem.plan(), options);
  const auto query = problem.query(options.arithmetic);
  const auto claims =
      plan::lower_claims<float>(context.plan(), *query, query->cases[0], context.semantics());
  proof::Crown<float> crown(context, 1);
  crown.set_box(query->cases[0]);

  // As the ladder does, keep the best that any rung shows of each row.
  std::vector<double> margins(claims.rows.size(), -INFINITY);
  const auto take = [&](bool has_bounds) {
    const std::vector<double> bounds =
        has_bounds ? crown.bound_rows(claims.rows) : std::vector<double>();
    for (std::size_t i = 0; i < bounds.size(); ++i) {
      margins[i] = std::max(margins[i], claims.rows[i].margin(bounds[i]));
    }
  };
  take(intervals ? crown.propagate_intervals() : crown.propagate([](std::uint32_t) {}));
  take(request.rung >= ONNXVERIFY_CROWN && crown.propagate());
  double least = INFINITY;
  for (const spec::Clause& clause : claims.clauses) {
    double best = -INFINITY;
    for (const std::uint32_t row : clause) {
      best = std::max(best, margins[row]);
    }
    least = std::min(least, best);
  }
  return least;
}

void check_verdict(const Subject& subject, const Request& request, const Response& response) {
  constexpr double kRoundingAllowance = 1e-3;
  const bool proved = response.status == ONNXVERIFY_PROVED;
  REQUIRE((proved || response.status == ONNXVERIFY_UNKNOWN));
  const double margin = host_margin(subject, request, request.rung == ONNXVERIFY_INTERVALS);
  if (std::abs(margin) > kRoundingAllowance && !(proved && response.rung == ONNXVERIFY_SPLIT)) {
    CHECK(proved == (margin > 0));
  }
}

/// Returns how many checks were proved.
int compare(const Subject& subject, const std::vector<Request>& requests, std::uint32_t mode) {
  const std::vector<Response> responses = on_board(subject, requests, mode);
  int proved = 0;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    CAPTURE(i);
    const Response& response = responses[i];
    if (has_soft_float()) {
      Response own;
      serve(&subject.checker, &requests[i], &own);
      CHECK(bytes_of(std::vector{own}) == bytes_of(std::vector{response}));
    }
    if (requests[i].call == kCheck) {
      check_verdict(subject, requests[i], response);
      proved += response.status == ONNXVERIFY_PROVED ? 1 : 0;
    } else if (requests[i].call == kBound) {
      REQUIRE(response.status == ONNXVERIFY_OK);
      check_contains(subject, requests[i], response);
      const Response& inference = responses[i - 1];
      for (std::uint32_t j = 0; requests[i - 1].call == kRun && j < subject.checker.outputs; ++j) {
        CHECK((response.lower[j] <= inference.lower[j] && inference.lower[j] <= response.upper[j]));
      }
    }
  }
  return proved;
}

}  // namespace

TEST_SUITE("board") {
  TEST_CASE("bounds hold the real values, and verdicts are the host's") {
    const Subject wine("models/wine");
    const int proved =
        compare(wine, make_requests(wine, 200, {ONNXVERIFY_INTERVALS, ONNXVERIFY_CROWN}), 0);
    CHECK((proved > 40 && proved < 360));
  }

  TEST_CASE("so they are with flush-to-zero, a narrow tile and splitting") {
    for (const std::size_t ram : {2500, 2700, 2900}) {
      const Subject wine("models/wine", {ONNXVERIFY_SPLIT, 3, ram});
      CHECK(compare(wine, make_requests(wine, 12, {ONNXVERIFY_SPLIT}), kFlushToZero) > 0);
    }
  }

  TEST_CASE("subnormal readings stay inside their bounds with flush-to-zero") {
    const Subject absolute("models/absolute",
                           Region::from_text("center 0\nradius 1e-39\nprove y[0] <= 0"));
    CHECK(compare(absolute, make_requests(absolute, 20, {ONNXVERIFY_INTERVALS, ONNXVERIFY_CROWN}),
                  kFlushToZero) == 0);
  }

  TEST_CASE("every primitive runs, on the highest rung that the board has room for") {
    const std::size_t ram = std::stoul(setting("BOARD_RAM"));
    int ran = 0;
    for (const std::string& name : kEveryPrimitive) {
      CAPTURE(name);
      for (const onnxverify_rung rung : {ONNXVERIFY_CROWN, ONNXVERIFY_INTERVALS}) {
        const Subject subject(name, {rung, 0, {}});
        if (subject.image.workspace_bytes() <= ram) {
          const bool is_quick = subject.image.most_work().back() < 1e7;
          compare(subject, make_requests(subject, 2, {is_quick ? rung : ONNXVERIFY_ROWS}), 0);
          ++ran;
        }
      }
    }
    CHECK(ran >= 4);
  }

  TEST_CASE("tuned kernels give the host's bounds on padded, strided and grouped convolutions") {
    for (const char* name :
         {"tests/device/models/cnn1d", "models/trained/resnet", "models/trained/mbconv"}) {
      for (const onnxverify_rung rung : {ONNXVERIFY_INTERVALS, ONNXVERIFY_ROWS}) {
        CAPTURE(name);
        const Subject subject(name, {rung, 0, {}});
        if (has_soft_float() ||
            subject.image.workspace_bytes() > std::stoul(setting("BOARD_RAM"))) {
          continue;
        }
        const Request request = make_requests(subject, 1, {rung})[1];
        const Response response = on_board(subject, {request}, 0)[0];
        Response own;
        serve(&subject.checker, &request, &own);
        for (std::uint32_t j = 0; j < subject.checker.outputs; ++j) {
          const float tolerance = 1e-3F * (own.upper[j] - own.lower[j]);
          CHECK(std::abs(response.lower[j] - own.lower[j]) < tolerance);
          CHECK(std::abs(response.upper[j] - own.upper[j]) < tolerance);
        }
      }
    }
  }

  TEST_CASE("a unit that does not round to nearest is refused") {
    const Subject wine("models/wine");
    for (const std::uint32_t mode : {kRoundUp, 2 * kRoundUp, 3 * kRoundUp}) {
      for (const Response& response :
           on_board(wine, make_requests(wine, 1, {ONNXVERIFY_ROWS}), mode)) {
        CHECK((response.status == ONNXVERIFY_BAD_ROUNDING_MODE) == !has_soft_float());
      }
    }
  }
}

}  // namespace onnxverify::test
