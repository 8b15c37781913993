#include "runtime/autograd/nodes/rowwise_node.h"

#include <algorithm>

#include "generated/ops_for_runtime.h"

namespace gs {

Tensor RowwiseNode::element_grad(Gradients& grads, size_t output) const {
  const Tensor& gradient = grads.output(output);
  if (gradient.shape() == rows_.whole()) return gradient;
  return ops::divide(widen(gradient), rows_.length());
}

Tensor RowwiseNode::undivided_grad(Gradients& grads, size_t output) const {
  const Tensor& gradient = grads.output(output);
  if (gradient.shape() == rows_.whole()) return gradient;
  const PlaceScope scope(gradient.place());
  const Tensor is_first = ops::full(rows_.one_row(), false, DType::Bool);
  ops::fill_(Tensor(is_first.array(), Geometry()), true);
  return ops::where(is_first, gradient, 0);
}

void RowwiseNode::run(const RowwiseKernel& kernel, Gradients& grads,
                      std::initializer_list<Source> sources,
                      std::initializer_list<size_t> results) const {
  const Place place = outputs()[0].place;
  RowwiseTask task{compute_dtype(dtype()), &rows_, sources};
  // The rowwise kernel itself can sum the gradient of such an input, as of a weight. Any other
  // input that is broadcast needs a loop nest.
  const auto is_shared_by_rows = [&](size_t input) {
    return rows_.count() > 1 && !rows_.varies_by_row(grads.input_shape(input)) &&
           rows_.whole().size() < kMaxRank;
  };
  task.sums = std::any_of(results.begin(), results.end(), [&](size_t input) {
    return needs_sum(grads, input, rows_.count() * rows_.length()) && !is_shared_by_rows(input);
  });
  const Array* const model = gradient_model(sources, rows_.whole());
  SmallVector<Tensor, 4> gradients;
  SmallVector<const Array*, 4> destinations;
  for (const size_t input : results) {
    Tensor& gradient = gradients.emplace_back();
    if (!grads.wants(input)) {
      destinations.push_back(nullptr);
      continue;
    }
    if (task.sums) {
      const bool is_final = grads.input_shape(input) == rows_.whole();
      gradient = grads.allocate(input, model, grads.input_shape(input),
                                is_final ? dtype() : task.compute, place);
    } else if (is_shared_by_rows(input)) {
      // The kernel sums groups of rows, and the engine adds up those few partial sums.
      task.summed |= 1U << destinations.size();
      task.rows_per_sum = rows_per_sum(rows_, place);
      Dims shape{(rows_.count() + task.rows_per_sum - 1) / task.rows_per_sum};
      for (const int64_t size : rows_.one_row()) shape.push_back(size);
      gradient = Tensor::allocate(shape, task.compute, place);
    } else {
      // The terms of a long sum may be too small for a narrow float.
      const bool is_final = grads.input_shape(input) == rows_.whole();
      gradient =
          grads.allocate(input, model, rows_.whole(), is_final ? dtype() : task.compute, place);
    }
    destinations.push_back(&gradient.array());
  }
  task.outputs = {destinations.data(), destinations.size()};
  launch_rowwise(kernel, place, task);
  Tensor* gradient = gradients.begin();
  for (const size_t input : results) grads.give(input, std::move(*gradient++));
}

Tensor RowwiseNode::expand_to_rows(const Operand& value) const {
  const Tensor tensor = value.is_tensor() ? value.tensor() : widen(value);
  return tensor.shape() == rows_.whole() ? tensor : ops::expand(tensor, rows_.whole());
}

}  // namespace gs
