// The part of the recorder that turns a call into an instruction. recorder.cpp has the part that
// keeps track of tensors.
#include <algorithm>
#include <cmath>

#include "generated/ops_for_runtime.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/autograd/views/view.h"
#include "runtime/base/message.h"
#include "runtime/program/assignment.h"
#include "runtime/program/builtins.h"
#include "runtime/program/tracing/recorder_support.h"
#include "runtime/tensor/random.h"

namespace gs::program {
namespace {

// This many random kernels within one op get distinct numbers, each from its own range of 2^32
// counters.
constexpr uint64_t kDrawsOfAnOp = 8;

// Blanks out the traced number in a boxed argument. Returns false if the argument does not hold it.
bool clear_noted(Value& value, const TracedArgument& note) {
  const auto is_noted = [&](Scalar found) {
    const double noted = note.number.value.real();
    return found.real() == noted || (std::isnan(found.real()) && std::isnan(noted));
  };
  const auto clear_item = [&](auto* list) {
    const size_t position = std::max(note.position, 0);
    if (list == nullptr || position >= list->size() || !is_noted((*list)[position])) return false;
    (*list)[position] = 0;
    return true;
  };
  const auto* scalar = value.get_if<Scalar>();
  const bool found = scalar != nullptr
                         ? is_noted(*scalar)
                         : clear_item(value.get_if<Ints>()) || clear_item(value.get_if<Floats>());
  if (found && note.position == kWhole) value = {};
  return found;
}

bool has_any_size(const Dims& shape) {
  return std::find(shape.begin(), shape.end(), kAnySize) != shape.end();
}

}  // namespace

void append_items(const Values& results, std::vector<SlotValue>& items) {
  for (const Value& value : results) {
    if (const auto* tensor = value.get_if<Tensor>()) {
      items.push_back({*tensor});
    } else if (const auto* tensors = value.get_if<TensorList>()) {
      for (const Tensor& each : *tensors) items.push_back({each});
    } else if (const auto* ints = value.get_if<Ints>()) {
      for (const int64_t each : *ints) items.push_back({{}, {each}, true});
    } else if (const auto* scalar = value.get_if<Scalar>()) {
      items.push_back({{}, {*scalar}, true});
    } else {
      items.emplace_back();
    }
  }
}

Instruction Recorder::describe(const OpInfo& op, const Values& args,
                               std::span<const TracedArgument> notes) {
  Instruction instruction{.op = &op, .args = args, .line = current_line(), .trains = trains_};
  Call call;
  for (const TracedArgument& note : notes) {
    if (note.number.slot == kAbsent) continue;
    const auto arg = std::find_if(op.args.begin(), op.args.end(),
                                  [&](const ArgInfo& each) { return each.name == note.argument; });
    const auto index = static_cast<uint32_t>(arg - op.args.begin());
    if (arg == op.args.end() || !clear_noted(instruction.args[index], note)) {
      guard(note.number);
      continue;
    }
    instruction.uses.push_back({index, note.position, note.number.slot});
    call.is_dynamic = call.is_variable = true;
  }
  for (uint32_t index = 0; index < args.size(); ++index) {
    const auto take = [&](Tensor& tensor, int32_t position) {
      if (!tensor.defined()) return;
      const TracedTensor& known = trace_tensor(tensor);
      instruction.uses.push_back({index, position, known.slot});
      call.is_dynamic = call.is_dynamic || has_any_size(known.shape);
      call.is_variable = call.is_variable || tensor.array().storage().is_placeholder() ||
                         (style_ == Style::Static && belongs_to_caller(tensor.array()));
      tensor = {};
    };
    Value& value = instruction.args[index];
    if (auto* tensors = value.get_if<TensorList>()) {
      for (size_t i = 0; i < tensors->size(); ++i) take((*tensors)[i], static_cast<int32_t>(i));
    } else if (auto* tensor = value.get_if<Tensor>(); tensor != nullptr && !is_literal(op, index)) {
      take(*tensor, kWhole);
      value = {};
    }
  }
  instruction.mode = index_of(Mode::current());
  call_ = std::move(call);
  return instruction;
}

Values Recorder::run(Instruction& instruction, const Values& args,
                     const std::function<Values()>& body) {
  // Samples take nothing from the process's stream, which other threads may be using.
  std::vector<RandomState> starts;
  for (uint64_t i = 1; i <= kDrawsOfAnOp; ++i) starts.push_back({0, (draws_ + i) << 32});
  const RandomTape own_stream(starts, RandomTape::Mode::Replay);
  std::vector<RandomState> drawn;
  const RandomTape draws(drawn, RandomTape::Mode::Record);
  const auto take_back = [&] {
    undo_log_.undo();
    draws_ += drawn.size();
    call_.is_variable = call_.is_variable || !drawn.empty();
  };
  try {
    const ScopedFlag inner_ops(is_running_);
    Values results = body();
    // Only writes to the arguments count, since a composite may also write to its own temporaries.
    const TensorList given = tensors_in(args);
    std::erase_if(call_.written,
                  [&](const Tensor& each) { return !shares_storage(given, each.array()); });
    note_writes(instruction);
    take_back();
    return results;
  } catch (...) {
    take_back();
    if (style_ != Style::Static && failure_.empty()) {
      failure_ = message("{} raised an error that the code went on from",
                         CallSite{instruction.op->name, instruction.line});
    }
    throw;
  }
}

void Recorder::copy_before_write(const Tensor& target) {
  if (!shares_storage(state_, target.array())) return;
  written_state_.push_back(target.array());
  TensorList others{target};
  for (const auto& [impl, known] : known_) others.push_back(known.tensor);
  stand_ins_.copy_on_write(target.array(), std::move(others));
}

void Recorder::note_writes(Instruction& instruction) {
  const OpInfo* const op = instruction.op;
  instruction.writes = !call_.written.empty();
  ran_backward_ = ran_backward_ || op == &builtins::backward;
  instruction.trains = instruction.trains || op == &builtins::backward;
  instruction.is_final =
      op == &builtins::backward || op == &builtins::clear_grad || op == &builtins::set_grad;
  for (const Tensor& target : call_.written) {
    if (!belongs_to_caller(target.array()) || is_leaf(base_of(target))) continue;
    instruction.is_final = true;
    if (style_ == Style::Static) {
      fail<RuntimeError>(
          "a persistent variable would keep its history from run to run; detach "
          "the value that is written to it");
    }
  }
}

void Recorder::mark_variables(const TensorList& results, const TensorList& written) {
  TensorList marked = results;
  for (const Tensor& target : written) {
    if (target.array().storage().is_placeholder()) continue;
    for (const auto& [impl, known] : known_) {
      if (known.tensor.array().shares_storage(target.array())) marked.push_back(known.tensor);
    }
  }
  std::erase_if(marked, [&](const Tensor& each) { return belongs_to_caller(each.array()); });
  for (const Tensor& each : marked) each.array().storage().mark_as_placeholder();
  see_variables(marked);
}

void Recorder::append(Instruction instruction, std::vector<SlotValue>& items) {
  TensorList made;
  for (SlotValue& item : items) {
    Slot& slot = instruction.results.emplace_back(kAbsent);
    if (item.is_number) slot = item.number.slot = program_.slot_count++;
    if (!item.tensor.defined()) continue;
    const auto is_it = [&](const Tensor& each) { return each.is(item.tensor); };
    if (std::any_of(call_.written.begin(), call_.written.end(), is_it)) {
      slot = kSame;
      item.tensor = Tensor(stand_ins_.original_of(item.tensor));
      continue;
    }
    // An op that returned its own argument may not do so at other sizes, so the result needs its
    // own handle and slot.
    const bool is_known = known_.contains(stand_ins_.original_of(item.tensor).impl());
    if (is_known && instruction.op != &builtins::get_grad) {
      const ScopedFlag unseen(is_running_);
      const GradMode keeps_history(true);
      item.tensor = ops::_index(item.tensor, {});
    }
    slot = bind(item.tensor, call_.is_dynamic).slot;
    made.push_back(item.tensor);
  }
  const TensorList written = std::exchange(call_.written, {});
  if (style_ == Style::Static && call_.is_variable) mark_variables(made, written);
  program_.instructions.push_back(std::move(instruction));
  forget_unused();
}

Values Recorder::intercept(const OpInfo& op, Values args, const Continuation& next) {
  // Samples are made up, so only a run can tell whether a probability or a label is valid.
  if (op.validates && is_running_ && (style_ == Style::Trace || call_.is_variable)) {
    return find_op("assign")->boxed({args[0]});
  }
  const auto proceed = [&](Values passed) {
    if (op.targets == 0 || !is_running_) return next(std::move(passed));
    for (const Tensor& each : targets_of(op, passed)) {
      if (style_ == Style::Trace) copy_before_write(each);
      call_.written.push_back(each);
    }
    if (style_ == Style::Trace) return next(std::move(passed));
    return undo_log_.intercept(op, std::move(passed), next);
  };
  // Even an idle recorder must record an op on a variable, whose values are only samples.
  const auto has_variable = [&] {
    const TensorList tensors = tensors_in(args);
    return std::any_of(tensors.begin(), tensors.end(),
                       [](const Tensor& each) { return each.array().storage().is_placeholder(); });
  };
  if (innermost() != this || (current() != this && !has_variable()))
    return proceed(std::move(args));
  Instruction instruction = describe(op, args, std::exchange(notes_, {}));
  args = stand_ins_.substituted(std::move(args));
  Values results = run(instruction, args, [&] { return proceed(args); });
  std::vector<SlotValue> items;
  append_items(results, items);
  append(std::move(instruction), items);
  auto item = items.begin();
  for (Value& value : results) {
    if (auto* tensors = value.get_if<TensorList>()) {
      for (Tensor& each : *tensors) each = (item++)->tensor;
    } else {
      value = (item++)->tensor;
    }
  }
  return results;
}

std::vector<SlotValue> Recorder::perform(const OpInfo& builtin, Values args,
                                         std::span<const TracedArgument> notes) {
  Instruction instruction = describe(builtin, args, notes);
  args = stand_ins_.substituted(std::move(args));
  std::vector<SlotValue> items;
  append_items(run(instruction, args, [&] { return builtin.boxed(args); }), items);
  if (&builtin == &builtins::get_grad) call_.is_variable = true;
  append(std::move(instruction), items);
  return items;
}

}  // namespace gs::program
