#include "runtime/autograd/nodes/history.h"

#include <algorithm>
#include <iterator>

#include "runtime/autograd/nodes/attachments.h"
#include "runtime/base/message.h"

namespace gs {

thread_local constinit bool detail::records_history [[gnu::tls_model("initial-exec")]] = true;

namespace {

void retire_leaf(AutogradMeta& meta) {
  if (std::exchange(meta.owns_leaf, false)) static_cast<LeafNode&>(*meta.edge.node).retire();
}

void move_retained_grad(const Ref<LeafNode>& retained_grad, const Edge& from, const Edge& to) {
  if (from && from.node->attachments() != nullptr) {
    std::erase_if(from.node->attachments()->retained_grads,
                  [&](const auto& each) { return each.item.get() == retained_grad.get(); });
  }
  if (to) to.node->ensure_attachments().retained_grads.push_back({to.output, retained_grad});
}

}  // namespace

AutogradMeta::~AutogradMeta() {
  retire_leaf(*this);
  if (rare && rare->retained_grad) rare->retained_grad->retire();
  if (AutogradMeta* viewed = base.defined() ? autograd_of(base) : nullptr; viewed && viewed->rare) {
    viewed->drop_unused_old_bases();
  }
}

void AutogradMeta::drop_unused_old_bases() {
  // A view that has adopted an old base holds both its storage and its handle. One that has yet to
  // do so holds only the storage, and so makes the storage's count the greater.
  TensorList& old_bases = rare->old_bases;
  const auto unwanted = std::partition(old_bases.begin(), old_bases.end(), [](const Tensor& each) {
    return each.array().storage().use_count() > each.impl()->use_count();
  });
  const TensorList freed_last(std::make_move_iterator(unwanted),
                              std::make_move_iterator(old_bases.end()));
  old_bases.erase(unwanted, old_bases.end());
}

RareAutogradMeta& AutogradMeta::ensure_rare() {
  if (!rare) rare = std::make_unique<RareAutogradMeta>();
  return *rare;
}

void AutogradMeta::set_edge(Edge next) {
  if (rare && rare->retained_grad) [[unlikely]]
    move_retained_grad(rare->retained_grad, edge, next);
  std::swap(edge, next);
}

AutogradMeta& ensure_autograd(const Tensor& tensor) {
  auto& slot = tensor.impl()->autograd;
  if (!slot) slot = std::make_unique<AutogradMeta>();
  return static_cast<AutogradMeta&>(*slot);
}

bool detail::wants_gradient(const TensorList& inputs) {
  return std::any_of(inputs.begin(), inputs.end(), requires_grad);
}

Edge gradient_edge(const Tensor& tensor) {
  return requires_grad(tensor) ? autograd_of(tensor)->edge : Edge();
}

void set_history(const Tensor& tensor, Edge edge) {
  AutogradMeta& meta = ensure_autograd(tensor);
  retire_leaf(meta);
  meta.stop_gradient = !edge;
  meta.set_edge(std::move(edge));
}

void attach(Node& node, const Tensor& result) {
  Edge edge = node.add_output(result);
  if (is_float(result.dtype())) set_history(result, std::move(edge));
}

void attach(Node& node, const TensorList& results) {
  for (const Tensor& result : results) attach(node, result);
}

bool is_leaf(const Tensor& tensor) {
  return !requires_grad(tensor) || autograd_of(tensor)->edge.node->is_leaf();
}

bool is_trainable_leaf(const Tensor& tensor) { return requires_grad(tensor) && is_leaf(tensor); }

void set_stop_gradient(const Tensor& tensor, bool stop) {
  if (requires_grad(tensor) == !stop) {
    // Without the flag, a view of a constant would gain the history that a write gives its base.
    AutogradMeta* meta = autograd_of(tensor);
    if (stop && meta != nullptr && meta->base.defined()) meta->cut_from_base = true;
    return;
  }
  if (!is_float(tensor.dtype())) {
    fail<TypeError>("stop_gradient: only a float tensor can have a gradient, and this one is {}",
                    tensor.dtype());
  }
  AutogradMeta& meta = ensure_autograd(tensor);
  if (!meta.edge) {
    meta.edge = make_ref<LeafNode>()->add_output(tensor);
    meta.owns_leaf = true;
    // A leaf has no base, even if it began as a view.
    meta.base = Tensor();
    if (meta.rare) {
      meta.rare->in_base.reset();
      if (meta.rare->retained_grad) std::exchange(meta.rare->retained_grad, {})->retire();
    }
  }
  if (meta.owns_leaf) static_cast<LeafNode&>(*meta.edge.node).set_frozen(stop);
  meta.stop_gradient = stop;
  meta.cut_from_base = stop && meta.base.defined();
}

}  // namespace gs
