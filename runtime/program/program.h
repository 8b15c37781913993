// A program: a straight list of op calls, whose results pass through numbered slots.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/dispatch/auto_cast.h"
#include "runtime/dispatch/op.h"

namespace gs::program {

// Holds a tensor or a number. One instruction, input or item of the state fills it, once.
using Slot = int32_t;
// Among the results of an instruction: one that was None, and one that is an argument again.
inline constexpr Slot kAbsent = -1;
inline constexpr Slot kSame = -2;

// In a shape, an axis of any size.
inline constexpr int64_t kAnySize = -1;
// As a position, the argument itself and not an item of it.
inline constexpr int32_t kWhole = -1;

// The settings of a thread that decide what an op does.
struct Mode {
  bool records_history = true;
  DType default_dtype = DType::Float32;
  std::optional<AutoCast::Options> auto_cast = std::nullopt;

  static Mode current();
  bool operator==(const Mode& other) const;
};

// Where the value of a slot goes among the arguments.
struct Use {
  uint32_t argument;
  int32_t position;
  Slot slot;
};

struct Instruction {
  const OpInfo* op = nullptr;  // Of a registry, or a builtin.
  Values args;                 // As they were written, with None or 0 in the place of each use.
  std::vector<Use> uses;
  std::vector<Slot> results;  // A list has one for each item.
  uint32_t mode = 0;
  LineId line = 0;
  bool writes = false;    // To the memory of an argument.
  bool is_final = false;  // It changes a gradient or a history of the caller's.
  bool trains = false;    // It is part of the backward pass or the update, which a test leaves out.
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
  std::vector<Variable> state;  // What outlives a run: parameters, buffers, an optimizer's tensors.
  std::vector<Mode> modes;      // The first is the one in which the recording began.
  std::vector<Instruction> instructions;
  std::vector<Slot> outputs;
  Slot slot_count = 0;
};

// One line for each variable and each instruction.
std::string to_string(const Program& program);
// Such as "float32[?, 4]".
std::string describe_type(const Variable& variable);

// Without the instructions that train and the state that only they use, and with False for every
// argument called `training`.
Program for_test(Program program);
// Without the inputs that are not `given`, and all that follows from them. Throws ValueError if
// that would lose an output or an effect.
Program with_inputs(Program program, const std::vector<bool>& given);
// For each slot, whether something fills it.
std::vector<bool> filled_slots(const Program& program);

}  // namespace gs::program
