// The module's functions that run, edit and store programs, which Python holds as opaque objects.
#pragma once

#include "python/native/base/object.h"
#include "runtime/program/program.h"

namespace gs::python {

PyObject* program_to_python(program::Program program);
// Makes a Python list of slots the program's outputs. Throws ValueError for a slot that nothing
// fills.
void set_outputs(program::Program& program, PyObject* slots);

// Runs a program, and returns a list of its outputs. `home` says where constants are made: it is a
// device, a tensor whose place to use, or None for the default place.
PyObject* run_program(PyObject* program, PyObject* inputs, PyObject* state, PyObject* home);

PyObject* program_text(PyObject* program);
// Returns (inputs, state, the names of the ops). Each variable is (name, slot, dtype, shape,
// stop_gradient).
PyObject* describe_program(PyObject* program);
PyObject* program_for_test(PyObject* program);
// Returns a copy of the program that has these outputs, and only the inputs that `given` names.
PyObject* program_for_run(PyObject* program, PyObject* given, PyObject* outputs);

PyObject* program_to_json(PyObject* program);
PyObject* program_from_json(PyObject* text);
PyObject* current_op_name(PyObject* stored_name);
PyObject* seal_json(PyObject* content);
PyObject* unseal_json(PyObject* text);
// Returns the content of PREFIX.json, and a dict of the tensors that were saved with it.
PyObject* open_bundle(PyObject* prefix, PyObject* device);

}  // namespace gs::python
