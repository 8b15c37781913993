#include "runtime/autograd/nodes/ownership.h"

#include <unordered_map>

#include "runtime/autograd/nodes/attachments.h"
#include "runtime/autograd/nodes/history.h"

namespace gs {
namespace {

constexpr size_t kNearestObjects = 1024;

void add(std::vector<GraphObject>& held, const auto* object) {
  if (object != nullptr) held.emplace_back(object);
}

void list_own(const TensorImpl& tensor, std::vector<GraphObject>& held) {
  const auto* const meta = static_cast<const AutogradMeta*>(tensor.autograd.get());
  if (meta == nullptr) return;
  add(held, meta->edge.node.get());
  add(held, meta->base.impl());
  // A leaf's gradient is freed with its tensor, even if a graph still holds the leaf's node.
  if (meta->owns_leaf) add(held, static_cast<const LeafNode&>(*meta->edge.node).peek_grad().impl());
  if (!meta->rare) return;
  if (meta->rare->retained_grad) add(held, meta->rare->retained_grad->peek_grad().impl());
  for (const Tensor& old_base : meta->rare->old_bases) add(held, old_base.impl());
}

void list_own(const Node& node, std::vector<GraphObject>& held) {
  for (const Edge& edge : node.edges()) add(held, edge.node.get());
  const Attachments* const attached = node.attachments();
  if (attached == nullptr) return;
  for (const auto& hook : attached->hooks) add(held, hook.item.get());
  for (const Edge& edge : attached->saved_histories) add(held, edge.node.get());
  add(held, attached->function.get());
  add(held, attached->recomputation.get());
}

}  // namespace

const RefCounted& counted(GraphObject object) {
  return std::visit([](const auto* each) -> const RefCounted& { return *each; }, object);
}

void list_references(GraphObject holder, std::vector<GraphObject>& held) {
  if (const auto* const tensor = std::get_if<const TensorImpl*>(&holder)) list_own(**tensor, held);
  if (const auto* const node = std::get_if<const Node*>(&holder)) list_own(**node, held);
}

// This counts the references that come from owned objects. An object is owned once that count
// equals its reference count.
std::vector<const Callback*> callbacks_owned_by(std::span<const TensorImpl* const> handles,
                                                size_t most_objects) {
  std::vector<GraphObject> references(handles.begin(), handles.end());
  std::unordered_map<const RefCounted*, uint32_t> found;
  std::vector<const Callback*> owned;
  for (size_t next = 0, opened = 0; next < references.size(); ++next) {
    const GraphObject object = references[next];
    const uint32_t count = counted(object).use_count();
    if (count != 1 && ++found[&counted(object)] != count) continue;
    if (const auto* const callback = std::get_if<const Callback*>(&object)) {
      owned.push_back(*callback);
    } else if (opened++ < most_objects) {
      list_references(object, references);
    }
  }
  return owned;
}

std::vector<const Callback*> callbacks_owned_by(const Tensor& tensor) {
  const TensorImpl* const handle = tensor.impl();
  if (handle->use_count() != 1 || !handle->autograd) return {};
  return callbacks_owned_by({&handle, 1}, kNearestObjects);
}

}  // namespace gs
