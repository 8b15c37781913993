// The functions of `gradsmith._C` that trace programs. Python holds a recorder as a mode: see
// python/native/ops/modes.h.
#pragma once

#include "python/native/base/object.h"

namespace gs::python {

// `style` is "rehearse" for `Recorder::Style::Trace`, or "declare" for `Static`.
PyObject* make_recorder(PyObject* style);
PyObject* copy_recorder(PyObject* recorder, PyObject* for_test);
// Returns the style of this thread's recorder, or None if there is none.
PyObject* recording_style();
// Calls the function with all recorders suspended.
PyObject* unrecorded(PyObject* function);
// Calls `Recorder::fail_unsupported`, if this thread is being traced.
void give_up(PyObject* reason);
void set_trains(PyObject* recorder, PyObject* trains);
PyObject* take_ran_backward(PyObject* recorder);
// Ends the recording. Returns why the program does not match the traced code, or "" if it does.
PyObject* finish_recorder(PyObject* recorder);

void add_input(PyObject* recorder, PyObject* sample, PyObject* name, PyObject* shape);
// Returns the slot of a tensor or a Size. A tensor that is new to the recorder gets a slot if
// `takes_in` is true, and otherwise the result is None.
PyObject* slot_of(PyObject* recorder, PyObject* object, PyObject* takes_in);
// Returns the inputs, the state and the results, as three dicts by slot. With `held_only`, they
// have only the tensors that have a Python object.
PyObject* recorded_tensors(PyObject* recorder, PyObject* held_only);
// Returns the number of slots plus that of instructions, which grows with every change.
PyObject* recorded_length(PyObject* recorder);
// Returns the program so far, with these slots as its outputs and these names for its state.
PyObject* recorded_program(PyObject* recorder, PyObject* outputs, PyObject* names);

// These trace arithmetic and comparisons. At least one of the two operands is a Size.
PyObject* calculate_size(PyObject* left, PyObject* operation, PyObject* right);
PyObject* compare_size(PyObject* left, PyObject* relation, PyObject* right);
// Returns the only element of a tensor as a Size, which each run computes afresh.
PyObject* follow_item(PyObject* tensor);
// Returns a copy of a PyLayer's result, through which a backward pass raises.
PyObject* without_gradient(PyObject* tensor, PyObject* sources, PyObject* name);
PyObject* is_variable(PyObject* tensor);
PyObject* has_gradient_hooks(PyObject* tensor);

}  // namespace gs::python
