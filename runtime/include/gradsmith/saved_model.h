// Running a model that Python's `jit.save` wrote, without Python.
#pragma once

#include "runtime/program/serialization/saved_model.h"

namespace gs {

using gs::SavedModel;

namespace program {
using gs::program::Program;   // What `SavedModel::program` gives: a method's inputs and op calls.
using gs::program::Variable;  // The name, dtype and shape of one of those inputs.
}  // namespace program

}  // namespace gs
