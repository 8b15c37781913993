#include "runtime/autograd/hooks/custom_function.h"

#include <algorithm>
#include <optional>

#include "generated/ops_for_runtime.h"
#include "runtime/autograd/hooks/captures.h"
#include "runtime/autograd/hooks/missing_gradients.h"
#include "runtime/autograd/hooks/taint_tracker.h"
#include "runtime/autograd/nodes/attachments.h"
#include "runtime/autograd/nodes/error_node.h"
#include "runtime/autograd/nodes/gradients.h"
#include "runtime/autograd/views/view.h"
#include "runtime/autograd/writes/write.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/interceptor.h"
#include "runtime/dispatch/profiler.h"
#include "runtime/tensor/copy.h"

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

// Gives a constant gradient a history while the user's backward runs. A result that then has no
// history was not computed from that gradient by recorded ops.
class MarkerNode final : public Node {
 public:
  MarkerNode() : Node("gradient") {}
  void backward(Gradients& /*grads*/) override {}
};

class CustomNode final : public Node {
 public:
  CustomNode(const char* name, Ref<CustomFunction> function, bool zero_fills, bool keeps_untracked)
      : Node(name), zero_fills_(zero_fills), keeps_untracked_(keeps_untracked) {
    ensure_attachments().function = std::move(function);
  }

  void connect_inputs(const TensorList& inputs) {
    connect(inputs);
    for (const Tensor& input : inputs) places_.push_back(input.place());
  }

  // The edges of captured tensors come after those of the inputs.
  void connect_captured(std::vector<Captured> captured) {
    for (Captured& each : captured) {
      connect(std::move(each.edge));
      captured_outputs_.push_back(std::move(each.outputs));
    }
  }

  // Saves a tensor. `history` is needed only for one that is neither an input nor an output.
  void keep(const CustomFunction::SavedTensor& kept, Saved::Role role, size_t index,
            Edge history = {}, bool lacks_history = false) {
    Saved saved(role, index, kept.tensor);
    saved.version = kept.version;
    save(std::move(saved));
    attachments()->saved_histories.push_back(std::move(history));
    lacks_history_.push_back(lacks_history);
  }

  void check_saved() const override {
    if (!attachments()->function) fail_freed("the context and tensors saved by", site());
    Node::check_saved();
  }

  void backward(Gradients& grads) override {
    check_saved();
    const Ref<Callback> held = attachments()->function;
    auto& function = static_cast<CustomFunction&>(*held);
    const CapturedGradients captured(wanted_captures(grads));
    std::vector<Edge> sources{{Ref<Node>::share(this), 0}};
    TensorList received = take_gradients(grads, sources);
    const TensorList saved = restore_all(sources[0]);
    std::optional<TaintTracker> taints;
    TensorList results;
    {
      const MissingGradientGuard guard(site());
      std::optional<InterceptorScope> scope;
      if (is_grad_enabled()) {
        TensorList live = saved;
        live.insert(live.end(), received.begin(), received.end());
        scope.emplace(taints.emplace(TaintTracker::Phase::Backward, live));
      }
      results = function.backward(std::move(received), saved);
    }
    if (results.size() != places_.size()) {
      fail<ValueError>(
          "backward must give a gradient or None for each of the {} tensors that forward "
          "takes, got {}",
          places_.size(), results.size());
    }
    captured.check_given();
    for (size_t i = 0; i < results.size(); ++i) {
      if (!results[i].defined() || !grads.wants(i)) continue;
      const char* const problem =
          taints ? why_not_differentiable(results[i], function, *taints) : nullptr;
      Tensor gradient = checked_gradient(std::move(results[i]), i);
      if (problem != nullptr) forbid_higher_orders(gradient, sources, problem);
      grads.give(i, std::move(gradient));
    }
  }

 private:
  std::vector<Edge> wanted_captures(const Gradients& grads) const {
    std::vector<Edge> wanted;
    const auto is_used = [&](size_t output) { return grads.has_output(output); };
    for (size_t i = 0; i < captured_outputs_.size(); ++i) {
      const size_t position = places_.size() + i;
      if (grads.wants(position) && std::ranges::any_of(captured_outputs_[i], is_used)) {
        wanted.push_back(edges()[position]);
      }
    }
    return wanted;
  }

