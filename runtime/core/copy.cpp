#include "runtime/core/copy.h"

namespace gs {

void copy_array(const Array& from, const Array& to) {
  if (from.is_same_as(to)) return;
  if (from.may_overlap(to)) return copy_array(clone(from), to);
  backend(to.place().kind).copy(from, to);
}

Array clone(const Array& array) { return clone(array, array.dtype()); }

Array clone(const Array& array, DType dtype) {
  Array copy(array.shape(), dtype, array.place());
  backend(copy.place().kind).copy(array, copy);
  return copy;
}

}  // namespace gs
