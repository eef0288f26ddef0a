// Search is written in terms of the parts that decide.
#pragma once

#include "certificate/recorder.h"
#include "proof/box_step.h"
#include "proof/ledger.h"
#include "proof/team.h"
#include "proof/witness.h"

namespace onnxverify::search {

using certificate::CaseRecorder;
using proof::BoxStep;
using proof::Cell;
using proof::Context;
using proof::Crown;
using proof::InwardBox;
using proof::Lane;

using proof::Ledger;
using proof::mean_width;
using proof::parallel_for;
using proof::Plane;
using proof::Restriction;
using proof::Slots;
using proof::TunedPass;

}  // namespace onnxverify::search
