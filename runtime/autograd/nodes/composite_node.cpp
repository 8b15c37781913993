#include "runtime/autograd/nodes/composite_node.h"

#include <algorithm>

#include "generated/ops_for_runtime.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/auto_cast.h"

namespace gs {

CompositeNode::CompositeNode(const char* op) : Node(op) {
  // None is active here if the op has an `amp` class. Its inputs have then been cast already.
  if (const auto active = intercepting() ? AutoCast::current() : nullptr) {
    auto_cast_ = std::make_unique<AutoCast>(active->options());
  }
}

void CompositeNode::add_result(const Tensor& result) {
  if (result.defined()) return attach(*this, result);
  absent_results_.push_back(outputs().size());
  add_output(Tensor::allocate({0}, DType::Bool, outputs()[0].place));
}

void CompositeNode::add_result(const TensorList& results) { attach(*this, results); }

Tensor CompositeNode::optional_gradient(Gradients& grads, size_t result) const {
  return std::ranges::count(absent_results_, result) > 0 ? Tensor() : grads.output(result);
}

CompositeNode::RuleScope::RuleScope(CompositeNode& node, Gradients& grads)
    : grads_(&grads),
      auto_cast_(node.auto_cast_.get()),
      tape_(node.draws_, RandomTape::Mode::ReplayThenDraw) {
  if (auto_cast_ != nullptr) casting_.emplace(*auto_cast_);
}

void CompositeNode::RuleScope::give(size_t input, Tensor gradient) const {
  std::optional<Suspension> uncast;
  if (auto_cast_ != nullptr) uncast.emplace(*auto_cast_);
  grads_->give(input, std::move(gradient));
}

void CompositeNode::RuleScope::give(size_t first, size_t count, TensorList gradients) const {
  std::optional<Suspension> uncast;
  if (auto_cast_ != nullptr) uncast.emplace(*auto_cast_);
  grads_->give(first, count, std::move(gradients));
}

UnrecordedBody::UnrecordedBody(const OpInfo& op, CompositeNode* node) : op_(&op) {
  if (node != nullptr) tape_.emplace(node->draws_, RandomTape::Mode::Record);
}

void UnrecordedBody::note_input(size_t index, const Tensor& input) {
  if (!input.defined()) return;
  taken_.push_back(&input.array().storage());
  if (was_recording_ && requires_grad(input)) {
    watched_.push_back({index, input, input.inplace_version()});
  }
}

void UnrecordedBody::note_input(size_t index, const TensorList& inputs) {
  for (const Tensor& input : inputs) note_input(index, input);
}

void UnrecordedBody::check_inputs_unchanged() const {
  for (const Watched& each : watched_) {
    if (each.input.inplace_version() == each.version) continue;
    fail<RuntimeError>(
        "its body wrote to '{}', which needs a gradient, and a body with a 'backward' is not "
        "recorded; write to a copy, or return the new value and give the entry the key 'inplace'",
        op_->args[each.index].name);
  }
}

void UnrecordedBody::separate(Tensor& result) {
  if (!result.defined()) return;
  if (std::ranges::count(taken_, &result.array().storage()) > 0) result = ops::assign(result);
  result = Tensor(result.array());
  taken_.push_back(&result.array().storage());
}

void UnrecordedBody::separate(TensorList& results) {
  for (Tensor& result : results) separate(result);
}

}  // namespace gs
