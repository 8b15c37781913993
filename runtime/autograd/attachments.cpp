#include "runtime/autograd/attachments.h"

#include <unordered_map>

#include "runtime/autograd/history.h"

namespace gs {
namespace {

// Counts the references that come from what is owned. An object is owned once all are found.
class Ownership {
 public:
  std::vector<const Callback*> from(const Tensor& tensor) {
    visit(tensor);
    while (!pending_.empty()) {
      const Node& node = *pending_.back();
      pending_.pop_back();
      for (const Edge& edge : node.edges()) visit(edge);
      if (const Attachments* attached = node.attachments()) {
        for (const auto& hook : attached->hooks) visit(hook.item.get());
        visit(attached->function.get());
        visit(attached->recomputation.get());
      }
    }
    return std::move(owned_);
  }

 private:
  bool is_last_reference(const Counted* object) {
    return object != nullptr &&
           (object->use_count() == 1 || ++references_[object] == object->use_count());
  }

  void visit(const Tensor& tensor) {
    const AutogradMeta* meta = is_last_reference(tensor.impl()) ? autograd_of(tensor) : nullptr;
    if (meta == nullptr) return;
    visit(meta->edge);
    visit(meta->base);
    if (!meta->rare) return;
    for (const Tensor& former : meta->rare->former_selves) visit(former);
  }
  void visit(const Edge& edge) {
    if (is_last_reference(edge.node.get())) pending_.push_back(edge.node.get());
  }
  void visit(const Callback* callback) {
    if (is_last_reference(callback)) owned_.push_back(callback);
  }

  std::unordered_map<const Counted*, uint32_t> references_;
  std::vector<const Node*> pending_;
  std::vector<const Callback*> owned_;
};

}  // namespace

void Attachments::free_callbacks() {
  // Moved out first, since freeing them may run the user's code.
  const auto old_hooks = std::exchange(hooks, {});
  const auto old_recomputation = std::move(recomputation);
  for (const auto& hook : old_hooks) lost_hooks = lost_hooks || !hook.item->is_removed();
}

std::vector<const Callback*> callbacks_owned_by(const Tensor& tensor) {
  return Ownership().from(tensor);
}

}  // namespace gs
