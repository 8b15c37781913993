// Makes a program of the op calls on a thread, while they run as usual.
#pragma once

#include <unordered_map>

#include "runtime/program/program.h"
#include "runtime/program/tracing/stand_ins.h"
#include "runtime/program/undo_log.h"

namespace gs::program {

// A number with the slot in which a run will find it, or kAbsent if it is a constant.
struct Number {
  Scalar value;
  Slot slot = kAbsent;
};

// Says that an argument of a call, or an item of it, is such a number.
struct Note {
  std::string_view argument;
  int32_t position;
  Number number;
};

// One result of an instruction.
struct Item {
  Tensor tensor;
  Number number;
  bool is_number = false;
};
// Lists give an item for each of their members.
void append_items(const Values& results, std::vector<Item>& items);

class Recorder : public Interceptor {
 public:
  enum class Style : uint8_t {
    Rehearse,  // A call on samples, with stand-ins for the tensors that existed before.
    Declare,   // Static mode: each op runs on samples, and its effects are taken back at once.
  };

  explicit Recorder(Style style);
  // Goes on from where another stands, with a program that has the same slots.
  void continue_from(const Recorder& other, Program program);

  // The one that records on this thread, unless one of its ops is running.
  static Recorder* current() { return detail::thread_intercepts ? find_current() : nullptr; }

  // The same, without asking the host whether it is idle.
  static Recorder* at_work();

  Style style() const { return style_; }
  const Program& program() const { return program_; }
  // The tensors behind the program's inputs and state.
  const TensorList& inputs() const { return inputs_; }
  const TensorList& state() const { return state_; }
  // The other tensors that it knows, and that may still be in use.
  TensorList results() const;

  // The shape has kAnySize for each axis that may change.
  void add_input(const Tensor& sample, std::string name, const Dims& shape);
  // A tensor that was just made from data. One that existed before counts as state.
  void add_constant(const Tensor& tensor);
  // Takes the tensor in if it is new.
  Slot slot_of(const Tensor& tensor);
  std::optional<Slot> known_slot(const Tensor& tensor) const;
  // The tensor that has its present values and history: in a rehearsal, its stand-in.
  Tensor present(const Tensor& tensor);
  // Whether a run makes the tensor anew.
  bool is_computed(const Tensor& tensor) const;

  // For the next op. A note that fits none of its arguments becomes a guard.
  void note(const Note& note) { notes_.push_back(note); }
  void guard_notes();
  // Runs a builtin and records it.
  std::vector<Item> perform(const OpInfo& builtin, Values args, std::span<const Note> notes = {});

  // What the host reads is given a slot, or is guarded.
  std::vector<Number> sizes_of(const Tensor& tensor);
  void guard_rank(const Tensor& tensor);
  void guard_shape(const Tensor& tensor);
  void guard(const Number& number);
  bool compare(const Number& left, std::string_view relation, const Number& right);
  Number calculate(const Number& left, std::string_view operation, const Number& right);

  // Something has happened that a run would not repeat. Throws RuntimeError.
  [[noreturn]] void give_up(const std::string& reason);
  // The first such thing, with its line, since the code may have caught the error.
  const std::string& flaw() const { return flaw_; }
  // Whether a backward pass has run since the last call.
  bool take_ran_backward() { return std::exchange(ran_backward_, false); }
  void set_trains(bool trains) { trains_ = trains; }
  // Ends the recording, and lets go of the tensors.
  void finish();
  bool is_finished() const { return finished_; }

  Values intercept(const OpInfo& op, Values args, const Continuation& next) override;
  bool runs_first() const override { return true; }
  bool sees_backward() const override { return false; }
  void see_shape_from_values() override { call_.is_dynamic = true; }

 protected:
  // Whether a tensor that it meets for the first time is state, and not a constant.
  virtual bool is_state(const Tensor& /*tensor*/) { return true; }
  // Whether it is a parameter or a buffer.
  virtual bool is_persistent(const Tensor& /*tensor*/) { return false; }
  // Whether it leaves the present call alone.
  virtual bool is_idle() { return false; }
  // These have just become variables of static mode.
  virtual void see_variables(const TensorList& /*tensors*/) {}
  // With kAnySize for each axis that may change.
  const Dims& declared_shape(const Tensor& tensor) { return know(tensor).shape; }

 private:
  struct Known {
    Tensor tensor;  // Held, so that no other tensor gets its address.
    Slot slot = kAbsent;
    Dims shape;  // With kAnySize where it depends on the program's inputs.
    bool is_shape_guarded = false;
    std::vector<Number> sizes;
  };
  // What is learnt of the instruction that is running.
  struct Call {
    bool is_dynamic = false;
    bool is_variable = false;
    TensorList written;
  };

  static Recorder* find_current();
  Known& know(const Tensor& tensor);
  Known& know_as_view(const Tensor& view);
  void add_silently(Instruction instruction, const Mode& mode);
  Known& bind(const Tensor& tensor, bool is_dynamic);
  Variable variable_for(const Tensor& tensor, const Known& known) const;
  bool is_callers(const Array& array) const;
  Instruction describe(const OpInfo& op, const Values& args, std::span<const Note> notes);
  Values run(Instruction& instruction, const Values& args, const std::function<Values()>& body);
  void spare_originals(const Tensor& target);
  void note_writes(Instruction& instruction);
  void append(Instruction instruction, std::vector<Item>& items);
  void mark_variables(const TensorList& results, const TensorList& written);
  uint32_t index_of(const Mode& mode);
  void forget_unused();

  Style style_;
  Program program_;
  TensorList inputs_;
  TensorList state_;
  std::unordered_map<const TensorImpl*, Known> known_;
  std::vector<Note> notes_;
  Call call_;
  UndoLog undo_log_;
  StandIns stand_ins_;
  ArrayList written_state_;
  uint64_t draws_ = 0;
  std::string flaw_;
  int64_t weight_since_sweep_ = 0;
  bool is_running_ = false;
  bool trains_ = false;
  bool ran_backward_ = false;
  bool finished_ = false;
};

// Whether a backward pass would run a gradient hook for it, which a copy does not have.
bool has_hooks(const Tensor& tensor);

inline bool is_recorder(const Interceptor& each) {
  return dynamic_cast<const Recorder*>(&each) != nullptr;
}

}  // namespace gs::program
