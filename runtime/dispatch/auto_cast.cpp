#include "runtime/dispatch/auto_cast.h"

#include <algorithm>

#include "generated/ops_for_runtime.h"
#include "runtime/base/message.h"

namespace gs {
namespace {

bool is_auto_cast(const Interceptor& each) {
  return dynamic_cast<const AutoCast*>(&each) != nullptr;
}

// float64 and float8 are chosen on purpose, so an op that has one of them is left alone.
bool is_eligible(const Values& args) {
  const TensorList tensors = tensors_in(args);
  return std::none_of(tensors.begin(), tensors.end(), [](const Tensor& each) {
    return each.dtype() == DType::Float64 || is_float8(each.dtype());
  });
}

void cast_arguments(const OpInfo& op, Values& args, DType dtype) {
  for (size_t i = 0; i < args.size(); ++i) {
    if (!(is_fused(op.body) ? op.dtypes : op.args[i].dtypes).contains(dtype)) continue;
    const auto converted = [&](const Tensor& tensor) {
      const bool differs = tensor.defined() && is_float(tensor.dtype()) && tensor.dtype() != dtype;
      return differs ? ops::cast(tensor, dtype) : tensor;
    };
    if (const auto* tensor = args[i].get_if<Tensor>()) {
      args[i] = converted(*tensor);
    } else if (args[i].get_if<TensorList>() != nullptr) {
      auto tensors = args[i].as<TensorList>();
      std::transform(tensors.begin(), tensors.end(), tensors.begin(), converted);
      args[i] = tensors;
    }
  }
}

}  // namespace

AutoCast::AutoCast(Options options) : options_(std::move(options)) {
  if (!is_half(options_.dtype)) {
    fail<ValueError>("'dtype' must be float16 or bfloat16, got {}", options_.dtype);
  }
}

std::shared_ptr<AutoCast> AutoCast::current() {
  for (const auto& each : active_interceptors()) {
    if (auto found = std::dynamic_pointer_cast<AutoCast>(each)) return found;
  }
  return nullptr;
}

Amp AutoCast::class_of(const OpInfo& op) const {
  if (!options_.enabled || op.targets != 0 || op.body == Body::View || op.amp == Amp::Keep) {
    return Amp::Keep;
  }
  if (const auto found = options_.classes.find(&op); found != options_.classes.end()) {
    return found->second;
  }
  // Rounding the inputs of a comparison or of argmax would change answers, and save nothing.
  const bool lowers = op.amp == Amp::Follow && !options_.promotes && op.body != Body::Composite &&
                      op.differentiable;
  return lowers ? Amp::Low : op.amp;
}

Values AutoCast::intercept(const OpInfo& op, Values args, const Continuation& next) {
  if (current().get() != this) return next(std::move(args));
  const Amp amp = class_of(op);
  // A composite with no class of its own is treated as if the user had called its ops.
  if (amp == Amp::Follow) return next(std::move(args));
  const Suspension inner_ops(is_auto_cast);
  if (amp != Amp::Keep && is_eligible(args)) {
    cast_arguments(op, args, amp == Amp::Low ? options_.dtype : DType::Float32);
  }
  return next(std::move(args));
}

}  // namespace gs
