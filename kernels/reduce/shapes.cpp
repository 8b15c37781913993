// The shape rules of reductions.
#include "kernels/reduce/shapes.h"
#include "runtime/base/message.h"

namespace gs::shapes {

Meta reduced(const Tensor& x, const std::optional<Ints>& axis, bool keepdim) {
  const AxisSet axes = normalize_axes(axis, x.ndim());
  Meta meta{{}, x.dtype()};
  for (size_t i = 0; i < x.ndim(); ++i) {
    if (!axes[i] || keepdim) meta.shape.push_back(axes[i] ? 1 : x.shape()[i]);
  }
  return meta;
}

Meta accumulated(const Tensor& x, const std::optional<Ints>& axis, bool keepdim) {
  Meta meta = reduced(x, axis, keepdim);
  if (!is_float(meta.dtype)) meta.dtype = DType::Int64;
  return meta;
}

Meta reduced_to(const Tensor& x, const std::optional<Ints>& axis, bool keepdim, DType dtype) {
  return {reduced(x, axis, keepdim).shape, dtype};
}

Meta extremum(const Tensor& x, const std::optional<Ints>& axis, bool keepdim) {
  const AxisSet axes = normalize_axes(axis, x.ndim());
  for (size_t i = 0; i < x.ndim(); ++i) {
    if (axes[i] && x.shape()[i] == 0) {
      fail<ValueError>("axis {} of shape {} is empty, so it has no extreme value", i, x.shape());
    }
  }
  return reduced(x, axis, keepdim);
}

Meta extremum_index(const Tensor& x, const std::optional<int64_t>& axis, bool keepdim,
                    DType dtype) {
  if (dtype != DType::Int32 && dtype != DType::Int64) {
    fail<TypeError>("'dtype' must be int32 or int64, got {}", dtype);
  }
  Meta meta = extremum(x, axis ? std::optional<Ints>(*axis) : std::nullopt, keepdim);
  if (dtype == DType::Int32 && x.numel() > 0 && x.numel() / numel_of(meta.shape) > INT32_MAX) {
    fail<ValueError>("the indices of shape {} do not fit in int32", x.shape());
  }
  meta.dtype = dtype;
  return meta;
}

Meta summed_to(const Tensor& x, const Ints& shape) {
  if (!broadcasts_to(shape, x.shape())) {
    fail<ValueError>("shape {} does not broadcast to {}", shape, x.shape());
  }
  return {shape, x.dtype()};
}

Meta one_for_each(const TensorList& tensors, double p) {
  if (!(p > 0)) fail<ValueError>("p must be positive, got {}", p);
  DType dtype = DType::Float32;
  for (const Tensor& each : tensors) dtype = promote_types(dtype, compute_dtype(each.dtype()));
  return {{std::ssize(tensors)}, dtype};
}

}  // namespace gs::shapes
