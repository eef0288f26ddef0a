// onnxverify._native: the C++ interface as it is. The package around it does all that NumPy and
// pickle need.
#include <optional>

#include "cli/console.h"
#include "cli/export_command.h"
#include "cli/html/report_page.h"
#include "python/convert.h"
#include "python/interrupt.h"

namespace onnxverify::python {
namespace {

using WithoutGil = py::call_guard<py::gil_scoped_release>;

/// Ends calls on other threads than the main one, which alone sees Ctrl-C.
struct Stop {
  std::atomic<bool> flag = false;
};

/// Options, where no semantics means those that the region asks for.
struct Settings {
  Options options;
  std::optional<Semantics> semantics;
};

Settings make_settings(int method, std::optional<int> semantics, int arithmetic,
                       double timeout_seconds, unsigned threads) {
  Settings settings;
  settings.options.method = static_cast<Method>(method);
  settings.options.arithmetic = static_cast<Arithmetic>(arithmetic);
  settings.options.timeout_seconds = timeout_seconds;
  settings.options.threads = threads;
  if (semantics) {
    settings.semantics = static_cast<Semantics>(*semantics);
  }
  return settings;
}

/// Runs `work(options)` without the GIL. Without a `stop` this is the main thread, and Ctrl-C ends
/// the work and then raises whatever Python's handler raises.
template <class Work>
py::object run(const Settings& settings, const Region* region, const Stop* stop, const Work& work) {
  Options options = settings.options;
  const std::optional<Semantics> asked = region != nullptr ? region->semantics() : std::nullopt;
  options.semantics = settings.semantics.value_or(asked.value_or(Semantics::Float32));
  std::optional<InterruptScope> scope;
  if (stop == nullptr) {
    scope.emplace();
  }
  options.interrupt = stop == nullptr ? InterruptScope::flag() : &stop->flag;
  const auto result = [&] {
    const py::gil_scoped_release released;
    return work(options);
  }();
  scope.reset();
  if (PyErr_CheckSignals() != 0) {
    throw py::error_already_set();
  }
  return convert(result);
}

template <auto Solve>
py::object solve(const Model& model, const Region& region, const Settings& settings,
                 const Stop* stop) {
  return run(settings, &region, stop, [&](const Options& options) {
    return std::invoke(Solve, Verifier(model, region), options);
  });
}

py::object find_masks(const Model& model, const Region* region, std::optional<std::size_t> axis,
                      const Settings& settings, const Stop* stop) {
  return run(settings, region, stop, [&](const Options& options) {
    return region != nullptr ? masks(Verifier(model, *region), axis, options)
                             : masks(model, axis, options);
  });
}

py::object find_radius(const Model& model, const Region& region,
                       const std::vector<std::uint32_t>& labels, const Settings& settings,
                       const Stop* stop) {
  return run(settings, &region, stop,
             [&](const Options& options) { return radius(model, region, labels, options); });
}

py::object check_certificate(const Model& model, const std::string& bytes, const Region& region,
                             const Settings& settings, const Stop* stop) {
  return run(settings, &region, stop, [&](const Options& options) {
    return check(Certificate::from_bytes(bytes), Verifier(model, region), options);
  });
}

py::object report(const Model& model, const Region& region, const std::string& path,
                  const Settings& settings, const Stop* stop) {
  return run(settings, &region, stop, [&](const Options& options) {
    cli::check_report_path(path);
    const cli::Stopwatch clock;
    const Verifier verifier(model, region);
    const cli::Job job{{{"", model.loaded().name()}}, verifier.problem().source().name(), options};
    cli::Run done{verifier, options, {}, clock.seconds()};
    done.outcome = verifier.verify(options);
    done.solve_seconds = clock.seconds() - done.load_seconds;
    cli::write_report(path, job, done);
    return done.outcome;
  });
}

std::string export_folder(const Model& model, const Region& region, const std::string& folder,
                          const std::string& method, std::optional<std::uint32_t> ram_bytes,
                          std::optional<std::uint32_t> split_depth, bool all_primitives) {
  exporter::Settings settings;
  settings.last_rung = cli::rung_named(method);
  settings.split_depth = split_depth.value_or(settings.split_depth);
  if (ram_bytes) {
    settings.ram_bytes = *ram_bytes;
  }
  return cli::export_problem(api::Problem(model, region), folder, settings, all_primitives).json;
}

py::bytes evaluate(const Model& model, const py::buffer& buffer, int arithmetic) {
  const std::vector<float> input = from_buffer<float>(buffer);
  return to_bytes([&] {
    const py::gil_scoped_release released;
    return model.evaluate(input, static_cast<Arithmetic>(arithmetic));
  }());
}

py::list external_files(const Model& model) {
  py::list paths;
  for (const std::filesystem::path& path : model.external_files()) {
    paths.append(py::bytes(path.string()));
  }
  return paths;
}

template <auto Make>
Region from_arrays(const py::buffer& first, const py::buffer& second, std::string statements) {
  return Make(from_buffer<double>(first), from_buffer<double>(second), std::move(statements));
}

void declare_error(py::module_& module) {
  // Never released, since the interpreter may end before static objects do.
  static PyObject* const type = PyErr_NewExceptionWithDoc(
      "onnxverify.Error", "A fault in a model or a region. The message names its place.",
      PyExc_ValueError, nullptr);
  module.attr("Error") = py::handle(type);
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const Error& error) {
      PyErr_SetObject(type, to_text(error.what()).ptr());
    }
  });
}

void declare(py::module_& module) {
  declare_error(module);
  module.attr("version") = version();
  py::class_<Stop>(module, "Stop").def(py::init()).def("set", [](Stop& stop) { stop.flag = true; });
  py::class_<Settings>(module, "Settings").def(py::init(&make_settings));
  py::class_<Region>(module, "Region")
      .def_static(
          "from_file", [](const std::string& path) { return Region::from_file(path); },
          WithoutGil())
      .def_static(
          "from_text",
          [](std::string text, const std::string& folder) {
            return Region::from_text(std::move(text), "region", folder);
          },
          WithoutGil())
      .def_static("between", &from_arrays<Region::between>)
      .def_static("around", &from_arrays<Region::around>);
  py::class_<Model>(module, "Model")
      .def_static(
          "from_file", [](const std::string& path) { return Model::from_file(path); }, WithoutGil())
      .def_static(
          "from_bytes", [](std::string bytes) { return Model::from_bytes(std::move(bytes)); },
          WithoutGil())
      .def("inputs", [](const Model& model) { return convert(model.inputs()); })
      .def("external_files", &external_files)
      .def("evaluate", &evaluate)
      .def("verify", &solve<&Verifier::verify>)
      .def("bounds", &solve<&Verifier::bounds>)
      .def("certify", &solve<&certify>)
      .def("check", &check_certificate)
      .def("report", &report)
      .def("export", &export_folder, WithoutGil())
      .def(
          "hash_files", [](const Model& model) { model.loaded().digest().get(); }, WithoutGil())
      .def("budget", &solve<&budget>)
      .def("masks", &find_masks)
      .def("radius", &find_radius);
}

}  // namespace
}  // namespace onnxverify::python

PYBIND11_MODULE(_native, module) {
  onnxverify::python::declare(module);
}
