#include <fmt/format.h>
#include <zlib.h>

#include "scratch.h"
#include "spec/instances.h"
#include "spec/table.h"

namespace onnxverify::testing {
namespace {

using Floats = std::vector<float>;
using namespace std::string_literals;

Floats read_rows(std::string bytes, std::size_t width, const graph::Shape& layout = {}) {
  const auto table = spec::Table::parse(std::move(bytes), "t");
  Floats values;
  for (const spec::Exact& number : table->numbers(0, table->rows_of(width, layout) * width)) {
    values.push_back(number.nearest_float());
  }
  return values;
}

std::string npy(std::string_view type, std::string_view shape, std::string_view data,
                std::string_view fortran = "False") {
  const std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", type, fortran, shape);
  return "\x93NUMPY\x01\0"s + static_cast<char>(header.size()) + '\0' + header + std::string(data);
}

TEST_CASE("a CSV file reads the same however it was saved") {
  for (const char* text :
       {"0.5,-1\n2,3e1\n", "\xEF\xBB\xBFx1,x2\r\n0.5,-1\r\n\r\n2,30", "0.5;-1;\r2;30;\r;;\r",
        "Run of 2024, final\n\n\"a, b\"\tc\n0.5\t-1\n2\t30\n", "# note\n  0.5   -1\n2 +30\n",
        "sep=;\n\"0.5\";\"-1\"\n\"2\";\"30\"", "0.5 , -1,\n2 , 30,"}) {
    CAPTURE(std::string(text));
    CHECK(read_rows(text, 2) == Floats{0.5, -1, 2, 30});
  }
}

TEST_CASE("a spoiled CSV row is named, never skipped") {
  const auto refused = [](const char* text, std::size_t width, std::string_view message) {
    check_refused([&] { read_rows(text, width); }, message);
  };
  refused("0,5;1\n", 2, "t:1:1: expected a number with a decimal point");
  refused("0,5 0,8\n", 2, "with a decimal point");
  refused("0,5\n1,5\n2,5\n", 1, "decimal comma");
  refused("O.5,1\n2,3\n", 2, "t:1:1: expected a number");
  refused("#N/A,1\n2,3\n", 2, "t:1:1: expected a number");
  refused("1,2\n#DIV/0!,1\n", 2, "t:2:1: expected a number");
  refused("1,2\n,3\n", 2, "t:2:1: expected a number");
  refused("1,2\n3\n", 2, "t:2:1: expected 2 numbers as in the first row, found 1");
  refused("nan,2\n", 2, "a finite number");
  refused("0,1,2\n0.5,1,2\n", 3, "a header of column numbers");
  refused("1,2\n3,4\n", 4, "the shape [2, 2]");
  refused("a,b\n", 2, "expected rows of numbers");
}

TEST_CASE("a .npy file is read in any element type and order") {
  CHECK(read_rows(npy("<f4", "(2,)", "\0\0\0\x3f\0\0\x80\xbf"s), 2) == Floats{0.5, -1});
  CHECK(read_rows(npy(">f8", "()", "\x40\0\0\0\0\0\0\0"s), 1) == Floats{2});
  CHECK(read_rows(npy("<f2", "(2,)", "\0\xc1\x01\0"s), 2) == Floats{-2.5, 0x1p-24});
  CHECK(read_rows(npy("<i8", "(1,)", "\xfe\xff\xff\xff\xff\xff\xff\xff"), 1) == Floats{-2});
  CHECK(read_rows(npy("|u1", "(2, 3)", "\1\4\2\5\3\xff", "True"), 3) == Floats{1, 2, 3, 4, 5, 255});
}

TEST_CASE("a .npy file that does not fit is refused") {
  const auto refused = [](const std::string& bytes, std::string_view message) {
    check_refused([&] { read_rows(bytes, 6, {1, 2, 3}); }, message);
  };
  refused(npy("|u1", "(3, 2)", "123456"), "the shape [3, 2], but the input has [1, 2, 3]");
  refused(npy("|u1", "(6,)", "12345"), "cut short");
  refused(npy("|u1", "(4000000000, 4000000000, 4000000000)", "1"), "cut short");
  refused(npy("|O", "(6,)", "123456"), "floats or integers");
  refused(npy("<f2", "(6,)", "\0\x7e"s + "0123456789"), "NaN");
}

TEST_CASE("a list of instances reads the same however it was saved") {
  for (const char* text :
       {"é a.onnx,p.vnnlib,1.5\n",
        "Suite v1.0\r\nmodel;property;timeout\r\n\r\n\"é a.onnx\"; p.vnnlib ;1.5;"}) {
    const auto instances = spec::read_instances(spec::Source(text, "i"));
    REQUIRE(instances.size() == 1);
    CHECK(instances[0].model == "é a.onnx");
    CHECK(instances[0].property == "p.vnnlib");
    CHECK(instances[0].timeout_seconds == 1.5);
  }
  check_refused([] { spec::read_instances(spec::Source("a.onnx,p.txt,1,5", "i")); },
                "decimal point");
  check_refused([] { spec::read_instances(spec::Source("a.onnx,p.txt,soon", "i")); }, "i:1:14");
  CHECK(spec::split_networks("[('f', 'a.onnx'), ('g', \"b's.onnx\")]") ==
        std::vector<spec::NetworkPath>{{"f", "a.onnx"}, {"g", "b's.onnx"}});
}

TEST_CASE("gzip is read, and refused when cut short or too long") {
  const ScratchFolder folder;
  const std::filesystem::path path = folder.path() / "zeros.gz";
  const std::string zeros(1U << 20U, '0');
  gzFile file = gzopen(path.c_str(), "wb");
  REQUIRE(gzfwrite(zeros.data(), 1, zeros.size(), file) == zeros.size());
  gzclose(file);
  CHECK(read_file(path, zeros.size()) == zeros);
  check_refused([&] { read_file(path, zeros.size() - 1); }, "more than the limit");
  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 3);
  check_refused([&] { read_file(path, zeros.size()); }, "cut short");
  check_refused([&] { read_file(folder.path(), 100); }, "Is a directory");
}

TEST_CASE("a file that cannot be written leaves nothing behind") {
  const ScratchFolder folder;
  std::filesystem::create_directory(folder.path() / "taken");
  check_refused([&] { folder.write("taken", "text"); }, "cannot write");
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 1);
}

TEST_CASE("a file that is written in pieces is whole, or left as it was") {
  const testing::ScratchFolder folder;
  const std::filesystem::path path = folder.path() / "file";
  const std::string piece(50'000, 'x');
  const auto produce = [&](const PutBytes& put) {
    for (const std::string_view each : {std::string_view(piece), {}, {piece}, {"end"}}) {
      put(each);
    }
  };
  write_file_in_pieces(path, produce);
  const auto give_up = [&](const PutBytes& put) {
    put(piece);
    throw std::length_error("no more");
  };
  CHECK_THROWS_AS(write_file_in_pieces(path, give_up), std::length_error);
  CHECK(read_file(path, 1U << 20U) == piece + piece + "end");
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 1);
}

}  // namespace
}  // namespace onnxverify::testing
