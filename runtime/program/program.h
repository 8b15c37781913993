// A program: a straight list of op calls, whose results pass through numbered slots.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/dispatch/auto_cast.h"
#include "runtime/dispatch/op.h"

namespace gs::program {

// The index of a register that holds a tensor or a number. Exactly one instruction, input or state
// variable fills it.
using Slot = int32_t;
// In an instruction's results, kAbsent marks one that was None, and kSame the target that an
// in-place op returns.
inline constexpr Slot kAbsent = -1;
inline constexpr Slot kSame = -2;

// In a shape, this marks an axis of any size.
inline constexpr int64_t kAnySize = -1;
// As a `Use::position`, this means the whole argument, and not one item of a list.
inline constexpr int32_t kWhole = -1;

// The settings of a thread that decide what an op does.
struct Mode {
  bool records_history = true;
  DType default_dtype = DType::Float32;
  std::optional<AutoCast::Options> auto_cast = std::nullopt;

  static Mode current();
  bool operator==(const Mode& other) const;
};

// Says that an argument, or the item at `position` in it, is read from a slot.
struct Use {
  uint32_t argument;
  int32_t position;
  Slot slot;
};

// One call of an op or a builtin.
struct Instruction {
  const OpInfo* op = nullptr;  // An op of a registry, or a builtin.
  Values args;                 // The arguments as written, with None or 0 for each use.
  std::vector<Use> uses;
  std::vector<Slot> results;  // A result that is a list has one slot for each item.
  uint32_t mode = 0;
  LineId line = 0;
  bool writes = false;    // It writes to the memory of an argument.
  bool is_final = false;  // It changes a gradient or a history of the caller's.
  // It belongs to the backward pass or the update, which `for_test` removes.
  bool trains = false;
};

// A tensor that the caller supplies.
struct Variable {
  std::string name;
  Slot slot = 0;
  DType dtype = DType::Float32;
  Dims shape;
  bool stop_gradient = true;
  Place place = {};

  bool takes_shape(const Dims& given) const;
};

struct Program {
  std::vector<Variable> inputs;
  // The tensors that outlive a run: parameters, buffers and an optimizer's state.
  std::vector<Variable> state;
  std::vector<Mode> modes;  // The first is the one in which the recording began.
  std::vector<Instruction> instructions;
  std::vector<Slot> outputs;
  Slot slot_count = 0;
};

// Prints one line for each variable and each instruction.
std::string to_string(const Program& program);
// Prints a variable's dtype and shape, such as "float32[?, 4]".
std::string describe_type(const Variable& variable);

// Returns the program for inference. It lacks the instructions that train and the state that only
// they use, and passes False for every argument called `training`.
Program for_test(Program program);
// Returns the program without the inputs that are not `given`, and without all that depends on
// them. Throws ValueError if that would lose an output or a side effect.
Program with_inputs(Program program, const std::vector<bool>& given);
// For each slot, whether something fills it.
std::vector<bool> filled_slots(const Program& program);

}  // namespace gs::program
