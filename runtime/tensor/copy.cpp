#include "runtime/tensor/copy.h"

#include "runtime/tensor/gpu.h"
#include "runtime/tensor/memory_order.h"

namespace gs {
namespace {

// Copies between places. Each element is transferred once, in the narrower of the two dtypes.
void copy_across(const Array& from, const Array& to) {
  const DType dtype = item_size(to.dtype()) < item_size(from.dtype()) ? to.dtype() : from.dtype();
  const Array sent = dense(from, dtype);
  const bool direct = to.is_contiguous() && to.dtype() == dtype && to.numel() == from.numel();
  const Array received = direct ? to : Array(from.shape(), dtype, to.place());
  gpu::driver().transfer(sent.bytes(), from.place(), received.bytes(), to.place(),
                         from.numel() * item_size(dtype));
  if (!direct) backend(to.place().kind).copy(received, to);
}

void copy_apart(const Array& from, const Array& to) {
  if (from.place() != to.place()) [[unlikely]]
    return copy_across(from, to);
  const auto copy = backend(to.place().kind).copy;
  if (to.is_contiguous() || to.numel() < 256) return copy(from, to);
  const Dims order = memory_order(to.geometry());
  copy(permuted(from, order), permuted(to, order));
}

}  // namespace

void copy_array(const Array& from, const Array& to) {
  if (from.is_same_as(to)) return;
  from.may_overlap(to) ? copy_apart(clone(from), to) : copy_apart(from, to);
}

Array clone(const Array& array) { return clone(array, array.dtype(), array.place()); }

Array clone(const Array& array, DType dtype) { return clone(array, dtype, array.place()); }

Array clone(const Array& array, DType dtype, Place place) {
  Array copy(array.shape(), dtype, place);
  copy_apart(array, copy);
  return copy;
}

Array dense(const Array& array, DType dtype) {
  return array.is_contiguous() && array.dtype() == dtype ? array : clone(array, dtype);
}

Array placed_on(const Array& array, Place place) {
  return array.place() == place ? array : clone(array, array.dtype(), place);
}

Staged::Staged(const Array& result, DType dtype)
    : result_(result),
      staged_(result.is_contiguous() && result.dtype() == dtype
                  ? result
                  : Array(result.shape(), dtype, result.place())) {}

void Staged::finish() const {
  if (!staged_.shares_storage(result_)) copy_apart(staged_, result_);
}

}  // namespace gs
