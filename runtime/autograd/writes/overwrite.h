// The node for a write that replaces one region of a base. write.h has a worked example.
#pragma once

#include "runtime/autograd/nodes/node.h"

namespace gs {

// Returns the history that the base has after the write. `region` is where the write would lie if
// the base were contiguous, and `source` is the history of the new values.
Edge overwritten(const char* op, const Tensor& base, Geometry region, Edge source);

// Whether the last `count` writes that changed the base's history are all known to have missed
// `region`. False may also mean that it cannot be told.
bool writes_missed(const Tensor& base, uint64_t count, const Geometry& region);

}  // namespace gs
