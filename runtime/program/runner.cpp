#include "runtime/program/runner.h"

#include <algorithm>

#include "runtime/autograd/nodes/history.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/profiler.h"
#include "runtime/program/autograd_snapshot.h"
#include "runtime/program/builtins.h"
#include "runtime/program/fusion.h"
#include "runtime/program/tracing/recorder.h"
#include "runtime/tensor/random_mark.h"

namespace gs::program {
namespace {

bool is_auto_cast(const Interceptor& each) {
  return dynamic_cast<const AutoCast*>(&each) != nullptr;
}

void check_fit(const char* role, const std::vector<Variable>& variables, const TensorList& given) {
  if (given.size() != variables.size()) {
    fail<TypeError>("the program has {} {} tensors, got {}", variables.size(), role, given.size());
  }
  for (size_t i = 0; i < given.size(); ++i) {
    const Variable& variable = variables[i];
    const bool has_dtype = given[i].defined() && given[i].dtype() == variable.dtype;
    if (has_dtype && variable.takes_shape(given[i].shape())) continue;
    throw_as(has_dtype ? ErrorKind::Value : ErrorKind::Type,
             message("the {} '{}' must be {}, got {}", role, variable.name, describe_type(variable),
                     Value(given[i])));
  }
}

}  // namespace

class Runner::Run {
 public:
  Run(const Runner& runner, const TensorList& inputs, const TensorList& state)
      : runner_(&runner),
        program_(&runner.program_),
        slots_(program_->slot_count),
        recorder_(Recorder::current()),
        undo_log_([this](const Array& array) { return belongs_to_caller(array); }),
        inputs_(&inputs),
        state_(&state),
        skips_history_(!is_grad_enabled() && program_->modes[0].records_history) {
    for (size_t i = 0; i < state.size(); ++i) slots_[program_->state[i].slot].tensor = state[i];
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Variable& input = program_->inputs[i];
      slots_[input.slot].tensor = inputs[i];
      if (recorder_ != nullptr) {
        recorder_->perform(builtins::expect_shape, {inputs[i], Ints(input.shape)});
      }
    }
  }

  Values finish() {
    std::optional<RandomMark> random;
    if (runner_->guarded_ > 0) random.emplace();
    // Under a recorder no snapshot is needed, since the side effects do not reach these tensors.
    std::optional<AutogradSnapshot> autograd;
    if (runner_->has_guarded_effects_ && recorder_ == nullptr) {
      autograd.emplace(*inputs_, *state_, runner_->reaches_gradients_);
    }
    try {
      const Suspension callers(is_auto_cast);
      while (next_ < program_->instructions.size()) run_in_one_mode();
    } catch (const GuardFailure& failure) {
      undo_log_.undo();
      if (autograd) autograd->restore();
      if (random) random->rewind();
      fail<GuardFailure>(
          "the program does not hold for this input: the code at {} depended on a size or a "
          "value, and {}",
          describe_line(program_->instructions[next_].line), failure.what());
    } catch (Error& error) {
      const Instruction& instruction = program_->instructions[next_];
      error.attribute_to(instruction.op->name);
      if (instruction.line == 0) throw;
      throw_as(error.kind(),
               message("{} (recorded at {})", error.what(), describe_line(instruction.line)));
    }
    Values outputs;
    outputs.reserve(program_->outputs.size());
    for (const Slot slot : program_->outputs) outputs.push_back(output(slots_[slot]));
    return outputs;
  }

 private:
  bool belongs_to_caller(const Array& array) const {
    const auto shares = [&](const Tensor& each) { return each.array().shares_storage(array); };
    return std::any_of(inputs_->begin(), inputs_->end(), shares) ||
           std::any_of(state_->begin(), state_->end(), shares);
  }

  Value output(const SlotValue& item) const {
    if (item.is_number) {
      if (recorder_ != nullptr) recorder_->guard(item.number);
      return item.number.value;
    }
    if (!skips_history_ || !runner_->differentiates_ || is_leaf(item.tensor)) return item.tensor;
    return call(*find_op("detach"), {item.tensor})[0];
  }

  void run_in_one_mode() {
    const auto& instructions = program_->instructions;
    const uint32_t index = instructions[next_].mode;
    const Mode& mode = program_->modes[index];
    // A program that takes gradients itself needs its history, whatever the caller wants.
    const GradMode history(mode.records_history && (!skips_history_ || runner_->differentiates_));
    const DefaultDTypeScope dtype(mode.default_dtype);
    std::optional<InterceptorScope> precision;
    if (const auto& auto_cast = runner_->auto_casts_[index]) precision.emplace(*auto_cast);
    for (; next_ < instructions.size() && instructions[next_].mode == index; ++next_) {
      if (next_ % 256 == 255) check_interrupt();
      const auto& fused = runner_->fused_[next_];
      const bool fuses = fused.has_value() && !is_grad_enabled() && !intercepting();
      const Instruction& instruction = fuses ? *fused : instructions[next_];
      fill_arguments(instruction);
      execute(instruction);
      args_.clear();
      keep_results(instruction);
      if (fuses) free_slots(next_++);
      free_slots(next_);
    }
  }

