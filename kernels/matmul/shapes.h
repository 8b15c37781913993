// The shape rules of matrix products.
#pragma once

#include "kernels/shapes/common.h"

namespace gs::shapes {

// Checks that `x` and `y` have at least two axes, that their inner sizes match once they are
// transposed as asked, and that their batch axes broadcast. It gives [batch..., m, n] in the
// promoted dtype. `bias` may be undefined, and otherwise must broadcast to that shape.
Meta matrix_product(const Tensor& x, const Tensor& y, const Tensor& bias, bool transpose_x,
                    bool transpose_y);

}  // namespace gs::shapes
