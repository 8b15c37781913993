// The ops whose weight's gradient is deferred, as runtime/autograd/nodes/deferred.h explains. Where
// that does not apply, each is the plain op.
#include "generated/ops_for_composites.h"
#include "runtime/autograd/nodes/gradients.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/dispatch/interceptor.h"

namespace gs::composites {
namespace {

using Form = DeferredTerms::Form;

// Interceptors expect every gradient to come from ops that they see.
bool is_observed() { return !active_interceptors().empty(); }

bool can_defer(const Tensor& weight) {
  return should_record(weight) && weight.ndim() == 2 && weight.place().is_cpu() &&
         weight.dtype() == compute_dtype(weight.dtype()) && !is_observed();
}

class TakeRowsNode final : public Node {
 public:
  TakeRowsNode() : Node("embedding") {}

  void backward(Gradients& grads) override {
    if (!grads.wants(0)) return;
    const Tensor ids = saved_input(1);
    const Dims& shape = grads.input_shape(0);
    if (is_grad_enabled() || is_observed()) {
      return grads.give(0, ops::_scatter_add(grads.output(0), {ids}, shape, {0}, false));
    }
    const Tensor rows = grads.take_writable(0);
    grads.defer(0, Form::Rows, Tensor(rows_of(ids, {ids.numel()})),
                Tensor(rows_of(rows, {ids.numel(), shape[1]})));
  }

 private:
  static Array rows_of(const Tensor& contiguous, const Dims& shape) {
    Geometry geometry = Geometry::contiguous(shape);
    geometry.offset = contiguous.array().geometry().offset;
    return contiguous.array().with_geometry(geometry);
  }
};

class SharedLinearNode final : public Node {
 public:
  SharedLinearNode() : Node("linear") {}

  void backward(Gradients& grads) override {
    const Tensor gradient = grads.output(0);
    if (grads.wants(0)) grads.give(0, ops::_matmul(gradient, saved_input(1), {}, false, false));
    if (grads.wants(1) && (is_grad_enabled() || is_observed())) {
      grads.give(1, ops::_matmul(gradient, saved_input(0), {}, true, false));
    } else if (grads.wants(1)) {
      // They are copied, since a hook may write to them before the product is due.
      grads.defer(1, Form::Product, ops::assign(gradient), ops::assign(saved_input(0)));
    }
    grads.give(2, gradient);
  }
};

}  // namespace

Tensor _take_rows(const Tensor& weight, const Tensor& ids) {
  if (!can_defer(weight)) return ops::_take(weight, {ids}, {0}, false);
  Tensor own_ids;
  Tensor rows;
  {
    const NoGrad no_grad;
    own_ids = ops::_check_indices(ids, weight.shape()[0]);
    rows = ops::_take(weight, {own_ids}, {0}, false);
  }
  const auto node = make_ref<TakeRowsNode>();
  node->connect(weight);
  node->skip();
  node->save_input(1, own_ids);
  attach(*node, rows);
  return rows;
}

Tensor _shared_linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  // A single state may serve a whole batch.
  if (x.ndim() == 2 && bias.ndim() == 2 && x.shape()[0] == 1 && bias.shape()[0] != 1) {
    return ops::add(ops::_matmul(x, weight, {}, false, true), bias);
  }
  if (!can_defer(weight) || x.ndim() != 2 || x.dtype() != weight.dtype() ||
      bias.dtype() != weight.dtype()) {
    return ops::_matmul(x, weight, bias, false, true);
  }
  Tensor result;
  {
    const NoGrad no_grad;
    result = ops::_matmul(x, weight, bias, false, true);
  }
  const auto node = make_ref<SharedLinearNode>();
  for (const Tensor* each : {&x, &weight, &bias}) node->connect(*each);
  node->save_input(0, x);
  if (node->needs_grad(0)) node->save_input(1, weight);
  attach(*node, result);
  return result;
}

}  // namespace gs::composites
