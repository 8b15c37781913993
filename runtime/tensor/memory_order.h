// The order in which an array's axes lie in memory. Kernels walk their operands in that order, and
// the result of an elementwise op gets the order of its inputs, so a transpose costs no copy.
#pragma once

#include "runtime/tensor/array.h"

namespace gs {

// Lists the axes from the largest stride to the smallest, or returns nothing if they are in that
// order already. An axis of size 1 or stride 0 keeps its position.
Dims memory_order(const Geometry& geometry);

// Puts the axes in an order. A geometry with fewer axes is first given leading ones of size 1.
Geometry permuted(const Geometry& geometry, const Dims& order);
inline Array permuted(const Array& array, const Dims& order) {
  return order.empty() ? array : array.with_geometry(permuted(array.geometry(), order));
}
Dims permuted(const Dims& shape, const Dims& order);

// Whether the array has this shape and no broadcast axis, so that its order says something.
bool has_own_order(const Array& array, const Dims& shape);
// Whether the elements fill a range of memory, in any order of the axes.
bool is_dense(const Array& array);

// Allocates a dense array whose axes lie in this order. With no order it is contiguous.
Array allocate_in_order(const Dims& shape, DType dtype, Place place, const Dims& order);

}  // namespace gs
