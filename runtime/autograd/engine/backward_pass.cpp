#include "runtime/autograd/engine/backward_pass.h"

#include <algorithm>
#include <numeric>
#include <queue>

#include "runtime/autograd/nodes/attachments.h"
#include "runtime/autograd/nodes/leaf.h"
#include "runtime/autograd/writes/foreign_writes.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/profiler.h"

namespace gs {
namespace {

uint64_t oldest_of(std::span<const Edge> targets) {
  uint64_t oldest = targets.empty() ? 0 : UINT64_MAX;
  for (const Edge& target : targets) {
    if (target) oldest = std::min(oldest, target.node->sequence());
  }
  return oldest;
}

GradientSum* address_of(GradientSum& sum) { return &sum; }
GradientSum* address_of(GradientSum* sum) { return sum; }

TensorList values_of(const auto& sums) {
  TensorList values;
  for (auto& each : sums) {
    GradientSum* sum = address_of(each);
    if (sum == nullptr || !sum->value.defined()) continue;
    sum->add_held();
    values.push_back(sum->value);
  }
  return values;
}

}  // namespace

BackwardPass::BackwardPass(std::span<const Edge> roots, std::span<const Edge> targets,
                           std::span<const Edge> blocked)
    : graph_(roots, oldest_of(targets), blocked),
      fills_grads_(targets.empty()),
      states_(graph_.size(), {.runs = targets.empty()}) {
  if (!targets.empty()) prune(targets);
  sums_.reserve(graph_.size());
  ForeignWriteCheck check_shared;
  for (uint32_t index = 0; index < graph_.size(); ++index) {
    graph_.prefetch_ahead(index, false);
    Node& node = graph_.node(index);
    State& state = states_[index];
    state.first_sum = static_cast<uint32_t>(sums_.size());
    state.priority = node.is_leaf() ? UINT64_MAX : node.sequence();
    for (const Output& meta : node.outputs()) sums_.push_back({Tensor(), &meta});
    if (state.runs) {
      node.check_saved();
      for (const Saved& saved : node.saved()) check_shared(saved, node.site());
      for (const uint32_t next : graph_.successors(index)) {
        if (receives(next)) ++states_[next].waiting;
      }
    }
    if (node.attachments() != nullptr && receives(index))
      node.attachments()->check_hooks(node.site());
  }
  for (const auto& each : active_interceptors(true)) {
    if (auto watcher = std::dynamic_pointer_cast<GradientObserver>(each)) {
      watcher->begin_pass(fills_grads_);
      observers_.push_back(std::move(watcher));
    }
  }
}

GradientSum* BackwardPass::sum_at(const Edge& edge) {
  const uint32_t index = graph_.find(edge.node.get());
  return receives(index) ? &sums_[states_[index].first_sum + edge.output] : nullptr;
}

void BackwardPass::prune(std::span<const Edge> targets) {
  for (const Edge& target : targets) {
    const uint32_t index = graph_.find(target.node.get());
    if (index != Graph::kAbsent) states_[index].is_target = true;
  }
  std::vector<uint32_t> oldest_first(graph_.size());
  std::iota(oldest_first.begin(), oldest_first.end(), 0);
  std::sort(oldest_first.begin(), oldest_first.end(), [&](uint32_t a, uint32_t b) {
    return graph_.node(a).sequence() < graph_.node(b).sequence();
  });
  for (const uint32_t index : oldest_first) {
    for (const uint32_t next : graph_.successors(index)) states_[index].runs |= receives(next);
  }
}

// The newest ready node runs first, so that a write's node can pass its buffer on before the nodes
// of earlier reads add to it. A leaf runs as soon as its gradient is complete.
void BackwardPass::run(bool retain_graph) {
  std::priority_queue<std::pair<uint64_t, uint32_t>> ready;
  const auto schedule = [&](uint32_t index) { ready.emplace(states_[index].priority, index); };
  for (uint32_t index = 0; index < graph_.size(); ++index) {
    if (receives(index) && states_[index].waiting == 0) schedule(index);
  }
  while (!ready.empty()) {
    check_interrupt();
    const uint32_t index = ready.top().second;
    ready.pop();
    graph_.prefetch_ahead(index, true);
    visit(index);
    if (!borrowed_.empty()) unshare_seeds();
    if (!states_[index].runs) continue;
    if (!retain_graph) graph_.node(index).free_saved();
    for (const uint32_t next : graph_.successors(index)) {
      if (receives(next) && --states_[next].waiting == 0) schedule(next);
    }
  }
}

void BackwardPass::unshare_seeds() {
  for (const Tensor& seed : std::exchange(borrowed_, {})) {
    for (GradientSum& sum : sums_) {
      const auto is_seed = [&](const Tensor& term) {
        return term.defined() && term.array().shares_storage(seed.array());
      };
      if (is_seed(sum.held)) sum.add_held();
      if (is_seed(sum.value)) sum.make_writable();
    }
  }
}

void BackwardPass::visit(uint32_t index) {
  Node& node = graph_.node(index);
  const std::span<GradientSum> outputs(&sums_[states_[index].first_sum], node.outputs().size());
  for (GradientSum& sum : outputs) {
    if (!sum.deferred) continue;
    // A sparse gradient stays so if nothing but its leaf is to see it.
    const bool stays = sum.deferred->form() == DeferredTerms::Form::Rows && node.is_leaf() &&
                       fills_grads_ && node.attachments() == nullptr && observers_.empty() &&
                       !sum.value.defined();
    stays ? static_cast<LeafNode&>(node).accumulate(std::move(sum.deferred)) : sum.settle();
  }
  if (std::none_of(outputs.begin(), outputs.end(),
                   [](const GradientSum& sum) { return sum.value.defined(); })) {
    return;
  }
  if (node.attachments() != nullptr) {
    has_called_back_ = true;
    run_hooks(node, outputs);
    if (fills_grads_) accumulate_retained_grads(node, outputs);
  }
  for (const auto& observer : observers_)
    observer->before_gradient(node.site(), values_of(outputs));
  if (!states_[index].runs) return;
  if (has_called_back_) {
    for (const Saved& saved : node.saved()) ForeignWriteCheck()(saved, node.site());
  }

  const profiler::Span span(profiler::Phase::Backward, node.site().op);
  const RecomputedArrays::Scope restored(recomputed_, node);
  if (!states_[index].is_target) return run_node(index, outputs);
  // A target's sums are results of the pass, so the node gets second handles and cannot consume
  // them.
  std::vector<GradientSum> borrowed(outputs.begin(), outputs.end());
  run_node(index, borrowed);
}

void BackwardPass::run_node(uint32_t index, std::span<GradientSum> outputs) {
  Node& node = graph_.node(index);
  SmallVector<GradientSum*, 4> inputs;
  const auto successors = graph_.successors(index);
  for (size_t i = 0; i < successors.size(); ++i) {
    const uint32_t next = successors[i];
    inputs.push_back(receives(next) ? &sums_[states_[next].first_sum + node.edges()[i].output]
                                    : nullptr);
  }
  try {
    Gradients grads(outputs, {inputs.data(), inputs.size()});
    node.backward(grads);
  } catch (Error& error) {
    error.add_context(message("in the gradient of {}", node.site()));
    throw;
  }
  for (GradientSum& sum : outputs) {
    sum.value = Tensor();
    sum.held = Tensor();
  }
  for (const auto& observer : observers_) observer->after_gradient(node.site(), values_of(inputs));
}

}  // namespace gs
