// What the profiler has recorded and what a graph holds, as plain Python values.
#pragma once

#include "python/native/base/object.h"

namespace gs::python {

void start_profiler();
// A list of (name, phase, thread, begin, end).
PyObject* stop_profiler();

// Gives (nodes, ends). The nodes are those that the roots lead to, each as (op, line, is_leaf,
// outputs, edges, saved). There is an end for each of the `marked` tensors. Edges and ends are
// (node, output), or None for what is not in the graph.
PyObject* describe_graph(PyObject* roots, PyObject* marked);

}  // namespace gs::python
