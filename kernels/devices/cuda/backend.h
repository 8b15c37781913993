// The CUDA kernels that implement `Backend`, whose functions runtime/tensor/device.h describes.
// They are defined in kernels/copy and kernels/reduce.
#pragma once

#include "runtime/tensor/array.h"

namespace gs::cuda {

void copy(const Array& from, const Array& to);
void fill(const Array& to, Scalar value);
int64_t count_set(const Array& mask);
Array checksum(const Storage& storage);
void expect_same(const Array& a, const Array& b, const std::function<std::string()>& complaint);

}  // namespace gs::cuda
