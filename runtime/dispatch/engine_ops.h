// The few registry ops that autograd itself calls. The generated code defines them.
#pragma once

#include <optional>

#include "runtime/tensor/tensor.h"

namespace gs::ops {

// NOLINTBEGIN(readability-redundant-declaration): the public header declares them too.
Tensor add(const Operand& x, const Operand& y);
Tensor add_(const Tensor& x, const Operand& y);
Tensor any(const Tensor& x, const std::optional<Ints>& axis, bool keepdim);
Tensor assign(const Tensor& x);
Tensor cast(const Tensor& x, DType dtype);
Tensor copy(const Tensor& x, const Tensor& value, bool blocking);
Tensor copy_(const Tensor& x, const Tensor& value, bool blocking);
Tensor divide(const Operand& x, const Operand& y);
Tensor expand(const Tensor& x, const Ints& shape);
Tensor fill_(const Tensor& x, Scalar value);
Tensor full(const Ints& shape, Scalar fill_value, const std::optional<DType>& dtype);
Tensor isnan(const Operand& x);
Tensor where(const Operand& condition, const Operand& x, const Operand& y);
Tensor _strided(const Tensor& x, const Ints& shape, const Ints& strides, int64_t offset);
Tensor _sum_to(const Tensor& x, const Ints& shape);
// NOLINTEND(readability-redundant-declaration)

}  // namespace gs::ops
