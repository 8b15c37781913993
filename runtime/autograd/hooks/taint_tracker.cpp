#include "runtime/autograd/hooks/taint_tracker.h"

#include <algorithm>

#include "runtime/autograd/views/view.h"

namespace gs {

TaintTracker::TaintTracker(Phase phase, const TensorList& sources) : phase_(phase) {
  for (const Tensor& each : sources) {
    if (!each.defined() || !(requires_grad(each) || requires_grad(base_of(each)))) continue;
    sources_.push_back(each.array());
    if (phase == Phase::Forward && requires_grad(each)) {
      tainted_.push_back(Ref<Storage>::share(&each.array().storage()));
    }
  }
}

bool TaintTracker::tracks_backward(const Interceptor& interceptor) {
  const auto* self = dynamic_cast<const TaintTracker*>(&interceptor);
  return self != nullptr && self->phase_ == Phase::Backward;
}

bool TaintTracker::is_tainted(const Tensor& tensor) const {
  return std::any_of(tainted_.begin(), tainted_.end(),
                     [&](const auto& each) { return each.get() == &tensor.array().storage(); });
}

bool TaintTracker::has_tainted_besides(const TensorList& tensors) const {
  return std::any_of(tainted_.begin(), tainted_.end(), [&](const auto& storage) {
    return storage->use_count() > 1 &&
           std::none_of(tensors.begin(), tensors.end(), [&](const Tensor& each) {
             return &each.array().storage() == storage.get();
           });
  });
}

bool TaintTracker::is_source(const Tensor& tensor) const {
  return std::any_of(sources_.begin(), sources_.end(),
                     [&](const Array& each) { return each.shares_storage(tensor.array()); });
}

bool TaintTracker::loses_history(const Tensor& input) const {
  return is_tainted(input) ||
         (phase_ == Phase::Backward && !is_grad_enabled() && requires_grad(input));
}

Values TaintTracker::intercept(const OpInfo& op, Values args, const Continuation& next) {
  std::erase_if(tainted_, [](const auto& each) { return each->use_count() == 1; });
  const TensorList inputs = tensors_in(args);
  // A composite is tracked through its inner ops, which is more precise: `zeros_like(x)` reads no
  // values. An in-place one is the exception, since it may end in a copy that is no op. So is
  // one with a gradient of its own.
  const bool is_opaque = op.body != Body::Composite || op.targets != 0 || op.hides_body;
  const bool varies = (op.differentiable && !op.flat) || op.missing_gradients != 0;
  const bool depends = varies && is_opaque &&
                       std::any_of(inputs.begin(), inputs.end(),
                                   [&](const Tensor& each) { return loses_history(each); });
  Values results = next(std::move(args));
  for (const Tensor& result : tensors_in(results)) {
    if (op.targets != 0 && is_source(result)) writes_.push_back(result.array());
    if (depends && is_float(result.dtype()) && !is_tainted(result)) {
      tainted_.push_back(Ref<Storage>::share(&result.array().storage()));
    }
  }
  return results;
}

void TaintTracker::see_host_read(const Tensor& tensor) {
  const bool is_live = phase_ == Phase::Backward && (requires_grad(tensor) || is_source(tensor));
  escaped_ = escaped_ || is_live || is_tainted(tensor);
}

}  // namespace gs
