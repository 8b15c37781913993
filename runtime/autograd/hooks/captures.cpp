#include "runtime/autograd/hooks/captures.h"

#include <utility>

#include "runtime/autograd/engine/backward_pass.h"
#include "runtime/autograd/engine/backward_scope.h"
#include "runtime/autograd/views/view.h"
#include "runtime/base/message.h"

namespace gs {
namespace {

thread_local constinit CapturedGradients* innermost_capture [[gnu::tls_model("initial-exec")]] =
    nullptr;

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
  for (const Tensor& input : inputs) {
    const Edge edge = gradient_edge(input);
    step_by_edge_[{edge.node.get(), edge.output}] = kInput;
  }
  start_ = Node::next_sequence();
}

void CaptureTracker::add_steps_of(const Tensor& tensor, Steps& steps) {
  // A write to a view is noted at its base.
  for (const Tensor* each : {&tensor, &base_of(tensor)}) {
    const auto found = dependents_.find(each->impl());
    if (found != dependents_.end()) steps.push_back(found->second.step);
  }
  const Edge edge = gradient_edge(tensor);
  if (!edge || edge.node->sequence() >= start_) return;
  const auto [known, is_new] =
      step_by_edge_.try_emplace({edge.node.get(), edge.output}, steps_.size());
  if (is_new) steps_.push_back({.captured = {edge}});
  if (known->second != kInput) steps.push_back(known->second);
}

Values CaptureTracker::intercept(const OpInfo& op, Values args, const Continuation& next) {
  std::erase_if(dependents_,
                [](const auto& each) { return each.second.tensor.impl()->use_count() == 1; });
  Steps earlier;
  // A composite is tracked through its inner ops, which is more precise. An in-place one is the
  // exception, since it may end in a copy that is no op. So is one with a gradient of its own.
  const bool is_opaque = op.body != Body::Composite || op.targets != 0 || op.hides_body;
  if (op.differentiable && !op.flat && is_opaque) {
    for (const Tensor& input : tensors_in(args)) add_steps_of(input, earlier);
  }
  Values results = next(std::move(args));
  if (earlier.empty()) return results;
  steps_.push_back({.earlier = std::move(earlier)});
  for (const Tensor& result : tensors_in(results)) {
    const Tensor& made = op.targets != 0 ? base_of(result) : result;
    if (is_float(made.dtype())) dependents_[made.impl()] = {made, steps_.size() - 1};
  }
  return results;
}

std::vector<Captured> CaptureTracker::captured_by(const TensorList& outputs) {
  for (size_t output = 0; output < outputs.size(); ++output) {
    Steps pending;
    if (outputs[output].defined()) add_steps_of(outputs[output], pending);
    while (!pending.empty()) {
      Step& step = steps_[pending.back()];
      pending.pop_back();
      std::vector<size_t>& reached_from = step.captured.outputs;
      if (!reached_from.empty() && reached_from.back() == output) continue;
      reached_from.push_back(output);
      pending.insert(pending.end(), step.earlier.begin(), step.earlier.end());
    }
  }
  std::vector<Captured> found;
  for (const Step& step : steps_) {
    if (step.captured.edge && !step.captured.outputs.empty()) found.push_back(step.captured);
  }
  return found;
}

CapturedGradients::CapturedGradients(std::span<const Edge> captured) {
  for (const Edge& edge : captured) {
    if (!BackwardScope::fills_grads()) fail_captured(edge, "grad needs that gradient");
    const Tensor grad = grad_at(edge);
    awaited_.push_back({edge, grad, grad.defined() ? grad.inplace_version() : 0});
  }
  outer_ = std::exchange(innermost_capture, this);
}

CapturedGradients::~CapturedGradients() { innermost_capture = outer_; }

void CapturedGradients::note_pass(BackwardPass& pass) {
  for (CapturedGradients* each = innermost_capture; each != nullptr; each = each->outer_) {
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
