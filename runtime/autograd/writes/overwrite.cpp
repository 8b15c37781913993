#include "runtime/autograd/writes/overwrite.h"

#include <typeinfo>

#include "generated/ops_for_runtime.h"
#include "runtime/autograd/nodes/gradients.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/tensor/prefetch_array.h"

namespace gs {
namespace {

// Edge 0 leads to the old base, edge 1 to the new values.
class OverwriteNode final : public Node {
 public:
  OverwriteNode(const char* op, const Tensor& base, Geometry region)
      : Node(op),
        region_(std::move(region)),
        storage_(&base.array().storage()),
        previous_(latest_of(base)),
        run_{1, region_.extent(), previous_} {
    const OverwriteNode* further = previous_ != nullptr ? previous_->run_.before : nullptr;
    if (further == nullptr || further->run_.length != previous_->run_.length) return;
    run_ = {2 * further->run_.length + 1,
            run_.extent.with(previous_->run_.extent).with(further->run_.extent),
            further->run_.before};
  }

  // The base's node, if that is an overwrite of its present storage, and otherwise null.
  static const OverwriteNode* latest_of(const Tensor& base) {
    const Node* node = requires_grad(base) ? autograd_of(base)->edge.node.get() : nullptr;
    if (node == nullptr || typeid(*node) != typeid(OverwriteNode)) return nullptr;
    const auto* write = static_cast<const OverwriteNode*>(node);
    return write->storage_ == &base.array().storage() ? write : nullptr;
  }

  static bool all_miss(const OverwriteNode* write, uint64_t count, const Geometry& region) {
    const Extent extent = region.extent();
    for (uint64_t seen = 0; seen < count;) {
      if (write == nullptr || write->region_.may_overlap(region)) return false;
      const bool skips = !write->run_.extent.intersects(extent);
      seen += skips ? write->run_.length : 1;
      write = skips ? write->run_.before : write->previous_;
    }
    return true;
  }

  // This edits the gradient in place, so that a loop of writes to rows takes linear time.
  void backward(Gradients& grads) override {
    Tensor whole = grads.take_writable(0);
    {
      const Tensor part = ops::_strided(whole, region_.shape, region_.strides, region_.offset);
      prefetch_next_part(part.array(), false);
      if (grads.wants(1)) grads.give(1, ops::assign(part));
      if (grads.wants(0)) ops::fill_(part, 0);
    }
    grads.give(0, std::move(whole));
  }

 private:
  // A run of consecutive writes that ends with this one, and the extent that they cover together.
  // Two runs of equal length merge, which forms a skip list. An old view can so check a long loop
  // of writes to other rows in logarithmic time.
  struct Run {
    uint64_t length;
    Extent extent;
    const OverwriteNode* before;
  };

  Geometry region_;
  const Storage* storage_;         // This is only compared, and may dangle.
  const OverwriteNode* previous_;  // Edge 0 keeps it alive.
  Run run_;
};

}  // namespace

Edge overwritten(const char* op, const Tensor& base, Geometry region, Edge source) {
  const auto node = make_ref<OverwriteNode>(op, base, std::move(region));
  node->connect(base);
  node->connect(std::move(source));
  return node->add_output(base);
}

bool writes_missed(const Tensor& base, uint64_t count, const Geometry& region) {
  return OverwriteNode::all_miss(OverwriteNode::latest_of(base), count, region);
}

}  // namespace gs
