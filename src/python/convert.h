// Results as the tuples that _results.py unpacks. Arrays come in as buffers and go out as bytes, so
// one build suits every version of NumPy.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "onnxverify/budget.h"
#include "onnxverify/certificate.h"
#include "onnxverify/masks.h"
#include "onnxverify/onnxverify.h"
#include "onnxverify/radius.h"

namespace onnxverify::python {

namespace py = pybind11;

template <class T>
std::vector<T> from_buffer(const py::buffer& buffer) {
  const py::buffer_info info = buffer.request();
  if (info.format != py::format_descriptor<T>::format() ||
      PyBuffer_IsContiguous(info.view(), 'C') == 0) {
    throw py::type_error("expected a contiguous buffer of another element type");
  }
  const T* first = static_cast<const T*>(info.ptr);
  return {first, first + info.size};
}

template <class T>
py::bytes to_bytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

/// Names come from files, and need not be UTF-8.
inline py::str to_text(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), Py_ssize_t(text.size()), "replace");
  if (decoded == nullptr) {
    throw py::error_already_set();
  }
  return py::reinterpret_steal<py::str>(decoded);
}

inline py::object convert(const std::string& text) {
  return to_text(text);
}

inline py::object convert(const Tensor& tensor) {
  return py::make_tuple(to_text(tensor.name), tensor.type, py::tuple(py::cast(tensor.shape)),
                        tensor.offset, tensor.size);
}

inline py::object convert(const std::optional<Counterexample>& found) {
  if (!found) {
    return py::none();
  }
  return py::make_tuple(to_bytes(found->input), to_bytes(found->output), found->every_execution,
                        found->classes);
}

inline py::object convert(const LayerBudget& layer) {
  return py::make_tuple(to_text(layer.name), layer.primitive, layer.rounding, layer.input_shift,
                        layer.error, layer.rounding_share, layer.slope_share);
}

inline py::object convert(const Mask& mask) {
  return py::make_tuple(to_text(mask.name), static_cast<int>(mask.kind),
                        static_cast<int>(mask.pattern), mask.queries, mask.keys, mask.grid,
                        mask.vanishes, mask.real_leak);
}

inline py::object convert(const std::optional<Leak>& leak) {
  if (!leak) {
    return py::none();
  }
  return py::make_tuple(to_bytes(leak->input), to_bytes(leak->other_input), leak->input_position,
                        leak->output_position, to_text(leak->node), leak->every_execution);
}

inline py::object convert(const Radius& found) {
  return py::make_tuple(found.proved, found.refuted, convert(found.counterexample),
                        to_text(found.reason), found.correct);
}

template <class T>
py::object convert(const std::vector<T>& items) {
  py::list list;
  for (const T& item : items) {
    list.append(convert(item));
  }
  return list;
}

inline py::object convert(const Outcome& outcome) {
  return py::make_tuple(static_cast<int>(outcome.verdict), to_text(outcome.reason), outcome.method,
                        to_bytes(outcome.lower), to_bytes(outcome.upper), outcome.margin,
                        convert(outcome.counterexample), convert(outcome.warnings),
                        outcome.subproblems);
}

inline py::object convert(const Certified& result) {
  return py::make_tuple(convert(result.outcome), result.certificate
                                                     ? py::bytes(result.certificate->bytes())
                                                     : py::object(py::none()));
}

inline py::object convert(const CheckResult& result) {
  return py::make_tuple(static_cast<int>(result.verdict), to_text(result.reason),
                        convert(result.broken), convert(result.counterexample),
                        convert(result.warnings));
}

inline py::object convert(const Budget& found) {
  return py::make_tuple(to_text(found.reason), to_bytes(found.error), convert(found.layers),
                        convert(found.warnings));
}

inline py::object convert(const MaskReport& report) {
  return py::make_tuple(static_cast<int>(report.verdict), to_text(report.reason),
                        report.assumes_finite, convert(report.masks), convert(report.leak),
                        convert(report.warnings));
}

}  // namespace onnxverify::python
