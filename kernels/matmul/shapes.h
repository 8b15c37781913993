// The shape rules of matrix products.
#pragma once

#include "kernels/shapes/common.h"

namespace gs::shapes {

Meta matrix_product(const Tensor& x, const Tensor& y, const Tensor& bias, bool transpose_x,
                    bool transpose_y);

}  // namespace gs::shapes
