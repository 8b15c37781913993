// A batched product in which a factor is broadcast along batch axes. Done directly, the gradient of
// that factor would be one matrix for each position of the batch, to be summed afterwards. If those
// axes are folded into the other factor's rows or columns, the gradient's GEMM does the summing:
//
//   [M, K] @ [B, K, N]   becomes   [M, K] @ [K, B * N]
#include <algorithm>

#include "generated/ops_for_composites.h"
#include "kernels/matmul/shapes.h"

namespace gs::composites {
namespace {

// Folding copies the factors and the result, so it pays only if the gradients that it avoids are
// much larger than those.
bool is_worth_folding(const Tensor& x, const Tensor& y, const Dims& result) {
  constexpr double kNegligibleElements = 1 << 16;
  const auto size = [](auto begin, auto end) {
    double product = 1;
    for (auto each = begin; each != end; ++each) product *= static_cast<double>(*each);
    return product;
  };
  const auto matrix = [&](const Dims& shape) { return size(shape.end() - 2, shape.end()); };
  const double batch = size(result.begin(), result.end() - 2);
  const double held = static_cast<double>(x.numel() + y.numel()) + batch * matrix(result);
  return x.numel() > 0 && y.numel() > 0 &&
         batch * (matrix(x.shape()) + matrix(y.shape())) > 2 * held + kNegligibleElements;
}

Tensor with_rank(const Tensor& x, size_t rank) {
  Dims shape(rank - x.ndim(), 1);
  shape.append(x.shape().begin(), x.shape().end());
  return ops::reshape(x, shape);
}

Ints joined(std::initializer_list<Ints> parts) {
  Ints all;
  for (const Ints& part : parts) all.append(part.begin(), part.end());
  return all;
}

Ints sizes_on(const Dims& shape, const Ints& axes) {
  Ints sizes;
  for (const int64_t axis : axes) sizes.push_back(shape[axis]);
  return sizes;
}

// Reshapes `x` to one matrix for each position of the `shared` axes. The axes `down` become its
// rows, and the axes `across` its columns.
Tensor as_matrices(const Tensor& x, const Ints& shared, const Ints& down, const Ints& across) {
  Ints shape = sizes_on(x.shape(), shared);
  shape.push_back(numel_of(sizes_on(x.shape(), down)));
  shape.push_back(numel_of(sizes_on(x.shape(), across)));
  return ops::reshape(ops::transpose(x, joined({shared, down, across})), shape);
}

}  // namespace

Tensor _broadcast_matmul(const Tensor& x, const Tensor& y, bool transpose_x, bool transpose_y) {
  const Dims result = shapes::matrix_product(x, y, {}, transpose_x, transpose_y).shape;
  if (!is_worth_folding(x, y, result)) return ops::_matmul(x, y, {}, transpose_x, transpose_y);

  const Tensor a = with_rank(x, result.size());
  const Tensor b = with_rank(y, result.size());
  const auto last = static_cast<int64_t>(result.size()) - 1;
  Ints shared;
  Ints only_a;
  Ints only_b;
  for (int64_t axis = 0; axis < last - 1; ++axis) {
    const int64_t in_a = a.shape()[axis];
    (in_a == b.shape()[axis] ? shared : in_a == 1 ? only_b : only_a).push_back(axis);
  }
  const auto rows = [&](bool transpose) { return Ints(Dims(1, transpose ? last : last - 1)); };
  const auto columns = [&](bool transpose) { return rows(!transpose); };
  const Tensor left = as_matrices(a, shared, joined({only_a, rows(transpose_x)}),
                                  joined({only_b, columns(transpose_x)}));
  const Tensor right = as_matrices(b, shared, joined({only_a, rows(transpose_y)}),
                                   joined({only_b, columns(transpose_y)}));

  const Ints order = joined({shared, only_a, rows(false), only_b, columns(false)});
  Ints back = order;
  for (int64_t position = 0; position <= last; ++position) back[order[position]] = position;
  const Tensor product = ops::_matmul(left, right, {}, false, false);
  return ops::assign(ops::transpose(ops::reshape(product, sizes_on(result, order)), back));
}

}  // namespace gs::composites
