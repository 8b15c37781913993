// What the profiler has recorded and what a graph holds, as plain Python values.
#pragma once

#include "python/native/base/object.h"

namespace gs::python {

void start_profiler();
// Stops the profiler, and returns a list of (name, phase, thread, begin, end).
PyObject* stop_profiler();

// Returns (nodes, ends). `nodes` are those that the roots lead to, each as (op, line, is_leaf,
// outputs, edges, saved). `ends` has the history of each of the `marked` tensors. An edge or an end
// is (node, output), or None if it is not in the graph.
PyObject* describe_graph(PyObject* roots, PyObject* marked);

}  // namespace gs::python
