#include "runtime/autograd/views/view.h"

#include <algorithm>

#include "generated/ops_for_runtime.h"
#include "runtime/autograd/nodes/error_node.h"
#include "runtime/autograd/nodes/gradients.h"
#include "runtime/autograd/writes/overwrite.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/profiler.h"

namespace gs {
namespace {

// No base reaches this epoch, so a view that has it is never refreshed again.
constexpr uint64_t kSeveredForGood = UINT64_MAX;

class ViewNode final : public Node {
 public:
  // `geometry` locates the view in a contiguous tensor of the input's shape, whose first element is
  // at the offset `origin`.
  ViewNode(const char* op, const Geometry& geometry, int64_t origin = 0)
      : Node(op), geometry_(geometry) {
    geometry_.offset -= origin;
  }

  void backward(Gradients& grads) override { grads.give_view(0, geometry_, grads.output(0)); }

 private:
  Geometry geometry_;
};

uint64_t epoch_of(const Tensor& base) {
  const AutogradMeta* meta = autograd_of(base);
  return meta != nullptr ? meta->epoch : 0;
}

Geometry relative_to(const Tensor& contiguous, Geometry geometry) {
  geometry.offset -= contiguous.array().geometry().offset;
  return geometry;
}

void sever(const Tensor& view) {
  AutogradMeta& meta = *autograd_of(view);
  meta.set_edge(error_edge(
      view, {&meta.edge, 1},
      message("a view was taken from a tensor that was then marked stop_gradient, and {} has since "
              "written to it; take the view again, or write to a clone",
              view.array().storage().last_write())));
  meta.epoch = kSeveredForGood;
}

}  // namespace

const Tensor& base_of(const Tensor& tensor) {
  AutogradMeta* meta = autograd_of(tensor);
  if (meta == nullptr || !meta->base.defined()) return tensor;
  const auto holds_view = [&](const Tensor& base) {
    return base.array().shares_storage(tensor.array());
  };
  if (!holds_view(meta->base)) [[unlikely]] {
    const Tensor moved = std::move(meta->base);
    AutogradMeta& state = ensure_autograd(moved);
    const TensorList& old_bases = state.ensure_rare().old_bases;
    const auto found = std::find_if(old_bases.begin(), old_bases.end(), holds_view);
    if (found == old_bases.end()) return tensor;
    meta->base = *found;
    state.drop_unused_old_bases();
  }
  return meta->base;
}

Geometry geometry_in_base(const Tensor& tensor) {
  const Tensor& base = base_of(tensor);
  if (base.is(tensor)) return Geometry::contiguous(tensor.shape());
  const auto& rare = autograd_of(tensor)->rare;
  return rare && rare->in_base ? *rare->in_base : relative_to(base, tensor.array().geometry());
}

void refresh_view(const Tensor& view) {
  AutogradMeta& meta = *autograd_of(view);
  const uint64_t epoch = epoch_of(base_of(view));
  if (meta.epoch >= epoch) return;
  const AutogradMeta& base = *autograd_of(meta.base);
  if (meta.edge && base.rare && meta.epoch < base.rare->severed_epoch) return sever(view);

  const uint64_t writes = epoch - std::exchange(meta.epoch, epoch);
  const Geometry region = geometry_in_base(view);
  // A view that all the writes missed has the same values. It keeps its node, so that its hooks
  // still run and its earlier uses still add to its gradient.
  if (meta.edge && writes_missed(meta.base, writes, region)) return;
  // What was done to the base after the write, such as freezing it, does not concern the view.
  const bool follows =
      base.edge && !base.edge.node->is_leaf() && (!meta.cut_from_base || meta.edge);
  meta.stop_gradient = !follows || meta.cut_from_base;
  if (!follows) return meta.set_edge({});
  Ref<Node> node = make_ref<ViewNode>("view", region);
  node->connect(base.edge);
  meta.set_edge(Node::only_output(std::move(node), view));
}

Tensor detail::make_view(const OpInfo& op, const Tensor& input, Reshape reshape,
                         const void* context) {
  const std::optional<Geometry> geometry = reshape(context, input.array().geometry());
  if (!geometry) return make_view(op, ops::assign(input), reshape, context);
  Tensor view(input.array(), *geometry);
  if (!op.differentiable) return view;

  const Tensor& base = base_of(input);
  AutogradMeta& meta = ensure_autograd(view);
  meta.base = base;
  meta.epoch = epoch_of(base);
  if (!base.is_contiguous()) {
    meta.ensure_rare().in_base = reshape(context, geometry_in_base(input));
    if (!meta.rare->in_base) return make_view(op, ops::assign(input), reshape, context);
  }
  if (!requires_grad(input)) {
    meta.cut_from_base = !base.is(input) && autograd_of(input)->cut_from_base;
  } else if (!is_grad_enabled()) {
    meta.cut_from_base = true;
  } else {
    const profiler::Span span(profiler::Phase::Node, op.name);
    // The edge leads to the input, not the base, so that the input's own gradient is complete.
    Ref<Node> node =
        input.is_contiguous()
            ? make_ref<ViewNode>(op.name, *geometry, input.array().geometry().offset)
            : make_ref<ViewNode>(op.name,
                                 reshape(context, Geometry::contiguous(input.shape())).value());
    node->connect(input);
    meta.edge = Node::only_output(std::move(node), view);
    meta.stop_gradient = false;
  }
  return view;
}

}  // namespace gs
