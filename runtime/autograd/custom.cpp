#include "runtime/autograd/custom.h"

#include <algorithm>

#include "runtime/autograd/attachments.h"
#include "runtime/autograd/engine_ops.h"
#include "runtime/autograd/gradients.h"
#include "runtime/autograd/refusal.h"
#include "runtime/autograd/view.h"
#include "runtime/autograd/write.h"
#include "runtime/core/copy.h"
#include "runtime/core/interceptor.h"
#include "runtime/core/message.h"

namespace gs {
namespace {

// The position of this very tensor in a list, or the list's size.
size_t position_in(const TensorList& tensors, const Tensor& tensor) {
  return std::find_if(tensors.begin(), tensors.end(),
                      [&](const Tensor& t) { return t.is(tensor); }) -
         tensors.begin();
}

bool is_among(const TensorList& tensors, const Tensor& tensor) {
  return position_in(tensors, tensor) < tensors.size();
}

bool shares_memory(const TensorList& tensors, const Tensor& tensor) {
  return std::any_of(tensors.begin(), tensors.end(), [&](const Tensor& each) {
    return each.array().shares_storage(tensor.array());
  });
}

// Follows which memory is computed from the inputs that need a gradient, while nothing records.
class Dependence final : public Interceptor {
 public:
  explicit Dependence(const TensorList& inputs) {
    for (const Tensor& input : inputs) {
      if (requires_grad(input)) add(input);
    }
  }

  bool covers(const Tensor& tensor) const {
    return std::any_of(storages_.begin(), storages_.end(),
                       [&](const auto& each) { return each.get() == &tensor.array().storage(); });
  }

  Values intercept(const OpInfo& op, Values args, const Continuation& next) override {
    std::erase_if(storages_, [](const auto& each) { return each->use_count() == 1; });
    const TensorList inputs = tensors_in(args);
    // A composite's own ops say more: `zeros_like(x)` reads nothing.
    const bool depends =
        op.differentiable && op.body != Body::Composite &&
        std::any_of(inputs.begin(), inputs.end(), [&](const Tensor& each) { return covers(each); });
    Values results = next(std::move(args));
    for (const Tensor& result : tensors_in(results)) {
      if (depends && is_float(result.dtype()) && !covers(result)) add(result);
    }
    return results;
  }

 private:
  void add(const Tensor& tensor) {
    storages_.push_back(Ref<Storage>::share(&tensor.array().storage()));
  }

  std::vector<Ref<Storage>> storages_;
};

// Marks a gradient while the user's backward runs, to see whether its results come from it.
class MarkerNode final : public Node {
 public:
  MarkerNode() : Node("gradient") {}
  void backward(Gradients& /*grads*/) override {}
};

class CustomNode final : public Node {
 public:
  CustomNode(const char* name, Ref<CustomFunction> function, bool zero_fills)
      : Node(name), zero_fills_(zero_fills) {
    ensure_attachments().function = std::move(function);
  }

  // `history` is that of a tensor which is neither an input nor an output.
  void keep(const CustomFunction::Kept& kept, Saved::Role role, size_t index, Edge history = {},
            bool lacks_history = false) {
    Saved saved(role, index, kept.tensor);
    saved.version = kept.version;
    save(std::move(saved));
    others_.push_back({std::move(history), lacks_history});
  }

  void check_saved() const override {
    if (!attachments()->function) fail_freed("the context and tensors saved by", site());
    Node::check_saved();
  }

  void free_saved() override {
    Node::free_saved();
    others_.clear();
    const Ref<Callback> function = std::move(attachments()->function);
    attachments()->free_callbacks();
  }

