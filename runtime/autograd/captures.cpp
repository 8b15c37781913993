#include "runtime/autograd/captures.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "runtime/autograd/pass.h"
#include "runtime/autograd/pass_scope.h"
#include "runtime/autograd/view.h"
#include "runtime/core/message.h"

namespace gs {
namespace {

thread_local constinit CapturedGradients* innermost [[gnu::tls_model("initial-exec")]] = nullptr;

uint32_t position_in(const std::vector<Edge>& edges, const Edge& edge) {
  const auto found = std::find_if(edges.begin(), edges.end(), [&](const Edge& each) {
    return each.node.get() == edge.node.get() && each.output == edge.output;
  });
  return static_cast<uint32_t>(found - edges.begin());
}

void merge_into(CaptureTracker::Positions& all, const CaptureTracker::Positions& more) {
  CaptureTracker::Positions both;
  std::set_union(all.begin(), all.end(), more.begin(), more.end(), std::back_inserter(both));
  all = std::move(both);
}

Tensor grad_at(const Edge& edge) {
  return edge.node->is_leaf() ? static_cast<LeafNode&>(*edge.node).grad() : Tensor();
}

[[noreturn]] void fail_captured(const Edge& edge, const char* problem) {
  const Output& meta = edge.node->outputs()[edge.output];
  fail<RuntimeError>(
      "forward uses a tensor ({} {}) that needs a gradient and is not among its arguments, and {}; "
      "pass the tensor to apply, or use its detach() in forward",
      meta.dtype, meta.shape, problem);
}

}  // namespace

CaptureTracker::CaptureTracker(const TensorList& inputs) {
  for (const Tensor& input : inputs) inputs_.push_back(gradient_edge(input));
  start_ = Node::next_sequence();
}

CaptureTracker::Positions CaptureTracker::sources_of(const Tensor& tensor) {
  Positions sources;
  // A write to a view is noted at its base.
  for (const Tensor* each : {&tensor, &base_of(tensor)}) {
    const auto found = dependents_.find(each->impl());
    if (found != dependents_.end()) merge_into(sources, found->second.sources);
  }
  const Edge edge = gradient_edge(tensor);
  if (edge && edge.node->sequence() < start_ && position_in(inputs_, edge) == inputs_.size()) {
    const uint32_t position = position_in(edges_, edge);
    if (position == edges_.size()) edges_.push_back(edge);
    merge_into(sources, {position});
  }
  return sources;
}

Values CaptureTracker::intercept(const OpInfo& op, Values args, const Continuation& next) {
  std::erase_if(dependents_,
                [](const auto& each) { return each.second.tensor.impl()->use_count() == 1; });
  Positions sources;
  // A composite's own ops say more. In place, it may end in a copy.
  if (op.differentiable && !op.flat && (op.body != Body::Composite || op.targets != 0)) {
    for (const Tensor& input : tensors_in(args)) merge_into(sources, sources_of(input));
  }
  Values results = next(std::move(args));
  if (sources.empty()) return results;
  for (const Tensor& result : tensors_in(results)) {
    if (!is_float(result.dtype())) continue;
    const Tensor& made = op.targets != 0 ? base_of(result) : result;
    Dependent& dependent = dependents_[made.impl()];
    dependent.tensor = made;
    merge_into(dependent.sources, sources);
  }
  return results;
}

CapturedGradients::CapturedGradients(std::span<const Edge> captured) {
  for (const Edge& edge : captured) {
    if (!PassScope::fills_grads()) fail_captured(edge, "grad needs that gradient");
    const Tensor grad = grad_at(edge);
    awaited_.push_back({edge, grad, grad.defined() ? grad.inplace_version() : 0});
  }
  outer_ = std::exchange(innermost, this);
}

CapturedGradients::~CapturedGradients() { innermost = outer_; }

void CapturedGradients::note_pass(Pass& pass) {
  for (CapturedGradients* each = innermost; each != nullptr; each = each->outer_) {
    std::erase_if(each->awaited_,
                  [&](const Awaited& awaited) { return pass.sum_at(awaited.edge) != nullptr; });
  }
}

void CapturedGradients::check_given() const {
  for (const Awaited& each : awaited_) {
    const Tensor grad = grad_at(each.edge);
    if (grad.is(each.grad) && (!grad.defined() || grad.inplace_version() == each.version)) {
      fail_captured(each.edge, "backward has given it none");
    }
  }
}

}  // namespace gs
