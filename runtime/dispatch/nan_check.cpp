#include "runtime/dispatch/nan_check.h"

#include <algorithm>

#include "generated/ops_for_runtime.h"
#include "runtime/base/message.h"
#include "runtime/tensor/numbers.h"

namespace gs {
namespace {

bool holds_nan(const TensorList& tensors) {
  const Suspension unseen;
  return std::any_of(tensors.begin(), tensors.end(), [](const Tensor& tensor) {
    return is_float(tensor.dtype()) &&
           item(ops::any(ops::isnan(tensor), std::nullopt, false)).integer() != 0;
  });
}

}  // namespace

Values NanCheck::intercept(const OpInfo& op, Values args, const Continuation& next) {
  const Suspension inner_ops(*this);
  if (op.body == Body::View) return next(std::move(args));
  const TensorList inputs = tensors_in(args);
  const bool in_place = op.targets != 0;
  const bool inherited = in_place && holds_nan(inputs);
  Values results = next(std::move(args));
  if (holds_nan(tensors_in(results))) {
    fail<RuntimeError>("detect_nan found a NaN in the result of {}{}", current_site(op.name),
                       inherited || (!in_place && holds_nan(inputs))
                           ? "; one of its inputs already held one"
                           : "");
  }
  return results;
}

void NanCheck::before_gradient(const CallSite& site, const TensorList& received) {
  if (!holds_nan(received)) return;
  fail<RuntimeError>("detect_nan found a NaN that a seed or a hook gave to the result of {}", site);
}

void NanCheck::after_gradient(const CallSite& site, const TensorList& sums) {
  if (holds_nan(sums)) fail<RuntimeError>("detect_nan found a NaN in the gradient of {}", site);
}

}  // namespace gs
