#include "export/folder.h"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <string>

#include "export/embedded.h"
#include "onnxverify/error.h"
#include "support/files.h"

namespace onnxverify::exporter {
namespace {

namespace fs = std::filesystem;

/// By this file an export folder is known. Until all else is written, it stops any build.
constexpr std::string_view kKnownFile = "include/onnxverify_model.h";

using Fields = std::map<std::string, std::string>;

template <class Item>
std::string initializer(std::span<const Item> items, fmt::format_string<const Item&> format) {
  constexpr std::size_t kPerLine = 6;
  std::string text;
  for (std::size_t i = 0; i < items.size(); ++i) {
    text += i == 0 ? "    " : i % kPerLine == 0 ? "\n    " : " ";
    fmt::format_to(std::back_inserter(text), format, items[i]);
  }
  return text;
}

/// The library's sources are parts of one translation unit. They get another ending, so that a
/// build that takes every .cpp file in the folder leaves them alone.
std::string exported_name(std::string_view path) {
  return path.ends_with(".cpp") ? fs::path(path).replace_extension(".inl").string()
                                : std::string(path);
}

/// The primitives go first, because their rules are specializations that the passes use.
std::string included_parts() {
  std::string primitives;
  std::string others;
  for (const EmbeddedFile& file : embedded_files()) {
    if (const std::string_view path = file.path; path.ends_with(".cpp")) {
      (path.starts_with("src/core/primitives/") ? primitives : others) +=
          fmt::format("#include \"{}\"\n#undef ONNXVERIFY_INSTANTIATE\n",
                      exported_name(path.substr(path.find('/') + 1)));
    }
  }
  return primitives + others;
}

std::string work_macros(const CompiledImage& image) {
  constexpr std::array kMacros = {"INTERVALS", "ROWS", "CROWN", "SPLIT"};
  const std::vector<double> work = image.most_work();
  std::string text;
  for (std::size_t rung = 0; rung < work.size(); ++rung) {
    text += fmt::format("#define ONNXVERIFY_MODEL_WORK_{} {:.0f}U\n", kMacros[rung],
                        std::min<double>(work[rung], ONNXVERIFY_UNLIMITED));
  }
  return text + fmt::format("#define ONNXVERIFY_MODEL_WORK_STEP {:.0f}U",
                            std::min<double>(image.longest_step(), ONNXVERIFY_UNLIMITED));
}

/// What goes before the core's config.h, so that no build needs a compiler option to narrow it.
std::string configuration(const device::Image& image, bool links_everything) {
  std::string text = "// Written by `onnxverify export`.\n#define ONNXVERIFY_FLOAT_ONLY\n";
  if (!links_everything) {
    text += fmt::format(
        "#define ONNXVERIFY_PRIMITIVES {:#x}U\n#define ONNXVERIFY_FUNCTIONS {:#x}U\n{}",
        image.primitives, image.functions,
        image.last_rung == ONNXVERIFY_INTERVALS ? "#define ONNXVERIFY_INTERVALS_ONLY\n" : "");
  }
  return text + "\n";
}

/// Replaces each @NAME@. No field holds text of the user's.
std::string filled(std::string text, const Fields& fields) {
  for (const auto& [name, value] : fields) {
    const std::string mark = "@" + name + "@";
    for (std::size_t at = text.find(mark); at != std::string::npos;
         at = text.find(mark, at + value.size())) {
      text.replace(at, mark.size(), value);
    }
  }
  return text;
}

void write_into(const fs::path& folder, std::string_view name, std::string_view content) {
  const fs::path path = folder / name;
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error) {
    throw Error(fmt::format("{}: {}", path.parent_path().string(), error.message()));
  }
  write_file(path, content);
}

}  // namespace

void write_folder(const fs::path& folder, const CompiledImage& image, std::span<const float> sample,
                  bool links_everything, std::string_view version) {
  if (folder.empty()) {
    throw Error("the name of the export folder is empty");
  }
  if (fs::is_directory(folder) && !fs::is_empty(folder) && !fs::exists(folder / kKnownFile)) {
    throw Error(
        fmt::format("{}: it holds other files; export to a new or empty folder", folder.string()));
  }
  const core::Plan plan = image.view().plan();
  const Fields fields = {
      {"VERSION", std::string(version)},
      {"INPUTS", fmt::to_string(plan.layer(0).size)},
      {"OUTPUTS", fmt::to_string(plan.output().size)},
      {"WORKSPACE_BYTES", fmt::to_string(image.workspace_bytes())},
      {"WORK", work_macros(image)},
      {"PLAN_WORDS", fmt::to_string(image.words().size())},
      {"PLAN", initializer(image.words(), "{:#010x},")},
      {"SAMPLE", initializer(sample, "{:.8e}F,")},
      {"PARTS", included_parts()},
  };
  write_into(folder, kKnownFile, "#error The export did not finish.\n");
  constexpr std::string_view kTemplate = ".in";
  std::string header;
  for (const EmbeddedFile& file : embedded_files()) {
    std::string name = exported_name(file.path);
    std::string content(file.content);
    if (name.ends_with(kTemplate)) {
      name.resize(name.size() - kTemplate.size());
      content = filled(std::move(content), fields);
    } else if (name == "src/core/config.h") {
      content.insert(0, configuration(image.view(), links_everything));
    }
    if (name == kKnownFile) {
      header = std::move(content);
    } else {
      write_into(folder, name, content);
    }
  }
  write_into(folder, "plan.bin",
             {reinterpret_cast<const char*>(image.words().data()), image.words().size_bytes()});
  write_into(folder, kKnownFile, header);
}

}  // namespace onnxverify::exporter
