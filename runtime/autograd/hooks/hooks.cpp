#include "runtime/autograd/hooks/hooks.h"

#include "generated/ops_for_runtime.h"
#include "runtime/autograd/hooks/missing_gradients.h"
#include "runtime/autograd/hooks/taint_tracker.h"
#include "runtime/autograd/nodes/attachments.h"
#include "runtime/autograd/nodes/error_node.h"
#include "runtime/autograd/nodes/gradients.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/base/message.h"

namespace gs {
namespace {

Edge edge_to_watch(const Tensor& tensor, const char* function) {
  if (!requires_grad(tensor)) {
    fail<RuntimeError>("{}: the tensor has stop_gradient=True, so no gradient will reach it",
                       function);
  }
  return gradient_edge(tensor);
}

void drop_removed_hooks(Attachments& attached) {
  std::erase_if(attached.hooks, [](const auto& each) { return each.item->is_removed(); });
}

// Runs a hook under `create_graph`. If it changes the gradient in a way that records no history, as
// through plain numbers, the result gets an `error_edge`.
void apply_recorded(GradientHook& hook, Tensor& gradient, const CallSite& site) {
  const Edge source = gradient_edge(gradient);
  const uint64_t version = gradient.inplace_version();
  TaintTracker taints(TaintTracker::Phase::Backward, {gradient});
  Tensor changed;
  {
    const MissingGradientGuard guard(site);
    const InterceptorScope scope(taints);
    changed = hook.apply(gradient);
  }
  if (changed.defined() && !changed.is(gradient)) {
    gradient = std::move(changed);
  } else if (gradient.inplace_version() == version) {
    return;
  }
  if (!is_float(gradient.dtype()) || !(taints.has_escaped() || taints.is_tainted(gradient))) return;
  gradient = ops::assign(gradient);
  set_history(gradient,
              error_edge(gradient, {&source, 1},
                         message("a hook on the result of {} has no derivative: it changes the "
                                 "gradient under no_grad, or "
                                 "after reading values with numpy(), item() or the like",
                                 site)));
}

void apply(GradientHook& hook, GradientSum& sum, const CallSite& site) {
  sum.cast_to_output_dtype();
  sum.make_writable();
  if (is_grad_enabled() && requires_grad(sum.value)) {
    apply_recorded(hook, sum.value, site);
  } else if (Tensor changed = hook.apply(sum.value); changed.defined()) {
    sum.value = std::move(changed);
  }
  if (sum.value.shape() != sum.meta->shape) {
    fail<ValueError>("a hook on the result of {} gave a gradient of shape {} for shape {}", site,
                     sum.value.shape(), sum.meta->shape);
  }
  if (sum.value.place() != sum.meta->place) {
    fail<ValueError>("a hook on the result of {} gave a gradient on {} for a tensor on {}", site,
                     sum.value.place(), sum.meta->place);
  }
  if (!is_float(sum.value.dtype())) {
    fail<TypeError>("a hook on the result of {} gave a gradient of dtype {}, which is no float",
                    site, sum.value.dtype());
  }
  sum.cast_to_output_dtype();
  sum.make_writable();  // The hook may have kept it, and may write to it later.
}

}  // namespace

void register_hook(const Tensor& tensor, Ref<GradientHook> hook) {
  const Edge edge = edge_to_watch(tensor, "register_hook");
  if (Recomputation::is_replaying_after(*edge.node)) return;  // The first run has registered it.
  Attachments& attached = edge.node->ensure_attachments();
  auto& hooks = attached.hooks;
  // Removed hooks are dropped only when the list is full, so registering takes amortized constant
  // time.
  if (hooks.size() == hooks.capacity()) {
    drop_removed_hooks(attached);
    hooks.reserve(2 * hooks.size());
  }
  hooks.push_back({edge.output, std::move(hook)});
}

void retain_grads(const Tensor& tensor) {
  const Edge edge = edge_to_watch(tensor, "retain_grads");
  AutogradMeta& meta = *autograd_of(tensor);
  if (meta.owns_leaf || meta.ensure_rare().retained_grad) return;
  meta.rare->retained_grad = make_ref<LeafNode>(*tensor.impl());
  meta.rare->retained_grad->add_output(tensor);
  meta.set_edge(edge);
}

void run_hooks(const Node& node, std::span<GradientSum> sums) {
  drop_removed_hooks(*node.attachments());
  // The list is copied, since a hook may register others.
  const auto hooks = node.attachments()->hooks;
  for (const auto& [output, hook] : hooks) {
    if (hook->is_lost()) fail_freed("the hooks on the result of", node.site());
    if (sums[output].value.defined() && !hook->is_removed())
      apply(*hook, sums[output], node.site());
  }
}

void accumulate_retained_grads(const Node& node, std::span<GradientSum> sums) {
  const auto retained_grads = node.attachments()->retained_grads;
  for (const auto& [output, retained_grad] : retained_grads) {
    if (!sums[output].value.defined() || retained_grad->retaining_tensor() == nullptr) continue;
    // A write to its base may have given a view another value, and so another node.
    const Tensor tensor = Tensor::share(*retained_grad->retaining_tensor());
    if (autograd_of(tensor)->base.defined()) refresh_view(tensor);
    if (autograd_of(tensor)->edge.node.get() != &node) continue;
    sums[output].add_held();
    retained_grad->accumulate(ops::cast(sums[output].value, sums[output].meta->dtype));
  }
}

}  // namespace gs
