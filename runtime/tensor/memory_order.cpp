#include "runtime/tensor/memory_order.h"

#include <algorithm>
#include <cstdlib>

namespace gs {

Dims memory_order(const Geometry& geometry) {
  const auto step = [&](int64_t axis) {
    return geometry.shape[axis] > 1 ? std::abs(geometry.strides[axis]) : 0;
  };
  Dims order;
  bool moves = false;
  for (int64_t axis = 0; axis < std::ssize(geometry.shape); ++axis) {
    order.push_back(axis);
    // An insertion sort that passes over the axes which keep their positions.
    for (int64_t at = axis, before = axis - 1; step(axis) != 0 && before >= 0; --before) {
      if (step(order[before]) == 0) continue;
      if (step(order[before]) >= step(axis)) break;
      std::swap(order[before], order[std::exchange(at, before)]);
      moves = true;
    }
  }
  return moves ? order : Dims();
}

Geometry permuted(const Geometry& geometry, const Dims& order) {
  if (order.empty()) return geometry;
  const auto lead = static_cast<int64_t>(order.size() - geometry.shape.size());
  Geometry result{.offset = geometry.offset};
  for (const int64_t axis : order) {
    result.shape.push_back(axis < lead ? 1 : geometry.shape[axis - lead]);
    result.strides.push_back(axis < lead ? 0 : geometry.strides[axis - lead]);
  }
  return result;
}

Dims permuted(const Dims& shape, const Dims& order) {
  return permuted(Geometry{shape, shape}, order).shape;
}

bool has_own_order(const Array& array, const Dims& shape) {
  if (array.shape() != shape) return false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (array.strides()[axis] == 0 && shape[axis] > 1) return false;
  }
  return true;
}

bool is_dense(const Array& array) {
  return array.is_contiguous() ||
         permuted(array.geometry(), memory_order(array.geometry())).is_contiguous();
}

Array allocate_in_order(const Dims& shape, DType dtype, Place place, const Dims& order) {
  if (order.empty()) return {shape, dtype, place};
  const Array stored(permuted(shape, order), dtype, place);
  Geometry geometry{shape, shape};
  for (size_t i = 0; i < order.size(); ++i) geometry.strides[order[i]] = stored.strides()[i];
  return stored.with_geometry(geometry);
}

}  // namespace gs
