// Chooses between the CPU's kernel for a graph's messages and the steps that serve everywhere.
#include "generated/ops_for_composites.h"

namespace gs::composites {

Tensor _sum_messages(const Tensor& x, const Tensor& weight, const Tensor& sources,
                     const Tensor& destinations, int64_t rows) {
  if (x.place().is_cpu()) return ops::_gather_add(x, weight, sources, destinations, rows);
  Tensor messages = ops::_take(x, {sources}, {0}, false);
  if (weight.defined())
    messages = ops::multiply(messages, ops::reshape(weight, {weight.numel(), 1}));
  return ops::_scatter_add(messages, {destinations}, {rows, x.shape().back()}, {0}, false);
}

}  // namespace gs::composites
