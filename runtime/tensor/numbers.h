// Moves plain numbers into and out of tensors.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/tensor/copy.h"
#include "runtime/tensor/tensor.h"

namespace gs {

// Throws ValueError if an integer dtype would lose more of the number than its fraction.
void check_fits(Scalar value, DType dtype);

// Makes an array on the host from values in row-major order. With no dtype, it takes the default
// dtype of the highest kind among the values.
Array from_numbers(std::span<const Scalar> values, const Dims& shape,
                   std::optional<DType> dtype = std::nullopt);
std::vector<Scalar> to_numbers(const Array& array);

// The value of a tensor with one element.
Scalar item(const Tensor& tensor);

inline Tensor to_tensor(const std::vector<Scalar>& values, const Dims& shape,
                        std::optional<DType> dtype = std::nullopt) {
  return Tensor(placed_on(from_numbers(values, shape, dtype), default_place()));
}

}  // namespace gs
