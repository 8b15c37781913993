#include "runtime/tensor/tensor.h"

namespace gs {

void TensorImpl::destroy(TensorImpl* impl) noexcept { delete impl; }

Tensor::Tensor(Array array) : impl_(make_ref<TensorImpl>(std::move(array))) {}

Tensor::Tensor(const Array& source, const Geometry& geometry)
    : impl_(make_ref<TensorImpl>(source, geometry)) {}

Tensor Tensor::share(TensorImpl& impl) {
  Tensor tensor;
  tensor.impl_ = Ref<TensorImpl>::share(&impl);
  return tensor;
}

Tensor Tensor::allocate(const Dims& shape, DType dtype, Place place) {
  Tensor tensor;
  tensor.impl_ = make_ref<TensorImpl>(shape, dtype, place);
  return tensor;
}

}  // namespace gs