  void backward(Gradients& grads) override {
    check_saved();
    const Ref<Callback> function = attachments()->function;
    std::vector<Edge> sources{{Ref<Node>::share(this), 0}};
    TensorList received = take_gradients(grads, sources);
    TensorList results = static_cast<CustomFunction&>(*function).backward(std::move(received),
                                                                          restore_all(sources[0]));
    if (results.size() != edges().size()) {
      fail<ValueError>(
          "backward must give a gradient or None for each of the {} tensors that forward "
          "takes, got {}",
          edges().size(), results.size());
    }
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i].defined() && grads.wants(i)) {
        grads.give(i, accepted(std::move(results[i]), i, sources));
      }
    }
  }

 private:
  struct Other {
    Edge history;
    bool lacks_history;  // It was computed from the inputs, but not recorded.
  };

  TensorList take_gradients(Gradients& grads, std::vector<Edge>& sources) const {
    TensorList received(outputs().size());
    for (size_t i = 0; i < received.size(); ++i) {
      if (!zero_fills_ && !grads.has_output(i)) continue;
      grads.output(i);  // Settles it.
      const Tensor& gradient = received[i] = grads.take_writable(i);
      if (!is_grad_enabled() || !is_float(gradient.dtype())) continue;
      if (!requires_grad(gradient)) attach(*make_ref<MarkerNode>(), gradient);
      sources.push_back(gradient_edge(gradient));
    }
    return received;
  }

  // With history at any order, since a backward function may ask a saved input for stop_gradient.
  TensorList restore_all(const Edge& self) {
    TensorList tensors;
    for (size_t i = 0; i < others_.size(); ++i) {
      const Tensor& tensor = tensors.emplace_back(restore(saved()[i], true));
      if (others_[i].history) set_history(tensor, others_[i].history);
      if (!others_[i].lacks_history || !is_grad_enabled()) continue;
      set_history(tensor,
                  refusing_edge(
                      tensor, {&self, 1},
                      message("{} has no second derivative: its backward uses a tensor that "
                              "forward computed from the "
                              "inputs, and that has no history; compute it in backward from a "
                              "saved input or output, "
                              "or pass it to ctx.mark_non_differentiable if its derivative is zero",
                              site())));
    }
    return tensors;
  }

  Tensor accepted(Tensor gradient, size_t input, std::span<const Edge> sources) const {
    if (!is_float(gradient.dtype())) {
      fail<TypeError>("the gradient for tensor {} is {}, which is no float", input,
                      gradient.dtype());
    }
    // The user's code may write to a buffer of its own before the engine has read it.
    if (!is_unshared(gradient)) gradient = ops::assign(gradient);
    if (is_grad_enabled() && !requires_grad(gradient)) {
      set_history(gradient,
                  refusing_edge(
                      gradient, sources,
                      message("{} has no second derivative: its gradient for tensor {} was not "
                              "computed by recorded "
                              "ops from the gradient that it received; if it is zero, return None",
                              site(), input)));
    }
    return gradient;
  }

  bool zero_fills_;
  std::vector<Other> others_;  // One for each saved tensor.
};

// The inputs that forward overwrote and returned.
TensorList overwritten_inputs(const TensorList& inputs, const std::vector<uint64_t>& versions,
                              const TensorList& outputs) {
  TensorList written;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].inplace_version() != versions[i] && is_among(outputs, inputs[i])) {
      written.push_back(inputs[i]);
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].inplace_version() != versions[i] && !is_leaf(base_of(inputs[i])) &&
        !shares_memory(written, inputs[i])) {
      fail<RuntimeError>(
          "forward wrote to its tensor {} without returning it, so that tensor's history no longer "
          "fits its values; return it, or write to a clone",
          i);
    }
  }
  return written;
}

// A new tensor for an output. It is a copy if a later write to it would reach another's history.
Tensor separate(const Tensor& output, const TensorList& inputs, const TensorList& earlier) {
  const bool aliases = requires_grad(base_of(output)) || requires_grad(output) ||
                       shares_memory(inputs, output) || shares_memory(earlier, output);
  return Tensor(aliases ? clone(output.array()) : output.array());
}

}  // namespace

TensorList apply_custom(const char* name, const Ref<CustomFunction>& function,
                        const TensorList& inputs) try {
  if (!should_record(inputs)) {
    const NoGrad no_grad;
    return function->forward().outputs;
  }
  std::vector<uint64_t> versions;
  for (const Tensor& input : inputs) versions.push_back(input.inplace_version());
  Dependence dependence(inputs);
  const CustomFunction::Results made = [&] {
    const NoGrad no_grad;
    const InterceptorScope scope(dependence);
    return function->forward();
  }();
  const TensorList written = overwritten_inputs(inputs, versions, made.outputs);
  if (made.outputs.empty()) return {};
  std::vector<Write> writes;
  for (const Tensor& target : written) writes.emplace_back(name, target);

  const auto node = make_ref<CustomNode>(name, function, made.zero_fills);
  node->connect(inputs);
  for (const CustomFunction::Kept& kept : made.saved) {
    const Tensor& tensor = kept.tensor;
    if (is_among(inputs, tensor) && !is_among(written, tensor)) {
      node->keep(kept, Saved::Role::Input, position_in(inputs, tensor));
    } else if (is_among(made.constants, tensor)) {
      node->keep(kept, Saved::Role::Other, 0);
    } else if (is_among(made.outputs, tensor)) {
      node->keep(kept, Saved::Role::Output, position_in(made.outputs, tensor));
    } else {
      const bool lacks_history = !requires_grad(tensor) && dependence.covers(tensor);
      node->keep(kept, Saved::Role::Other, 0, gradient_edge(tensor), lacks_history);
    }
  }
  TensorList results;
  for (const Tensor& output : made.outputs) {
    Edge edge = node->add_output(output.shape(), output.dtype());
    if (!is_float(output.dtype()) || is_among(made.constants, output)) edge = {};
    if (is_among(written, output) && !is_among(results, output)) {
      writes[position_in(written, output)].record(std::move(edge));
      results.push_back(output);
    } else {
      results.push_back(separate(output, inputs, results));
      if (edge) set_history(results.back(), std::move(edge));
    }
  }
  return results;
} catch (Error& error) {
  error.attribute_to(name);
  throw;
}

}  // namespace gs
