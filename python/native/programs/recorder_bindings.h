// The module's functions that record programs. A recorder is a mode, as in modes.h.
#pragma once

#include "python/native/base/object.h"

namespace gs::python {

// The style is "rehearse" or "declare".
PyObject* make_recorder(PyObject* style);
PyObject* copy_recorder(PyObject* recorder, PyObject* for_test);
// The style of the one that records on this thread, or None.
PyObject* recording_style();
// Calls the function with no recorder looking.
PyObject* unrecorded(PyObject* function);
void give_up(PyObject* reason);
void set_trains(PyObject* recorder, PyObject* trains);
PyObject* take_ran_backward(PyObject* recorder);
// Gives why the program cannot stand for the code, or "".
PyObject* finish_recorder(PyObject* recorder);

void add_input(PyObject* recorder, PyObject* sample, PyObject* name, PyObject* shape);
// Of a tensor or a Size. None for a tensor that is new, unless it `takes_in`.
PyObject* slot_of(PyObject* recorder, PyObject* object, PyObject* takes_in);
// The inputs, the state and the results, as dicts by slot. With `held_only`, those that Python has.
PyObject* recorded_tensors(PyObject* recorder, PyObject* held_only);
// The number of slots and instructions, which grows with every change.
PyObject* recorded_length(PyObject* recorder);
// With these slots for outputs, and these names for the state.
PyObject* recorded_program(PyObject* recorder, PyObject* outputs, PyObject* names);

// One of the two operands is a Size.
PyObject* calculate_size(PyObject* left, PyObject* operation, PyObject* right);
PyObject* compare_size(PyObject* left, PyObject* relation, PyObject* right);
// The one element of a tensor, as a Size of the recorder that is at work.
PyObject* follow_item(PyObject* tensor);
// The tensor's values with a history that refuses a pass, since it comes from a PyLayer.
PyObject* without_gradient(PyObject* tensor, PyObject* sources, PyObject* name);
PyObject* is_variable(PyObject* tensor);
PyObject* has_gradient_hooks(PyObject* tensor);

}  // namespace gs::python
