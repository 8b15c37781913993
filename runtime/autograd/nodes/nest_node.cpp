#include "runtime/autograd/nodes/nest_node.h"

#include <algorithm>
#include <numeric>

#include "generated/ops_for_runtime.h"

namespace gs {
namespace {

RowShape rows_of(const LoopShape& loops) {
  AxisSet axes;
  for (size_t i = 0; i < loops.sizes.size(); ++i) axes[i] = loops.axis_of[i] == 1;
  return {loops.sizes, axes};
}

// The shapes through which a tensor passes as it is split. With the pattern `... (2 h) t`, the
// leading axes [n] and the op's axes t, s and h, they are:
//
//   factored    [n, 2, h, t]
//   sorted      [2, n, t, h]     by the permutation `order`
//   component   [n, t, 1, h]
struct Splitting {
  Splitting(const LoopShape& loops, size_t tensor, const Dims& shape) {
    const Pattern& pattern = loops.pattern(tensor);
    component = factored = Dims(shape.begin(), shape.end() - pattern.rank());
    const size_t leading = factored.size();
    Dims ranks(leading, 1);
    for (size_t i = 0; i < loops.patterns->names.size(); ++i) component.push_back(1);
    for (const Pattern::Factor& factor : pattern.factors()) {
      factored.push_back(loops.size_of(factor));
      ranks.push_back(factor.axis == 0 ? 0 : 1 + factor.axis);
      if (factor.axis != 0) component[leading + factor.axis - 1] = factored.back();
    }
    order = inverse = Dims(ranks.size(), 0);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](int64_t a, int64_t b) { return ranks[a] < ranks[b]; });
    for (const int64_t axis : order) {
      inverse[axis] = static_cast<int64_t>(sorted.size());
      sorted.push_back(factored[axis]);
    }
  }

  Dims factored;
  Dims order;
  Dims inverse;
  Dims sorted;
  Dims component;
};

}  // namespace

NestNode::NestNode(const char* op, const Nest& nest)
    : RowwiseNode(op, nest.dtype(), rows_of(nest.loops())), nest_(nest) {}

void NestNode::run(const NestKernel& kernel, Gradients& grads,
                   std::initializer_list<NestSource> sources,
                   std::initializer_list<size_t> inputs) const {
  SmallVector<Tensor, 4> gradients;
  ArrayList parts;
  for (const size_t input : inputs) {
    Tensor& gradient = gradients.emplace_back();
    if (grads.wants(input))
      gradient = grads.allocate(input, nullptr, grads.input_shape(input), dtype(), nest_.place());
    nest_.append_parts(gradient.defined() ? gradient.array() : Array(), input, parts);
  }
  launch_nest(kernel, nest_.task(sources, parts));
  Tensor* gradient = gradients.begin();
  for (const size_t input : inputs) grads.give(input, std::move(*gradient++));
}

TensorList NestNode::split(const Tensor& value, size_t tensor) const {
  const Splitting shapes(nest_.loops(), tensor, value.shape());
  const Tensor sorted = ops::transpose(ops::reshape(value, shapes.factored), shapes.order);
  const size_t count = nest_.loops().pattern(tensor).component_count();
  if (count == 1) return {ops::reshape(sorted, shapes.component)};
  Dims stacked{static_cast<int64_t>(count)};
  stacked.append(shapes.component.begin(), shapes.component.end());
  return ops::unbind(ops::reshape(ops::contiguous(sorted), stacked), 0);
}

Tensor NestNode::joined(Gradients& grads, size_t input, const TensorList& components) const {
  const Splitting shapes(nest_.loops(), input, grads.input_shape(input));
  TensorList sums;
  for (const Tensor& component : components) {
    const Dims shape = broadcast_shapes(component.shape(), shapes.component);
    const Tensor whole = component.shape() == shape ? component : ops::expand(component, shape);
    sums.push_back(shape == shapes.component ? whole : ops::_sum_to(whole, shapes.component));
  }
  const Tensor sorted =
      ops::reshape(sums.size() == 1 ? sums[0] : ops::stack(sums, 0), shapes.sorted);
  return ops::reshape(ops::transpose(sorted, shapes.inverse), grads.input_shape(input));
}

Tensor NestNode::expand_along(const Operand& value, Axes axes) const {
  const Tensor tensor = value.is_tensor() ? value.tensor() : widen(value);
  const Dims shape = broadcast_shapes(tensor.shape(), nest_.loops().along(axes));
  return tensor.shape() == shape ? tensor : ops::expand(tensor, shape);
}

Tensor NestNode::positions(size_t axis) const {
  return ops::reshape(ops::arange(0, Scalar(nest_.length(axis)), 1, DType::Int64),
                      nest_.loops().along(1U << axis));
}

Tensor NestNode::drawn_again(size_t draw) const {
  const NestSource& source = nest_.draw(draw);
  std::vector<RandomState> starts{source.start};
  const RandomTape replay(starts, RandomTape::Mode::Replay);
  return ops::rand(nest_.loops().along(source.axes), compute_dtype(dtype()));
}

Tensor NestNode::input_integers(size_t input) {
  const Source saved = input_source(input);
  if (saved.array == nullptr) return retyped(saved.number, DType::Int64);
  return retyped(saved_input(input), DType::Int64);
}

Tensor NestNode::retyped(const Operand& value, DType dtype) {
  if (!value.is_tensor()) return ops::full({}, value.scalar(), dtype);
  return value.tensor().dtype() == dtype ? value.tensor() : ops::cast(value.tensor(), dtype);
}

}  // namespace gs
