#include "runtime/autograd/nodes/gradients.h"

#include <algorithm>
#include <utility>

#include "generated/ops_for_runtime.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/autograd/writes/transfer.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/elementwise.h"
#include "runtime/tensor/memory_order.h"
#include "runtime/tensor/prefetch_array.h"

namespace gs {
namespace {

bool is_writable(const Tensor& tensor) {
  return is_unshared(tensor) && is_dense(tensor.array()) &&
         (!requires_grad(tensor) || (is_grad_enabled() && !is_leaf(tensor)));
}

// A sum is widened before it gets a second term. In bfloat16, a sum of ones would stop at 256.
void widen(Tensor& sum) {
  const DType compute = compute_dtype(sum.dtype());
  if (sum.dtype() != compute) sum = ops::cast(sum, compute);
}

void add_to(Tensor& sum, const Tensor& term) {
  if (is_writable(sum)) {
    ops::add_(sum, term);
  } else {
    sum = ops::add(sum, term);
  }
}

// A held term may be added while a node runs its rule under the forward pass's `auto_cast`.
void add_held_to(Tensor& sum, Tensor& held) {
  const Suspension uncast([](const Interceptor& each) { return !each.sees_backward(); });
  add_to(sum, std::exchange(held, Tensor()));
}

// If `view` only reorders the axes of a contiguous tensor of this shape, or adds and drops some of
// size 1, this returns the view's gradient with the axes of that tensor.
std::optional<Geometry> unpermuted(const Geometry& gradient, const Geometry& view,
                                   const Dims& shape) {
  Geometry result = Geometry::contiguous(shape);
  result.offset = gradient.offset;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    size_t own = 0;
    while (own < view.shape.size() &&
           (view.shape[own] != shape[axis] || view.strides[own] != result.strides[axis])) {
      ++own;
    }
    if (own == view.shape.size()) return {};
    result.strides[axis] = gradient.strides[own];
  }
  return result;
}

}  // namespace

bool is_unshared(const Tensor& tensor) {
  const Storage& storage = tensor.array().storage();
  return tensor.impl()->use_count() == 1 && storage.use_count() == 1 && !storage.is_borrowed();
}

Tensor filled_like(const Output& meta, Scalar value) {
  const PlaceScope scope(meta.place);
  return ops::full(meta.shape, value, meta.dtype);
}

Tensor required_gradient(Tensor gradient, const char* input) {
  if (!gradient.defined()) {
    fail<RuntimeError>("its 'backward' gave None for '{}', which needs a gradient", input);
  }
  return gradient;
}

void GradientSum::add(Tensor gradient) {
  if (gradient.shape() != meta->shape) {
    if (!broadcasts_to(meta->shape, gradient.shape())) {
      fail<RuntimeError>("got a gradient of shape {} for an input of shape {}", gradient.shape(),
                         meta->shape);
    }
    // The gradient is widened first, so that the sum neither rounds nor overflows in a narrower
    // dtype.
    if (item_size(gradient.dtype()) < item_size(meta->dtype)) {
      gradient = ops::cast(gradient, meta->dtype);
    }
    gradient = ops::_sum_to(gradient, meta->shape);
  }
  if (gradient.dtype() != meta->dtype && gradient.dtype() != compute_dtype(meta->dtype)) {
    gradient = ops::cast(gradient, compute_dtype(meta->dtype));
  }
  if (gradient.place() != meta->place) gradient = transfer(gradient, meta->place);

  if (!value.defined()) {
    value = std::move(gradient);
    return;
  }
  if (item_size(value.dtype()) == 2 && gradient.dtype() == value.dtype() && !held.defined() &&
      !requires_grad(value) && !requires_grad(gradient)) {
    held = std::move(gradient);
    return;
  }
  add_held();
  widen(value);
  if (is_float8(gradient.dtype())) widen(gradient);
  add_to(value, gradient);
}

void GradientSum::add_held() {
  if (!held.defined()) return;
  widen(value);
  add_held_to(value, held);
}

