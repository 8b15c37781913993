// Gives the runtime Python's source lines, its signals and its interpreter lock.
#pragma once

#include "python/native/base/object.h"

namespace gs::python {

// Frames whose file name starts with `package_folder` are the library's own, and are skipped.
void install_interpreter_hooks(PyObject* package_folder);

}  // namespace gs::python
