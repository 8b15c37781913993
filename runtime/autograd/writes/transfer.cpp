#include "runtime/autograd/writes/transfer.h"

#include "generated/ops_for_runtime.h"

namespace gs {

Tensor transfer(const Tensor& x, Place place, DType dtype) {
  if (x.place() == place) return x.dtype() == dtype ? x : ops::cast(x, dtype);
  // `copy` reads only the shape, dtype and place of its first argument.
  Geometry repeated = Geometry::contiguous(x.shape());
  std::fill(repeated.strides.begin(), repeated.strides.end(), 0);
  return ops::copy(Tensor(Array({}, dtype, place), repeated), x, true);
}

}  // namespace gs
