// The module's functions that run, edit and store programs, which Python holds as opaque objects.
#pragma once

#include "python/native/base/object.h"
#include "runtime/program/program.h"

namespace gs::python {

PyObject* program_to_python(program::Program program);
// Takes a list of slots.
void set_outputs(program::Program& program, PyObject* slots);

// Gives a list of the outputs. Tensors are made at `home`: a device, a tensor's place, or with
// None the default one.
PyObject* run_program(PyObject* program, PyObject* inputs, PyObject* state, PyObject* home);

PyObject* program_text(PyObject* program);
// The inputs and the state, as (name, slot, dtype, shape, stop_gradient), and the ops' names.
PyObject* describe_program(PyObject* program);
PyObject* program_for_test(PyObject* program);
// With other outputs, and without the inputs that are not in the list of names.
PyObject* program_for_run(PyObject* program, PyObject* given, PyObject* outputs);

PyObject* program_to_json(PyObject* program);
PyObject* program_from_json(PyObject* text);
PyObject* seal_json(PyObject* content);
PyObject* unseal_json(PyObject* text);
// The content of PREFIX.json, and a dict of the tensors that were saved with it.
PyObject* open_bundle(PyObject* prefix, PyObject* device);

}  // namespace gs::python
