// The recorder traces the op calls of one thread into a `Program`, while those ops run on samples.
//
// Tracing must leave the model as it was. stand_ins.h and ../undo_log.h show how, by example.
#pragma once

#include <unordered_map>

#include "runtime/program/program.h"
#include "runtime/program/tracing/stand_ins.h"
#include "runtime/program/undo_log.h"

namespace gs::program {

// A number that the traced code uses. `slot` is where a run of the program will find it, or kAbsent
// if it is a constant.
struct Number {
  Scalar value;
  Slot slot = kAbsent;
};

// Says that an argument of the next op call, or the item at `position` in it, is a traced number.
// The op itself receives only the plain value.
struct TracedArgument {
  std::string_view argument;
  int32_t position;
  Number number;
};

// One result of an instruction: a tensor, a number or None.
struct SlotValue {
  Tensor tensor;
  Number number;
  bool is_number = false;
};
// Flattens boxed results onto the end of `items`. A list gives one item for each of its members.
void append_items(const Values& results, std::vector<SlotValue>& items);

// The interceptor that appends an instruction for each outermost op call. The embedder subclasses
// it to say which tensors are state.
class Recorder : public Interceptor {
 public:
  enum class Style : uint8_t {
    // `jit.save`: ops run on samples, and on stand-ins for the tensors that existed before.
    Trace,
    Static,  // Static mode: each op runs on samples, and its writes are undone at once.
  };

  explicit Recorder(Style style);
  // Takes over what `other` knows of tensors, to extend `program`, which must have the same slots.
  void continue_from(const Recorder& other, Program program);

  // The recorder of this thread. It is null if there is none, if one of its ops is running, or if
  // it `is_idle`.
  static Recorder* current() { return detail::thread_intercepts ? find_current() : nullptr; }

  // Like `current`, but it returns an idle recorder too, and so never calls the embedder.
  static Recorder* innermost();

  Style style() const { return style_; }
  const Program& program() const { return program_; }
  // The tensors behind the program's inputs and state.
  const TensorList& inputs() const { return inputs_; }
  const TensorList& state() const { return state_; }
  // The tensors that instructions have produced and that may still be in use, in order of slot.
  TensorList results() const;

  // Declares an input of the program. `shape` has kAnySize for each axis that may differ in a run.
  void add_input(const Tensor& sample, std::string name, const Dims& shape);
  // Marks a tensor that was just made from data as a constant. Without this it would count as
  // state.
  void add_constant(const Tensor& tensor);
  // Returns the tensor's slot. A tensor that is new to the recorder becomes state or a constant.
  Slot slot_of(const Tensor& tensor);
  std::optional<Slot> known_slot(const Tensor& tensor) const;
  // The tensor that holds this one's current values and history: its stand-in, if it has one.
  Tensor stand_in_for(const Tensor& tensor);
  // Whether the tensor has a slot and is not state, so that each run has its own value for it.
  bool is_computed(const Tensor& tensor) const;

  // Announces a traced argument of the next op. If it matches no argument, its value is guarded.
  void note(const TracedArgument& note) { notes_.push_back(note); }
  // Guards the value of each announced argument that no op has taken.
  void guard_notes();
  // For a call that starts again with the same numbers, and so notes them again.
  void drop_notes() { notes_.clear(); }
  // Runs a builtin and records it.
  std::vector<SlotValue> perform(const OpInfo& builtin, Values args,
                                 std::span<const TracedArgument> notes = {});

  // These trace the sizes and numbers that the embedder reads. A value that may differ in a run
  // either gets a slot, or gets a guard: an instruction that throws GuardFailure if it does differ.
  std::vector<Number> sizes_of(const Tensor& tensor);
  void guard_rank(const Tensor& tensor);
  void guard_shape(const Tensor& tensor);
  void guard(const Number& number);
  bool compare(const Number& left, std::string_view relation, const Number& right);
  Number calculate(const Number& left, std::string_view operation, const Number& right);

