// The history of a base in which one region was replaced.
#pragma once

#include "runtime/autograd/nodes/node.h"

namespace gs {

// The base's next history. `region` lies in a contiguous tensor of the base's shape, and `source`
// leads to the new values.
Edge overwritten(const char* op, const Tensor& base, Geometry region, Edge source);

// Whether the base's latest writes with history, `count` of them, certainly all missed a region.
bool writes_missed(const Tensor& base, uint64_t count, const Geometry& region);

}  // namespace gs
