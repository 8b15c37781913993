#include "runtime/core/array.h"

#include <utility>

namespace gs {
namespace {

// The lowest and highest element offsets of a geometry that is not empty.
std::pair<int64_t, int64_t> extent(const Geometry& geometry) {
  int64_t low = geometry.offset;
  int64_t high = geometry.offset;
  for (size_t axis = 0; axis < geometry.shape.size(); ++axis) {
    const int64_t reach = (geometry.shape[axis] - 1) * geometry.strides[axis];
    (reach < 0 ? low : high) += reach;
  }
  return {low, high};
}

Ref<Storage> storage_for(const Dims& shape, DType dtype, Place place) {
  return Storage::allocate(static_cast<size_t>(checked_numel(shape) * item_size(dtype)), place);
}

}  // namespace

Array::Array(const Dims& shape, DType dtype, Place place)
    : storage_(storage_for(shape, dtype, place)),
      geometry_(Geometry::contiguous(shape)),
      numel_(numel_of(shape)),
      dtype_(dtype) {}

Array::Array(Ref<Storage> storage, Geometry geometry, DType dtype)
    : storage_(std::move(storage)),
      geometry_(std::move(geometry)),
      numel_(numel_of(geometry_.shape)),
      dtype_(dtype),
      contiguous_(geometry_.is_contiguous()) {}

bool Array::may_overlap(const Array& other) const {
  if (!shares_storage(other) || numel_ == 0 || other.numel_ == 0) return false;
  const auto [low, high] = extent(geometry_);
  const auto [other_low, other_high] = extent(other.geometry_);
  return low <= other_high && other_low <= high;
}

}  // namespace gs
