#include "runtime/tensor/array.h"

#include <algorithm>
#include <utility>

namespace gs {
namespace {

// The addresses of the first and last byte of an array, which must not be empty.
Extent addresses_of(const Array& array) {
  const auto start = reinterpret_cast<intptr_t>(array.storage().data());
  const Extent elements = array.geometry().extent();
  const int64_t size = item_size(array.dtype());
  return {start + elements.low * size, start + (elements.high + 1) * size - 1};
}

}  // namespace

[[gnu::flatten]] Array::Array(const Dims& shape, DType dtype, Place place)
    : geometry_{shape, shape, 0}, numel_(checked_numel(shape)), dtype_(dtype) {
  // This repeats `Geometry::contiguous`, since the call would cost every op as much as the loop
  // does.
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    geometry_.strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  storage_ = Storage::allocate(static_cast<size_t>(numel_ * item_size(dtype)), place);
}

Array::Array(Ref<Storage> storage, Geometry geometry, DType dtype, bool read_only)
    : storage_(std::move(storage)),
      geometry_(std::move(geometry)),
      numel_(numel_of(geometry_.shape)),
      dtype_(dtype),
      contiguous_(geometry_.is_contiguous()),
      read_only_(read_only) {}

[[gnu::flatten]] Array::Array(const Array& source, const Geometry& geometry)
    : storage_(source.storage_),
      geometry_(geometry),
      numel_(numel_of(geometry.shape)),
      dtype_(source.dtype_),
      contiguous_(geometry.is_contiguous()),
      read_only_(source.read_only_) {}

bool Array::overlaps_in_memory(const Array& other) const {
  if (numel_ == 0 || other.numel_ == 0) return false;
  if (shares_storage(other) && dtype_ == other.dtype_)
    return geometry_.may_overlap(other.geometry_);
  return addresses_of(*this).intersects(addresses_of(other));
}

}  // namespace gs