  TensorList take_gradients(Gradients& grads, std::vector<Edge>& sources) const {
    TensorList received(outputs().size());
    for (size_t i = 0; i < received.size(); ++i) {
      if (!zero_fills_ && !grads.has_output(i)) continue;
      grads.output(i);  // This casts the sum to the output's dtype.
      const Tensor& gradient = received[i] = grads.take_writable(i);
      if (!is_grad_enabled() || !is_float(gradient.dtype())) continue;
      if (!requires_grad(gradient)) attach(*make_ref<MarkerNode>(), gradient);
      sources.push_back(gradient_edge(gradient));
    }
    return received;
  }

  // Restores the saved tensors with their history even without `create_graph`, since a backward
  // function may read a saved input's `stop_gradient`.
  TensorList restore_all(const Edge& self) {
    TensorList tensors;
    for (size_t i = 0; i < saved().size(); ++i) {
      const Tensor& tensor = tensors.emplace_back(restore(saved()[i], true));
      if (const Edge& history = attachments()->saved_histories[i]) set_history(tensor, history);
      if (!lacks_history_[i] || !is_grad_enabled()) continue;
      forbid_higher_orders(tensor, {&self, 1},
                           "its backward uses a tensor that forward computed from the inputs, and "
                           "that has no history; compute it in backward from a saved input or "
                           "output, or pass it to ctx.mark_non_differentiable if its derivative "
                           "is zero");
    }
    return tensors;
  }

  void forbid_higher_orders(const Tensor& tensor, std::span<const Edge> sources,
                            const char* why) const {
    set_history(tensor, error_edge(tensor, sources,
                                   message("{} has no second derivative: {}", site(), why)));
  }

  // Returns the reason why a gradient cannot be differentiated again, or null if it can.
  const char* why_not_differentiable(const Tensor& gradient, const CustomFunction& function,
                                     const TaintTracker& taints) const {
    if (!requires_grad(gradient) || taints.is_tainted(gradient)) {
      return "its backward did not compute a gradient by recorded ops from the one that it "
             "received; for a gradient of zero, return None";
    }
    if (taints.has_escaped()) {
      return "its backward reads values with numpy(), item() or the like, which keep no history";
    }
    if (!keeps_untracked_ && !function.hides_output()) return nullptr;
    return "its forward keeps results that have no history, inside an object or after reading "
           "values with numpy(), item() or the like; compute them in backward instead";
  }

  Tensor checked_gradient(Tensor gradient, size_t input) const {
    if (const Place place = places_[input]; gradient.place() != place) {
      fail<ValueError>("tensor {} is on {}, but its gradient is on {}", input, place,
                       gradient.place());
    }
    if (!is_float(gradient.dtype())) {
      fail<TypeError>("the gradient for tensor {} is {}, which is no float", input,
                      gradient.dtype());
    }
    // The user's code may write to a buffer of its own before the engine has read it.
    if (!is_unshared(gradient)) gradient = ops::assign(gradient);
    return gradient;
  }

  bool zero_fills_;
  bool keeps_untracked_;
  // For each saved tensor: whether it was computed from the inputs, but not recorded.
  std::vector<bool> lacks_history_;
  // The places of the inputs during forward. A leaf may have moved since.
  SmallVector<Place, 4> places_;
  std::vector<std::vector<size_t>> captured_outputs_;
};

bool lies_within(const Array& part, const Tensor& whole) {
  if (!part.shares_storage(whole.array())) return false;
  const Extent inner = part.geometry().extent();
  const Extent outer = whole.array().geometry().extent();
  return base_of(whole).is(whole) || part.is_same_as(whole.array()) ||
         (whole.is_contiguous() && outer.low <= inner.low && inner.high <= outer.high);
}

// The inputs that forward overwrote and returned.
TensorList overwritten_inputs(const TensorList& inputs, const std::vector<Saved>& before,
                              const TensorList& outputs, const ArrayList& writes) {
  TensorList written;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].array().shares_storage(before[i].array)) {
      fail<RuntimeError>(
          "forward gave its tensor {} new memory with set_tensor; return a new tensor", i);
    }
    if (inputs[i].inplace_version() != before[i].version && is_among(outputs, inputs[i])) {
      written.push_back(inputs[i]);
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto is_lost = [&](const Array& part) {
      return part.may_overlap(inputs[i].array()) &&
             std::none_of(written.begin(), written.end(),
                          [&](const Tensor& each) { return lies_within(part, each); });
    };
    if (!is_leaf(base_of(inputs[i])) && std::any_of(writes.begin(), writes.end(), is_lost)) {
      fail<RuntimeError>(
          "forward wrote to its tensor {} without returning it, so that tensor's history no longer "
          "fits its values; return it, or write to a clone",
          i);
    }
  }
  return written;
}

