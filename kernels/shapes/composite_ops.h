// The registry ops that these composites call. The generated code defines them.
#pragma once

#include "runtime/dispatch/engine_ops.h"

namespace gs::ops {

Tensor concat(const TensorList& x, int64_t axis);
Tensor diagonal(const Tensor& x, int64_t offset, int64_t axis1, int64_t axis2);
Tensor multiply(const Operand& x, const Operand& y);
Tensor narrow(const Tensor& input, int64_t dim, int64_t start, int64_t length);
Tensor reshape(const Tensor& x, const Ints& shape);
Tensor squeeze(const Tensor& x, const std::optional<Ints>& axis);
Tensor transpose(const Tensor& x, const Ints& perm);
Tensor _add_per_channel(const Tensor& x, const Tensor& bias);
Tensor _as_dtype(const Tensor& x, DType dtype);
Tensor _attention_block(const Tensor& query, const Tensor& key, const Tensor& value,
                        const Tensor& mask, double dropout, const std::optional<int64_t>& diagonal,
                        double scale);
Tensor _conv_input_grad(const Tensor& y, const Tensor& weight, const std::optional<Ints>& size,
                        const Ints& extra, const Ints& stride, const Padding& padding,
                        const Ints& dilation, int64_t groups);
Tensor _matmul(const Tensor& x, const Tensor& y, const Tensor& bias, bool transpose_x,
               bool transpose_y);
Tensor _sum(const Tensor& x, const std::optional<Ints>& axis, bool keepdim);
Tensor _widen(const Tensor& x);

}  // namespace gs::ops
