#include "runtime/program/tracing/recorder.h"

#include <algorithm>

#include "runtime/autograd/nodes/attachments.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/autograd/views/view.h"
#include "runtime/base/message.h"
#include "runtime/program/assignment.h"
#include "runtime/program/builtins.h"
#include "runtime/program/tracing/recorder_support.h"
#include "runtime/tensor/copy.h"

namespace gs::program {

bool has_hooks(const Tensor& tensor) {
  const Edge edge = gradient_edge(tensor);
  if (!edge || edge.node->attachments() == nullptr) return false;
  const auto& hooks = edge.node->attachments()->hooks;
  return std::any_of(hooks.begin(), hooks.end(), [&](const auto& each) {
    return each.output == edge.output && !each.item->is_removed();
  });
}

Recorder::Recorder(Style style)
    : style_(style),
      undo_log_([this](const Array& array) { return shares_storage(state_, array); }) {
  program_.modes.push_back(style == Style::Static ? Mode{true, default_dtype()} : Mode::current());
}

void Recorder::continue_from(const Recorder& other, Program program) {
  program_ = std::move(program);
  const std::vector<bool> filled = filled_slots(program_);
  const auto is_lost = [&](Slot slot) { return slot >= 0 && !filled[slot]; };
  known_ = other.known_;
  std::erase_if(known_, [&](const auto& each) { return is_lost(each.second.slot); });
  for (auto& [impl, known] : known_) {
    known.sizes.clear();
    known.is_shape_guarded = false;
  }
  inputs_ = other.inputs_;
  state_ = other.state_;
  std::erase_if(state_, [&](const Tensor& each) { return !known_.contains(each.impl()); });
}

Recorder* Recorder::innermost() {
  if (!detail::thread_intercepts) return nullptr;
  // Recorders run first, and the newest of them hides the others.
  const Interceptors active = active_interceptors();
  auto* const first = active.empty() ? nullptr : dynamic_cast<Recorder*>(active[0].get());
  return first == nullptr || first->is_running_ || first->finished_ ? nullptr : first;
}

Recorder* Recorder::find_current() {
  Recorder* const first = innermost();
  if (first == nullptr) return nullptr;
  const ScopedFlag asking(first->is_running_);
  return first->is_idle() ? nullptr : first;
}

TensorList Recorder::results() const {
  std::vector<bool> is_given(program_.slot_count);
  for (const Variable& each : program_.inputs) is_given[each.slot] = true;
  for (const Variable& each : program_.state) is_given[each.slot] = true;
  std::vector<const TracedTensor*> found;
  for (const auto& [impl, known] : known_) {
    if (known.slot >= 0 && !is_given[known.slot]) found.push_back(&known);
  }
  std::sort(found.begin(), found.end(), [](auto* a, auto* b) { return a->slot < b->slot; });
  TensorList tensors;
  for (const TracedTensor* each : found) tensors.push_back(each->tensor);
  return tensors;
}

Recorder::TracedTensor& Recorder::bind(const Tensor& tensor, bool is_dynamic) {
  weight_since_sweep_ += 1 + tensor.numel() / 1024;
  const Dims shape = is_dynamic ? Dims(tensor.ndim(), kAnySize) : tensor.shape();
  return known_[tensor.impl()] = {tensor, program_.slot_count++, shape};
}

Variable Recorder::variable_for(const Tensor& tensor, const TracedTensor& known) const {
  return {"", known.slot, tensor.dtype(), known.shape, !requires_grad(tensor), tensor.place()};
}

void Recorder::add_input(const Tensor& sample, std::string name, const Dims& shape) {
  if (!Variable{.shape = shape}.takes_shape(sample.shape())) {
    fail<ValueError>("'{}' must have shape {}, got {}", name, shape, sample.shape());
  }
  TracedTensor& known = bind(sample, false);
  known.shape = shape;
  known.is_shape_guarded = true;
  program_.inputs.emplace_back(variable_for(sample, known)).name = std::move(name);
  inputs_.push_back(sample);
  if (style_ == Style::Static) mark_variables({sample}, {});
}

void Recorder::add_constant(const Tensor& tensor) {
  if (style_ != Style::Static) known_.try_emplace(tensor.impl(), TracedTensor{tensor});
}

std::optional<Slot> Recorder::known_slot(const Tensor& tensor) const {
  const auto found = known_.find(tensor.impl());
  if (found == known_.end() || found->second.slot == kAbsent) return std::nullopt;
  return found->second.slot;
}

Tensor Recorder::stand_in_for(const Tensor& tensor) {
  return style_ == Style::Trace ? stand_ins_.of(trace_tensor(tensor).tensor) : tensor;
}

bool Recorder::is_computed(const Tensor& tensor) const {
  return known_slot(tensor) && std::none_of(state_.begin(), state_.end(),
                                            [&](const Tensor& each) { return each.is(tensor); });
}

Slot Recorder::slot_of(const Tensor& tensor) { return trace_tensor(tensor).slot; }

Recorder::TracedTensor& Recorder::trace_tensor(const Tensor& tensor) {
  const auto found = known_.find(tensor.impl());
  if (found != known_.end() && found->second.slot != kAbsent) return found->second;
  if (tensor.array().storage().is_placeholder()) {
    fail<RuntimeError>("got a variable of another program, {}", Value(tensor));
  }
  const ScopedFlag unseen(is_running_);
  const bool is_new = found == known_.end();
  // The tensors of a stored program never share memory, so each run takes a view of state afresh.
  if (is_new && !base_of(tensor).is(tensor) && !is_persistent(tensor) &&
      is_state(base_of(tensor))) {
    return trace_as_view(tensor);
  }
  const bool is_constant = !is_new || !is_state(tensor);
  if (is_constant && style_ == Style::Static && !is_leaf(tensor)) {
    fail<RuntimeError>(
        "got a tensor, {}, whose history is from outside the program; compute it "
        "in forward, or detach it",
        Value(tensor));
  }
  if (is_constant && has_hooks(tensor)) {
    fail_unsupported("a gradient hook on a tensor that is no parameter");
  }
  TracedTensor& known = bind(tensor, false);
  known.is_shape_guarded = true;
  if (is_constant) {
    const Values args{Tensor(clone(tensor.array())), place_argument(tensor.place()),
                      !requires_grad(tensor)};
    append_implicit({.op = &builtins::constant, .args = args, .results = {known.slot}},
                    Mode::current());
    return known;
  }
  program_.state.push_back(variable_for(tensor, known));
  state_.push_back(tensor);
  if (style_ == Style::Trace) stand_ins_.add(tensor);
  return known;
}

Recorder::TracedTensor& Recorder::trace_as_view(const Tensor& view) {
  const Slot base = slot_of(base_of(view));
  const Geometry geometry = geometry_in_base(view);
  TracedTensor& known = bind(view, false);
  known.is_shape_guarded = true;
  const Instruction taking{
      .op = find_op("_strided"),
      .args = {{}, Ints(geometry.shape), Ints(geometry.strides), geometry.offset},
      .uses = {{0, kWhole, base}},
      .results = {known.slot}};
  const Mode mode{requires_grad(view) || !requires_grad(base_of(view)), default_dtype()};
  append_implicit(taking, mode);
  if (style_ == Style::Trace) {
    Values args = taking.args;
    args[0] = stand_ins_.of(base_of(view));
    const GradMode history(mode.records_history);
    stand_ins_.add(view, taking.op->boxed(args)[0].as<Tensor>());
  }
  return known;
}

void Recorder::append_implicit(Instruction instruction, const Mode& mode) {
  instruction.mode = index_of(mode);
  instruction.line = current_line();
  program_.instructions.push_back(std::move(instruction));
}

bool Recorder::belongs_to_caller(const Array& array) const {
  return style_ == Style::Static ? shares_storage(state_, array) : stand_ins_.use_storage_of(array);
}

uint32_t Recorder::index_of(const Mode& mode) {
  auto& modes = program_.modes;
  const auto index = std::find(modes.begin(), modes.end(), mode) - modes.begin();
  if (index == std::ssize(modes)) modes.push_back(mode);
  return static_cast<uint32_t>(index);
}

// Forgets the tensors that only the recorder holds. The sweep runs often enough to free large
// tensors soon, and seldom enough to take linear time in all.
void Recorder::forget_unused() {
  if (weight_since_sweep_ < std::ssize(known_)) return;
  weight_since_sweep_ = 0;
  std::erase_if(known_, [](const auto& each) { return each.first->use_count() == 1; });
}

void Recorder::fail_unsupported(const std::string& reason) {
  const std::string text = message("{}, at {}", reason, describe_line(current_line()));
  if (failure_.empty()) failure_ = text;
  fail<RuntimeError>("a program cannot record {}", text);
}

void Recorder::finish() {
  if (finished_) return;
  guard_notes();
  finished_ = true;
  for (const Array& written : std::exchange(written_state_, {})) {
    const auto shares = [&](const Tensor& each) { return each.array().shares_storage(written); };
    if (std::count_if(state_.begin(), state_.end(), shares) > 1) {
      failure_ = "a write to memory that two of the model's tensors share";
    }
  }
  stand_ins_ = {};
  known_.clear();
  inputs_.clear();
  state_.clear();
}

}  // namespace gs::program
