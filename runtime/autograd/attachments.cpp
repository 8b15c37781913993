#include "runtime/autograd/attachments.h"

#include <algorithm>
#include <unordered_map>

#include "runtime/autograd/history.h"

namespace gs {
namespace {

constexpr size_t kMaxNodes = 1024;

// Counts the references that come from what is owned. An object is owned once all are found.
class Ownership {
 public:
  std::vector<const Callback*> from(const Tensor& tensor) {
    visit(tensor);
    for (size_t next = 0; next < std::min(pending_.size(), kMaxNodes); ++next) {
      const Node& node = *pending_[next];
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
    // A gradient goes with its tensor, whatever else holds the node that it is in.
    if (meta->owns_leaf) visit(static_cast<const LeafNode&>(*meta->edge.node).peek_grad());
    if (!meta->rare) return;
    if (meta->rare->keeper) visit(meta->rare->keeper->peek_grad());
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

void Attachments::let_go() {
  // Moved or copied out first, since freeing them may run the user's code.
  const auto old_function = std::move(function);
  const auto old_recomputation = std::move(recomputation);
  const auto all_hooks = hooks;
  for (const auto& hook : all_hooks) hook.item->loosen();
}

void Attachments::check_hooks(const CallSite& site) const {
  for (const auto& hook : hooks) {
    if (hook.item->is_lost()) fail_freed("the hooks on the result of", site);
  }
}

std::vector<const Callback*> callbacks_owned_by(const Tensor& tensor) {
  return Ownership().from(tensor);
}

}  // namespace gs
