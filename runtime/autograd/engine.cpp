#include "runtime/autograd/engine.h"

#include <algorithm>
#include <numeric>
#include <queue>

#include "runtime/autograd/engine_ops.h"
#include "runtime/autograd/gradients.h"
#include "runtime/autograd/graph.h"
#include "runtime/autograd/history.h"
#include "runtime/core/interceptor.h"
#include "runtime/core/message.h"

namespace gs {
namespace {

// One backward pass. With no targets it runs every node, the leaves' accumulators too; with
// targets, only the nodes between them and the roots.
class Pass {
 public:
  Pass(std::span<const Edge> roots, std::span<const Edge> targets)
      : graph_(roots, oldest_of(targets)), states_(graph_.size()) {
    sums_.reserve(graph_.size());
    for (uint32_t index = 0; index < graph_.size(); ++index) {
      states_[index].first_sum = static_cast<uint32_t>(sums_.size());
      states_[index].runs = targets.empty();
      for (const Meta& meta : graph_.node(index).outputs()) sums_.push_back({Tensor(), &meta});
    }
    if (!targets.empty()) prune(targets);
    for (uint32_t index = 0; index < graph_.size(); ++index) {
      if (!states_[index].runs) continue;
      graph_.node(index).check_saved();
      for (const uint32_t next : graph_.successors(index)) {
        if (receives(next)) ++states_[next].waiting;
      }
    }
  }

  // Null if the pass does not reach the edge.
  GradientSum* sum_at(const Edge& edge) {
    const uint32_t index = graph_.find(edge.node.get());
    return receives(index) ? &sums_[states_[index].first_sum + edge.output] : nullptr;
  }

  // Newest node first, which lets a write hand its buffer on before reads add to it. Leaves go
  // as soon as they are complete.
  void run(bool retain_graph) {
    std::priority_queue<std::pair<uint64_t, uint32_t>> ready;
    const auto schedule = [&](uint32_t index) {
      const Node& node = graph_.node(index);
      if (states_[index].runs) ready.emplace(node.is_leaf() ? UINT64_MAX : node.sequence(), index);
    };
    for (uint32_t index = 0; index < graph_.size(); ++index) {
      if (states_[index].waiting == 0) schedule(index);
    }
    while (!ready.empty()) {
      const uint32_t index = ready.top().second;
      ready.pop();
      run_node(index);
      if (!retain_graph) graph_.node(index).free_saved();
      for (const uint32_t next : graph_.successors(index)) {
        if (receives(next) && --states_[next].waiting == 0) schedule(next);
      }
    }
  }

 private:
  struct State {
    uint32_t first_sum = 0;
    uint32_t waiting = 0;  // Edges into the node from nodes that have yet to run.
    bool runs = false;
    bool is_target = false;
  };

  static uint64_t oldest_of(std::span<const Edge> targets) {
    uint64_t oldest = targets.empty() ? 0 : UINT64_MAX;
    for (const Edge& target : targets) {
      if (target) oldest = std::min(oldest, target.node->sequence());
    }
    return oldest;
  }

  bool receives(uint32_t index) const {
    return index != Graph::kAbsent && (states_[index].runs || states_[index].is_target);
  }

  void prune(std::span<const Edge> targets) {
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

  void run_node(uint32_t index) {
    Node& node = graph_.node(index);
    std::span<GradientSum> outputs(&sums_[states_[index].first_sum], node.outputs().size());
    if (std::none_of(outputs.begin(), outputs.end(),
                     [](const GradientSum& sum) { return sum.value.defined(); })) {
      return;
    }
    std::vector<GradientSum> borrowed;
    if (states_[index].is_target) {  // Its sums are results: the node gets second handles.
      borrowed.assign(outputs.begin(), outputs.end());
      outputs = borrowed;
    }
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
    for (GradientSum& sum : outputs) sum.value = Tensor();
  }

  Graph graph_;
  std::vector<State> states_;
  std::vector<GradientSum> sums_;
};

// An empty edge stands for a tensor that needs no gradient, where that is allowed.
std::vector<Edge> edges_of(const TensorList& tensors, const char* what, bool may_be_constant) {
  if (tensors.empty()) fail<ValueError>("there must be at least one {}", what);
  std::vector<Edge> edges;
  for (const Tensor& tensor : tensors) {
    if (!tensor.defined()) fail<TypeError>("{} {} must be a tensor, got None", what, edges.size());
    if (!may_be_constant && !requires_grad(tensor)) {
      fail<RuntimeError>(
          "{} {} has stop_gradient=True: it was made under no_grad, or from no tensor that needs "
          "a gradient",
          what, edges.size());
    }
    edges.push_back(gradient_edge(tensor));
  }
  return edges;
}

void check_seeds(const TensorList& outputs, const TensorList& seeds) {
  if (!seeds.empty() && seeds.size() != outputs.size()) {
    fail<ValueError>("got {} gradients for {} outputs", seeds.size(), outputs.size());
  }
  for (size_t i = 0; i < seeds.size(); ++i) {
    if (seeds[i].defined() && seeds[i].shape() != outputs[i].shape()) {
      fail<ValueError>("output {} has shape {}, but its gradient has shape {}", i,
                       outputs[i].shape(), seeds[i].shape());
    }
  }
}

TensorList run_pass(const TensorList& outputs, const TensorList& seeds,
                    std::span<const Edge> targets, const BackwardOptions& options) {
  const std::vector<Edge> roots = edges_of(outputs, "output", options.allow_unused);
  check_seeds(outputs, seeds);
  Pass pass(roots, targets);
  for (size_t i = 0; i < targets.size() && !options.allow_unused; ++i) {
    if (pass.sum_at(targets[i]) == nullptr) {
      fail<ValueError>("the outputs do not depend on input {}; allow_unused=True gives None for it",
                       i);
    }
  }

  const GradMode mode(options.create_graph);
  const BackwardInterceptors interceptors;
  for (size_t i = 0; i < roots.size(); ++i) {
    GradientSum* sum = pass.sum_at(roots[i]);
    if (sum == nullptr) continue;
    // A seed is copied, since it may be a leaf's gradient, which this pass adds to.
    const bool given = !seeds.empty() && seeds[i].defined();
    sum->add(given ? ops::assign(seeds[i]) : ops::full(sum->meta->shape, 1, sum->meta->dtype));
  }
  pass.run(options.retain_graph.value_or(options.create_graph));

  TensorList results;
  for (const Edge& target : targets) {
    GradientSum* sum = pass.sum_at(target);
    if (sum != nullptr) {
      sum->settle();
      sum->make_writable();
    }
    results.push_back(sum != nullptr ? sum->value : Tensor());
  }
  return results;
}

}  // namespace

void backward(const TensorList& outputs, const TensorList& seeds,
              const BackwardOptions& options) try {
  run_pass(outputs, seeds, {}, options);
} catch (Error& error) {
  error.attribute_to("backward");
  throw;
}

TensorList grad(const TensorList& outputs, const TensorList& inputs, const TensorList& seeds,
                const BackwardOptions& options) try {
  return run_pass(outputs, seeds, edges_of(inputs, "input", options.allow_unused), options);
} catch (Error& error) {
  error.attribute_to("grad");
  throw;
}

}  // namespace gs