// Whether backward may receive something that was computed from the inputs in a way that the
// tracker cannot follow.
bool keeps_untracked_state(const CustomFunction::Results& made, const TensorList& inputs,
                           const TaintTracker& taints) {
  TensorList known = inputs;
  for (const TensorList* more : {&made.outputs, &made.constants})
    known.insert(known.end(), more->begin(), more->end());
  bool keeps_others = made.keeps_objects;
  for (const CustomFunction::SavedTensor& kept : made.saved) {
    if (!is_float(kept.tensor.dtype()) || is_among(known, kept.tensor)) continue;
    known.push_back(kept.tensor);
    keeps_others = true;
  }
  return (keeps_others && taints.has_escaped()) ||
         (made.keeps_objects && taints.has_tainted_besides(known));
}

// Returns a new handle for an output. The data is copied if a later write to it would otherwise
// change another tensor behind the back of that tensor's history.
Tensor unaliased(const Tensor& output, const TensorList& inputs, const TensorList& earlier) {
  const bool aliases = requires_grad(base_of(output)) || requires_grad(output) ||
                       shares_memory(inputs, output) || shares_memory(earlier, output);
  return Tensor(aliases ? clone(output.array()) : output.array());
}

// Runs forward, and finds the captured tensors on which a differentiable output depends.
CustomFunction::Results run_forward(CustomFunction& function, const TensorList& inputs,
                                    TaintTracker& taints, std::vector<Captured>& captured) {
  CaptureTracker tracker(inputs);
  const NoGrad no_grad;
  const Suspension nested(TaintTracker::tracks_backward);
  const InterceptorScope following(taints);
  const InterceptorScope tracking(tracker);
  CustomFunction::Results made = function.forward();
  TensorList outputs = made.outputs;
  for (Tensor& output : outputs) {
    if (is_among(made.constants, output)) output = Tensor();
  }
  captured = tracker.captured_by(outputs);
  return made;
}

}  // namespace

TensorList apply_custom(const char* name, const Ref<CustomFunction>& function,
                        const TensorList& inputs) try {
  const profiler::Span forward_span(profiler::Phase::Forward, name);
  if (!is_grad_enabled()) {
    const NoGrad no_grad;  // Forward may leave another mode behind.
    return function->forward().outputs;
  }
  const bool inputs_need_gradient = should_record(inputs);
  std::vector<Saved> before;
  for (const Tensor& input : inputs) before.emplace_back(Saved::Role::Input, before.size(), input);
  TaintTracker taints(TaintTracker::Phase::Forward, inputs);
  std::vector<Captured> captured;
  const CustomFunction::Results made = run_forward(*function, inputs, taints, captured);
  if (!inputs_need_gradient && captured.empty()) return made.outputs;
  const TensorList written = overwritten_inputs(inputs, before, made.outputs, taints.writes());
  if (made.outputs.empty()) return {};
  std::vector<Write> writes;
  for (const Tensor& target : written) writes.emplace_back(name, target);

  const profiler::Span node_span(profiler::Phase::Node, name);
  const auto node = make_ref<CustomNode>(name, function, made.zero_fills,
                                         keeps_untracked_state(made, inputs, taints));
  node->connect_inputs(inputs);
  node->connect_captured(std::move(captured));
  for (CustomFunction::SavedTensor kept : made.saved) {
    const Tensor& tensor = kept.tensor;
    if (kept.is_scratch && !shares_memory(inputs, tensor)) kept.version = tensor.inplace_version();
    if (is_among(inputs, tensor) && !is_among(written, tensor)) {
      node->keep(kept, Saved::Role::Input, position_in(inputs, tensor));
    } else if (is_among(made.constants, tensor)) {
      node->keep(kept, Saved::Role::Other, 0);
    } else if (is_among(made.outputs, tensor)) {
      node->keep(kept, Saved::Role::Output, position_in(made.outputs, tensor));
    } else {
      const bool lacks_history = !requires_grad(tensor) && taints.is_tainted(tensor);
      node->keep(kept, Saved::Role::Other, 0, gradient_edge(tensor), lacks_history);
    }
  }
  TensorList results;
  for (const Tensor& output : made.outputs) {
    Edge edge = node->add_output(output);
    if (!is_float(output.dtype()) || is_among(made.constants, output)) edge = {};
    if (is_among(written, output) && !is_among(results, output)) {
      writes[position_in(written, output)].record(std::move(edge));
      results.push_back(output);
    } else {
      results.push_back(unaliased(output, inputs, results));
      if (edge) set_history(results.back(), std::move(edge));
    }
  }
  return results;
} catch (Error& error) {
  error.attribute_to(name);
  throw;
}

}  // namespace gs
