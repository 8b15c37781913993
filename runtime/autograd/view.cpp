#include "runtime/autograd/view.h"

#include <algorithm>

#include "runtime/autograd/engine_ops.h"
#include "runtime/autograd/gradients.h"
#include "runtime/autograd/overwrite.h"
#include "runtime/autograd/refusal.h"
#include "runtime/core/message.h"

namespace gs {
namespace {

constexpr uint64_t kSeveredForGood = UINT64_MAX;

class ViewNode final : public Node {
 public:
  ViewNode(const char* op, Geometry geometry) : Node(op), geometry_(std::move(geometry)) {}

  void backward(Gradients& grads) override { grads.give_view(0, geometry_, grads.output(0)); }

 private:
  Geometry geometry_;
};

Edge edge_through(const Ref<Node>& node, Edge viewed, const Tensor& view) {
  node->connect(std::move(viewed));
  return node->add_output(view.shape(), view.dtype());
}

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
  meta.set_edge(refusing_edge(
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
    const TensorList& former = autograd_of(meta->base)->rare->former_selves;
    meta->base = Tensor(*std::find_if(former.begin(), former.end(), holds_view));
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
  Geometry region = geometry_in_base(view);
  // Its value is the same, so it keeps its hooks, and its earlier uses still count as its own.
  if (meta.edge && writes_missed(meta.base, writes, region)) return;
  // What was done to the base after the write, such as freezing it, does not concern the view.
  const bool follows =
      base.edge && !base.edge.node->is_leaf() && (!meta.cut_from_base || meta.edge);
  meta.stop_gradient = !follows || meta.cut_from_base;
  meta.set_edge(follows
                    ? edge_through(make_ref<ViewNode>("view", std::move(region)), base.edge, view)
                    : Edge());
}

Tensor detail::make_view(const OpInfo& op, const Tensor& input, Reshape reshape,
                         const void* context) {
  std::optional<Geometry> geometry = reshape(context, input.array().geometry());
  if (geometry && !op.differentiable) return Tensor(input.array().with_geometry(*geometry));

  const Tensor& base = base_of(input);
  std::optional<Geometry> in_base;
  if (geometry && !base.is_contiguous()) {
    in_base = reshape(context, geometry_in_base(input));
    if (!in_base) geometry.reset();
  }
  if (!geometry) return make_view(op, ops::assign(input), reshape, context);

  Tensor view(input.array().with_geometry(std::move(*geometry)));
  AutogradMeta& meta = ensure_autograd(view);
  meta.base = base;
  meta.epoch = epoch_of(base);
  if (in_base) meta.ensure_rare().in_base = std::move(in_base);
  if (!requires_grad(input)) {
    meta.cut_from_base = !base.is(input) && autograd_of(input)->cut_from_base;
  } else if (!is_grad_enabled()) {
    meta.cut_from_base = true;
  } else {
    // The edge leads to the input, not the base, so that the input's own gradient is complete.
    Geometry in_input = input.is_contiguous()
                            ? relative_to(input, view.array().geometry())
                            : reshape(context, Geometry::contiguous(input.shape())).value();
    set_history(view, edge_through(make_ref<ViewNode>(op.name, std::move(in_input)),
                                   gradient_edge(input), view));
  }
  return view;
}

}  // namespace gs
