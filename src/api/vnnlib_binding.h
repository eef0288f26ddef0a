#pragma once

#include <memory>

#include "api/loaded_model.h"
#include "onnxverify/onnxverify.h"
#include "spec/source.h"
#include "spec/vnnlib.h"

namespace onnxverify::api {

/// The one network that a VNN-LIB query is about: its model's, or those of several side by side.
/// Fails on `source` if the models are not the ones that it declares.
std::shared_ptr<const Network> bind_vnnlib(const Networks& models, const spec::Vnnlib& file,
                                           const spec::Source& source);

/// The model of a region that is about a single, unnamed network.
const Model& only_model(const Networks& models, const spec::Source& source);

}  // namespace onnxverify::api
