#include "runtime/autograd/hooks/missing_gradients.h"

#include "generated/ops_for_runtime.h"
#include "runtime/autograd/nodes/error_node.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/base/message.h"

namespace gs {

MissingGradientGuard::MissingGradientGuard(const CallSite& site, const OpInfo* own)
    : site_(site), own_(own), is_active_(is_grad_enabled()) {
  if (is_active_) activate({std::shared_ptr<void>(), this});
}

MissingGradientGuard::~MissingGradientGuard() {
  if (is_active_) deactivate(*this);
}

Values MissingGradientGuard::intercept(const OpInfo& op, Values args, const Continuation& next) {
  if (op.missing_gradients == 0 || &op == own_ || !is_grad_enabled()) return next(std::move(args));
  std::vector<Edge> lost;
  std::string names;
  for (size_t i = 0; i < args.size(); ++i) {
    if ((op.missing_gradients >> i & 1) == 0) continue;
    const size_t before = lost.size();
    for (const Tensor& input : tensors_in({&args[i], 1})) {
      if (requires_grad(input)) lost.push_back(gradient_edge(input));
    }
    if (lost.size() > before) names += message("{}'{}'", before > 0 ? ", " : "", op.args[i].name);
  }
  Values results = next(std::move(args));
  if (lost.empty()) return results;

  const std::string reason = message(
      "{} has no second derivative: its gradient calls {}, whose 'backward' is none for {}; write "
      "that formula, or detach the argument if the derivative by it is zero",
      site_, op.name, names);
  // The error edge comes in through an added zero, so the result keeps its history through the
  // other arguments.
  const auto add_error_edge = [&](Tensor& result) {
    if (!result.defined() || !is_float(result.dtype())) return;
    const PlaceScope scope(result.place());
    const Tensor zero = ops::full({}, -0.0, result.dtype());
    set_history(zero, error_edge(zero, lost, reason));
    result = op.targets != 0 ? ops::add_(result, zero) : ops::add(result, zero);
  };
  for (Value& result : results) {
    if (auto* const tensor = result.get_if<Tensor>()) add_error_edge(*tensor);
    if (auto* const list = result.get_if<TensorList>()) {
      for (Tensor& each : *list) add_error_edge(each);
    }
  }
  return results;
}

}  // namespace gs