  void free_slots(size_t instruction) {
    for (const Slot slot : runner_->last_uses_[instruction]) slots_[slot].tensor = {};
  }

  void fill_arguments(const Instruction& instruction) {
    args_ = instruction.args;
    for (const Use& use : instruction.uses) {
      const SlotValue& item = slots_[use.slot];
      Value& value = args_[use.argument];
      if (use.position == kWhole) {
        value = item.is_number ? Value(item.number.value) : Value(item.tensor);
      } else if (auto* tensors = value.get_if<TensorList>()) {
        if (item.is_number) fail<TypeError>("expected a tensor, got {}", item.number.value);
        (*tensors)[use.position] = item.tensor;
      } else if (const Value number = item.is_number ? item.number.value : Value(item.tensor);
                 auto* ints = value.get_if<Ints>()) {
        (*ints)[use.position] = number.as<int64_t>();
      } else {
        (*value.get_if<Floats>())[use.position] = number.as<double>();
      }
      if (recorder_ != nullptr && item.is_number) {
        notes_.push_back({instruction.op->args[use.argument].name, use.position, item.number});
      }
    }
  }

  void execute(const Instruction& instruction) {
    const OpInfo& op = *instruction.op;
    std::optional<InterceptorScope> undoable;
    if (instruction.writes && next_ < runner_->guarded_ && recorder_ == nullptr) {
      undoable.emplace(undo_log_);
    }
    items_.clear();
    if (recorder_ != nullptr && is_builtin(op)) {
      items_ = recorder_->perform(op, args_, std::exchange(notes_, {}));
    } else if (is_builtin(op)) {
      append_items(op.boxed(args_), items_);
    } else if (intercepting()) {
      for (const TracedArgument& note : std::exchange(notes_, {})) recorder_->note(note);
      append_items(call(op, std::move(args_)), items_);
    } else {
      const profiler::Span span(profiler::Phase::Forward, op.name);
      append_items(op.boxed(args_), items_);
    }
  }

  void keep_results(const Instruction& instruction) {
    if (items_.size() != instruction.results.size()) {
      fail<GuardFailure>("{} gave {} results, and now gives {}", instruction.op->name,
                         instruction.results.size(), items_.size());
    }
    for (size_t i = 0; i < items_.size(); ++i) {
      const Slot slot = instruction.results[i];
      const bool is_none = !items_[i].is_number && !items_[i].tensor.defined();
      if (is_none != (slot == kAbsent)) {
        fail<GuardFailure>("a result of {} {}", instruction.op->name,
                           is_none ? "is now None" : "is no longer None");
      }
      if (slot >= 0) slots_[slot] = std::move(items_[i]);
    }
    items_.clear();
  }

  const Runner* runner_;
  const Program* program_;
  std::vector<SlotValue> slots_;
  Recorder* recorder_;
  UndoLog undo_log_;
  const TensorList* inputs_;
  const TensorList* state_;
  bool skips_history_;
  size_t next_ = 0;
  // These belong to the current instruction. They are members so that their memory is reused.
  Values args_;
  std::vector<TracedArgument> notes_;
  std::vector<SlotValue> items_;
};

Runner::Runner(Program program)
    : program_(std::move(program)),
      last_uses_(program_.instructions.size()),
      fused_(program_.instructions.size()) {
  for (const Mode& mode : program_.modes) {
    auto_casts_.push_back(mode.auto_cast ? std::make_shared<AutoCast>(*mode.auto_cast) : nullptr);
  }
  std::vector<bool> is_needed(program_.slot_count);
  for (const Slot slot : program_.outputs) is_needed[slot] = true;
  for (size_t i = program_.instructions.size(); i-- > 0;) {
    const Instruction& instruction = program_.instructions[i];
    const auto ends_here = [&](Slot slot) {
      if (slot < 0 || is_needed[slot]) return;
      is_needed[slot] = true;
      last_uses_[i].push_back(slot);
    };
    for (const Slot slot : instruction.results) ends_here(slot);
    for (const Use& use : instruction.uses) ends_here(use.slot);
    const OpInfo* const op = instruction.op;
    if (guarded_ > 0) {
      has_guarded_effects_ = has_guarded_effects_ || instruction.writes || instruction.is_final ||
                             op == &builtins::set_stop_gradient;
      reaches_gradients_ =
          reaches_gradients_ || op == &builtins::backward || op == &builtins::get_grad;
    }
    if (guarded_ == 0 && is_guard(*op)) guarded_ = i + 1;
    differentiates_ = differentiates_ || op == &builtins::backward || op == &builtins::grad;
  }
  for (size_t i = 1; i < program_.instructions.size(); ++i) {
    const Instruction& first = program_.instructions[i - 1];
    if (std::ranges::find_first_of(last_uses_[i], first.results) != last_uses_[i].end()) {
      fused_[i - 1] = fuse(first, program_.instructions[i]);
    }
  }
}

Values Runner::run(const TensorList& inputs, const TensorList& state) const {
  check_fit("input", program_.inputs, inputs);
  check_fit("state", program_.state, state);
  return Run(*this, inputs, state).finish();
}

}  // namespace gs::program