void GradientSum::add(const Geometry& view, Tensor gradient) {
  // A broadcast axis addresses the same elements many times, so it is summed over first.
  Geometry distinct = view;
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.strides[axis] == 0 && view.shape[axis] > 1) distinct.shape[axis] = 1;
  }
  if (distinct.shape != view.shape) gradient = ops::_sum_to(gradient, distinct.shape);
  if (gradient.place() != meta->place) gradient = transfer(gradient, meta->place);

  const bool covers_all = gradient.numel() == numel_of(meta->shape);
  if (covers_all && distinct.is_contiguous() && gradient.is_contiguous() && !is_grad_enabled()) {
    Geometry reshaped = Geometry::contiguous(meta->shape);
    reshaped.offset = gradient.array().geometry().offset;
    return add(Tensor(gradient.array(), reshaped));
  }
  if (covers_all && !is_grad_enabled()) {
    if (const auto geometry = unpermuted(gradient.array().geometry(), distinct, meta->shape)) {
      return add(Tensor(gradient.array(), *geometry));
    }
  }
  // On a GPU, a gradient that has its channels last must keep them so through a reshape, or each
  // norm and convolution would transpose it. The op copies only if no strides can express that.
  if (covers_all && !is_grad_enabled() && !meta->place.is_cpu() && !value.defined() &&
      distinct.is_contiguous() && is_dense(gradient.array())) {
    Tensor reshaped(ops::reshape(gradient, meta->shape).array());
    return add(std::move(reshaped));
  }
  const auto region = [&] {
    return ops::_strided(value, distinct.shape, distinct.strides, distinct.offset);
  };
  if (covers_all && !value.defined()) {
    value = Tensor::allocate(meta->shape, meta->dtype, gradient.place());
    ops::copy_(region(), gradient, true);
  } else {
    if (value.defined()) widen(value);
    make_writable();
    if (gradient.dtype() != value.dtype()) {  // Float8 never promotes.
      if (is_float8(gradient.dtype())) widen(gradient);
      if (is_float8(value.dtype())) widen(value);
    }
    const Tensor part = region();
    prefetch_next_part(part.array(), false);
    ops::add_(part, gradient);
  }
}

void GradientSum::settle() {
  if (const Ref<DeferredTerms> terms = std::move(deferred)) add(terms->evaluate(meta->shape));
}

void GradientSum::make_writable() {
  add_held();
  if (!value.defined()) {
    value = zeros_for(*meta);
  } else if (!value.is_contiguous() || !is_writable(value)) {
    value = ops::assign(value);
  }
}

void GradientSum::cast_to_output_dtype() {
  if (held.defined()) add_held_to(value, held);
  if (value.defined() && value.dtype() != meta->dtype) value = ops::cast(value, meta->dtype);
}

bool Gradients::has_output(size_t index) const {
  return outputs_[index].value.defined() &&
         std::find(zero_filled_.begin(), zero_filled_.end(), index) == zero_filled_.end();
}

const Tensor& Gradients::output(size_t index) {
  GradientSum& sum = outputs_[index];
  if (!sum.value.defined()) {
    sum.value = zeros_for(*sum.meta);
    zero_filled_.push_back(index);
  }
  sum.cast_to_output_dtype();
  return sum.value;
}

TensorList Gradients::outputs() {
  TensorList all;
  for (size_t i = 0; i < outputs_.size(); ++i) all.push_back(output(i));
  return all;
}

Tensor Gradients::take_writable(size_t index) {
  outputs_[index].make_writable();
  return std::move(outputs_[index].value);
}

bool Gradients::wants_any(size_t first, size_t count) const {
  const auto some = inputs_.subspan(first, count);
  return std::any_of(some.begin(), some.end(), [](const auto* sum) { return sum != nullptr; });
}

Tensor Gradients::allocate(size_t input, const Array* model, const Dims& shape, DType dtype,
                           Place place) const {
  if (!destinations_.empty()) {
    const Array& own = destinations_[input];
    if (own.defined() && own.dtype() == dtype && own.shape() == shape) return Tensor(own);
  }
  return allocate_like(model, shape, dtype, place);
}

void Gradients::give(size_t input, Tensor gradient) {
  if (wants(input)) inputs_[input]->add(std::move(gradient));
}

void Gradients::give(size_t first, size_t count, TensorList gradients) {
  if (gradients.size() != count) {
    fail<RuntimeError>("got {} gradients for {} inputs", gradients.size(), count);
  }
  for (Tensor& gradient : gradients) give(first++, std::move(gradient));
}

void Gradients::defer(size_t input, DeferredTerms::Form form, Tensor first, Tensor second) {
  // A product of this many rows is as efficient as any, and its factors are still in the cache.
  constexpr int64_t kProductRows = 384;
  GradientSum& sum = *inputs_[input];
  if (sum.deferred && sum.deferred->form() != form) sum.settle();
  if (!sum.deferred) sum.deferred = make_ref<DeferredTerms>(form);
  sum.deferred->append(std::move(first), std::move(second));
  if (form == DeferredTerms::Form::Product && sum.deferred->rows() >= kProductRows) sum.settle();
}

void Gradients::give_view(size_t input, const Geometry& view, Tensor gradient) {
  if (wants(input)) inputs_[input]->add(view, std::move(gradient));
}

}  // namespace gs
