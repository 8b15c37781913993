#include "runtime/autograd/engine/engine.h"

#include <algorithm>

#include "generated/ops_for_runtime.h"
#include "runtime/autograd/engine/backward_pass.h"
#include "runtime/autograd/engine/backward_scope.h"
#include "runtime/autograd/hooks/captures.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/interceptor.h"
#include "runtime/dispatch/profiler.h"

namespace gs {
namespace {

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
    if (seeds[i].defined() && seeds[i].place() != outputs[i].place()) {
      fail<ValueError>("output {} is on {}, but its gradient is on {}", i, outputs[i].place(),
                       seeds[i].place());
    }
  }
}

bool is_among(const Edge& edge, std::span<const Edge> edges) {
  return edge && std::any_of(edges.begin(), edges.end(), [&](const Edge& each) {
           return each.node.get() == edge.node.get() && each.output == edge.output;
         });
}

TensorList run_pass(const TensorList& outputs, const TensorList& seeds,
                    std::span<const Edge> targets, const BackwardOptions& options) {
  const profiler::Span span(profiler::Phase::Engine, targets.empty() ? "backward" : "grad");
  std::vector<Edge> roots = edges_of(outputs, "output", options.allow_unused);
  check_seeds(outputs, seeds);
  std::vector<Edge> blocked;
  if (!options.no_grad_vars.empty()) blocked = edges_of(options.no_grad_vars, "no_grad_var", true);
  for (size_t i = 0; i < targets.size(); ++i) {
    if (is_among(targets[i], blocked)) fail<ValueError>("input {} is also in no_grad_vars", i);
  }
  for (Edge& root : roots) {
    if (is_among(root, blocked)) root = {};
  }
  BackwardPass pass(roots, targets, blocked);
  for (size_t i = 0; i < targets.size() && !options.allow_unused; ++i) {
    if (pass.sum_at(targets[i]) == nullptr) {
      fail<ValueError>("the outputs do not depend on input {}; allow_unused=True gives None for it",
                       i);
    }
  }
  CapturedGradients::note_pass(pass);

  const GradMode mode(options.create_graph);
  const Suspension suspension([](const Interceptor& each) { return !each.sees_backward(); });
  const bool has_one_root = std::all_of(roots.begin(), roots.end(), [&](const Edge& root) {
    return root.node.get() == roots[0].node.get();
  });
  for (size_t i = 0; i < roots.size(); ++i) {
    GradientSum* sum = pass.sum_at(roots[i]);
    if (sum == nullptr) continue;
    if (seeds.empty() || !seeds[i].defined()) {
      sum->add(filled_like(*sum->meta, 1));
    } else if (has_one_root && !options.create_graph && !roots[i].node->attachments()) {
      sum->add(pass.borrow(seeds[i]));
    } else {
      // The seed is copied, since it may be a leaf's `grad`, which this pass adds to, or a hook may
      // write to it.
      sum->add(ops::assign(seeds[i]));
    }
  }
  pass.run(options.retain_graph.value_or(options.create_graph));

  TensorList results;
  for (const Edge& target : targets) {
    GradientSum* sum = pass.sum_at(target);
    if (sum != nullptr) {
      sum->cast_to_output_dtype();
      sum->make_writable();
    }
    results.push_back(sum != nullptr ? sum->value : Tensor());
  }
  return results;
}

}  // namespace

void backward(const TensorList& outputs, const TensorList& seeds,
              const BackwardOptions& options) try {
  BackwardScope scope(true);
  run_pass(outputs, seeds, {}, options);
  scope.complete();
} catch (Error& error) {
  error.attribute_to("backward");
  throw;
}

TensorList grad(const TensorList& outputs, const TensorList& inputs, const TensorList& seeds,
                const BackwardOptions& options) try {
  const BackwardScope scope(false);
  return run_pass(outputs, seeds, edges_of(inputs, "input", options.allow_unused), options);
} catch (Error& error) {
  error.attribute_to("grad");
  throw;
}

}  // namespace gs