  // Throws RuntimeError, because the traced code did something that a run could not repeat.
  [[noreturn]] void fail_unsupported(const std::string& reason);
  // Why the trace is invalid, with the line, or empty. It is stored because the traced code may
  // have caught the exception.
  const std::string& failure() const { return failure_; }
  // Whether a backward pass has been traced since the last call of this function.
  bool take_ran_backward() { return std::exchange(ran_backward_, false); }
  // Sets `Instruction::trains` for the instructions that follow.
  void set_trains(bool trains) { trains_ = trains; }
  // Ends the recording, and releases the tensors.
  void finish();
  bool is_finished() const { return finished_; }

  Values intercept(const OpInfo& op, Values args, const Continuation& next) override;
  bool runs_first() const override { return true; }
  bool sees_backward() const override { return false; }
  void see_shape_from_values() override { call_.is_dynamic = true; }

 protected:
  // Whether a tensor that it meets for the first time is state, and not a constant.
  virtual bool is_state(const Tensor& /*tensor*/) { return true; }
  // Whether the tensor is a parameter or a buffer.
  virtual bool is_persistent(const Tensor& /*tensor*/) { return false; }
  // Whether the present call should run eagerly, without being recorded.
  virtual bool is_idle() { return false; }
  // Tells the subclass that these tensors have just become variables of static mode.
  virtual void see_variables(const TensorList& /*tensors*/) {}
  // The tensor's shape, with kAnySize for each axis that may differ in a run.
  const Dims& declared_shape(const Tensor& tensor) { return trace_tensor(tensor).shape; }

 private:
  // What the recorder knows about one tensor.
  struct TracedTensor {
    Tensor tensor;  // The handle is held so that no other tensor can get its address.
    Slot slot = kAbsent;
    Dims shape;  // It has kAnySize where a size depends on the program's inputs.
    bool is_shape_guarded = false;
    std::vector<Number> sizes;
  };
  // What the recorder has found out about the instruction that is running.
  struct Call {
    // Whether the shapes of its results may differ in a run.
    bool is_dynamic = false;
    // Whether its results may differ in a run, which makes them variables in static mode.
    bool is_variable = false;
    TensorList written;
  };

  static Recorder* find_current();
  TracedTensor& trace_tensor(const Tensor& tensor);
  TracedTensor& trace_as_view(const Tensor& view);
  void append_implicit(Instruction instruction, const Mode& mode);
  TracedTensor& bind(const Tensor& tensor, bool is_dynamic);
  Variable variable_for(const Tensor& tensor, const TracedTensor& known) const;
  bool belongs_to_caller(const Array& array) const;
  Instruction describe(const OpInfo& op, const Values& args, std::span<const TracedArgument> notes);
  Values run(Instruction& instruction, const Values& args, const std::function<Values()>& body);
  void copy_before_write(const Tensor& target);
  void note_writes(Instruction& instruction);
  void append(Instruction instruction, std::vector<SlotValue>& items);
  void mark_variables(const TensorList& results, const TensorList& written);
  uint32_t index_of(const Mode& mode);
  void forget_unused();

  Style style_;
  Program program_;
  TensorList inputs_;
  TensorList state_;
  std::unordered_map<const TensorImpl*, TracedTensor> known_;
  std::vector<TracedArgument> notes_;
  Call call_;
  UndoLog undo_log_;
  StandIns stand_ins_;
  ArrayList written_state_;
  uint64_t draws_ = 0;
  std::string failure_;
  int64_t weight_since_sweep_ = 0;
  bool is_running_ = false;
  bool trains_ = false;
  bool ran_backward_ = false;
  bool finished_ = false;
};

// Whether the tensor has a gradient hook. A program's copy of the tensor would lack it.
bool has_hooks(const Tensor& tensor);

inline bool is_recorder(const Interceptor& each) {
  return dynamic_cast<const Recorder*>(&each) != nullptr;
}

}  // namespace gs::program
