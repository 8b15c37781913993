// The shape rules of matrix products.
#include "kernels/matmul/shapes.h"
#include "runtime/base/message.h"

namespace gs::shapes {

Meta matrix_product(const Tensor& x, const Tensor& y, const Tensor& bias, bool transpose_x,
                    bool transpose_y) {
  if (x.ndim() < 2 || y.ndim() < 2) {
    fail<ValueError>("needs matrices, got shapes {} and {}", x.shape(), y.shape());
  }
  const int64_t* const x_matrix = x.shape().end() - 2;
  const int64_t* const y_matrix = y.shape().end() - 2;
  const int64_t x_inner = x_matrix[transpose_x ? 0 : 1];
  const int64_t y_inner = y_matrix[transpose_y ? 1 : 0];
  if (x_inner != y_inner) {
    fail<ValueError>("cannot multiply shapes {}{} and {}{}: the inner sizes are {} and {}",
                     x.shape(), transpose_x ? " (transposed)" : "", y.shape(),
                     transpose_y ? " (transposed)" : "", x_inner, y_inner);
  }
  Meta meta{broadcast_shapes({x.shape().begin(), x_matrix}, {y.shape().begin(), y_matrix}),
            promote_types(x.dtype(), y.dtype())};
  meta.shape.push_back(x_matrix[transpose_x ? 1 : 0]);
  meta.shape.push_back(y_matrix[transpose_y ? 0 : 1]);
  if (bias.defined()) {
    if (!broadcasts_to(bias.shape(), meta.shape)) {
      fail<ValueError>("a bias of shape {} does not fit a product of shape {}", bias.shape(),
                       meta.shape);
    }
    meta.dtype = promote_types(meta.dtype, bias.dtype());
  }
  return meta;
}

}  // namespace gs::shapes
