#include "runtime/program/autograd_snapshot.h"

#include <unordered_set>

#include "runtime/autograd/views/view.h"
#include "runtime/tensor/copy.h"

namespace gs::program {

AutogradSnapshot::AutogradSnapshot(const TensorList& inputs, const TensorList& state,
                                   bool reaches_gradients)
    : reaches_gradients_(reaches_gradients) {
  std::vector<Ref<Node>> results;
  for (const TensorList* tensors : {&inputs, &state}) {
    for (const Tensor& each : *tensors) {
      if (!is_float(each.dtype())) continue;
      const bool has_history = !is_leaf(each);
      keep_history(each);
      if (!base_of(each).is(each)) keep_history(base_of(each));
      const AutogradMeta& meta = *autograd_of(each);
      if (meta.owns_leaf) keep_gradient(meta.edge.node);
      if (meta.rare && meta.rare->retained_grad)
        keep_gradient(Ref<LeafNode>(meta.rare->retained_grad));
      if (has_history && reaches_gradients) results.push_back(meta.edge.node);
    }
  }
  keep_gradients_behind(std::move(results));
}

void AutogradSnapshot::keep_history(const Tensor& tensor) {
  const AutogradMeta& meta = ensure_autograd(tensor);
  histories_.push_back({tensor, meta.edge, meta.stop_gradient, meta.owns_leaf, meta.cut_from_base,
                        meta.epoch, meta.rare ? meta.rare->severed_epoch : 0, meta.base,
                        meta.rare ? meta.rare->in_base : std::nullopt});
}

void AutogradSnapshot::keep_gradient(const Ref<Node>& leaf) {
  Gradient& kept = gradients_.emplace_back();
  kept.leaf = leaf;
  kept.tensor = static_cast<LeafNode&>(*leaf).grad();
  if (!kept.tensor.defined() || !reaches_gradients_) return;
  keep_history(kept.tensor);
  kept.values = clone(kept.tensor.array());
  kept.values.storage().take_version_of(kept.tensor.array().storage());
}

void AutogradSnapshot::keep_gradients_behind(std::vector<Ref<Node>> pending) {
  std::unordered_set<const Node*> seen;
  while (!pending.empty()) {
    const Ref<Node> node = std::move(pending.back());
    pending.pop_back();
    if (!node || !seen.insert(node.get()).second) continue;
    if (node->is_leaf()) keep_gradient(node);
    for (const Edge& edge : node->edges()) pending.push_back(edge.node);
  }
}

void AutogradSnapshot::restore() const {
  for (const History& each : histories_) {
    AutogradMeta& meta = ensure_autograd(each.tensor);
    meta.set_edge(each.edge);
    meta.stop_gradient = each.stop_gradient;
    meta.owns_leaf = each.owns_leaf;
    meta.cut_from_base = each.cut_from_base;
    meta.epoch = each.epoch;
    if (meta.rare) meta.rare->severed_epoch = each.severed_epoch;
    meta.base = each.base;
    if (each.in_base) meta.ensure_rare().in_base = each.in_base;
    if (each.owns_leaf) static_cast<LeafNode&>(*each.edge.node).set_frozen(each.stop_gradient);
  }
  for (const Gradient& each : gradients_) {
    static_cast<LeafNode&>(*each.leaf).set_grad(each.tensor, false);
    if (!each.values.defined()) continue;
    Storage& storage = each.tensor.array().storage();
    if (storage.version() == each.values.storage().version()) continue;
    copy_array(each.values, each.tensor.array());
    storage.take_version_of(each.values.storage());
  }
}

}  // namespace gs::program
