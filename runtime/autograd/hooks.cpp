#include "runtime/autograd/hooks.h"

#include "runtime/autograd/attachments.h"
#include "runtime/autograd/engine_ops.h"
#include "runtime/autograd/gradients.h"
#include "runtime/autograd/history.h"
#include "runtime/core/message.h"

namespace gs {
namespace {

Edge edge_to_watch(const Tensor& tensor, const char* function) {
  if (!requires_grad(tensor)) {
    fail<RuntimeError>("{}: the tensor has stop_gradient=True, so no gradient will reach it",
                       function);
  }
  return gradient_edge(tensor);
}

void apply(GradientHook& hook, GradientSum& sum, const CallSite& site) {
  sum.settle();
  sum.make_writable();
  if (Tensor changed = hook.apply(sum.value); changed.defined()) sum.value = std::move(changed);
  if (sum.value.shape() != sum.meta->shape) {
    fail<ValueError>("a hook on the result of {} gave a gradient of shape {} for shape {}", site,
                     sum.value.shape(), sum.meta->shape);
  }
  if (!is_float(sum.value.dtype())) {
    fail<TypeError>("a hook on the result of {} gave a gradient of dtype {}, which is no float",
                    site, sum.value.dtype());
  }
  sum.settle();
  sum.make_writable();  // The hook may have kept it, and may write to it later.
}

}  // namespace

void register_hook(const Tensor& tensor, Ref<GradientHook> hook) {
  const Edge edge = edge_to_watch(tensor, "register_hook");
  if (Recomputation::is_replaying_after(*edge.node)) return;  // The first run has registered it.
  auto& hooks = edge.node->ensure_attachments().hooks;
  std::erase_if(hooks, [](const auto& each) { return each.item->is_removed(); });
  hooks.push_back({edge.output, std::move(hook)});
}

void retain_grads(const Tensor& tensor) {
  const Edge edge = edge_to_watch(tensor, "retain_grads");
  AutogradMeta& meta = *autograd_of(tensor);
  if (meta.owns_leaf || meta.ensure_rare().keeper) return;
  meta.rare->keeper = make_ref<LeafNode>();
  meta.rare->keeper->add_output(tensor.shape(), tensor.dtype());
  meta.set_edge(edge);
}

void run_hooks(const Node& node, std::span<GradientSum> sums) {
  const auto hooks = node.attachments()->hooks;  // A copy, since a hook may register others.
  for (const auto& [output, hook] : hooks) {
    if (sums[output].value.defined() && !hook->is_removed())
      apply(*hook, sums[output], node.site());
  }
}

void keep_retained(const Node& node, std::span<GradientSum> sums) {
  const auto keepers = node.attachments()->keepers;
  for (const auto& [output, keeper] : keepers) {
    if (!sums[output].value.defined() || keeper->is_frozen()) continue;
    keeper->accumulate(ops::cast(sums[output].value, sums[output].meta->dtype));
  }
}

}  // namespace gs
