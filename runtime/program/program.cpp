#include "runtime/program/program.h"

#include <algorithm>

#include "runtime/autograd/nodes/grad_mode.h"
#include "runtime/base/message.h"

namespace gs::program {
namespace {

void mark_results(const Instruction& instruction, std::vector<bool>& marks) {
  for (const Slot slot : instruction.results) {
    if (slot >= 0) marks[slot] = true;
  }
}

void mark_uses(const Instruction& instruction, std::vector<bool>& marks) {
  for (const Use& use : instruction.uses) marks[use.slot] = true;
}

bool uses_any(const Instruction& instruction, const std::vector<bool>& marks) {
  return std::any_of(instruction.uses.begin(), instruction.uses.end(),
                     [&](const Use& use) { return marks[use.slot]; });
}

void stop_training(Instruction& instruction) {
  for (size_t i = 0; i < instruction.args.size(); ++i) {
    if (instruction.op->args[i].is_training_flag) instruction.args[i] = false;
  }
}

// Whether a run without this input would lose an output or an effect. Marks what follows from it.
bool is_needed(const Program& program, Slot input, std::vector<bool>& lost) {
  lost[input] = true;
  for (const Instruction& instruction : program.instructions) {
    if (!uses_any(instruction, lost)) continue;
    if (instruction.writes || instruction.is_final || instruction.trains) return true;
    mark_results(instruction, lost);
  }
  return std::any_of(program.outputs.begin(), program.outputs.end(),
                     [&](Slot slot) { return lost[slot]; });
}

}  // namespace

Mode Mode::current() {
  Mode mode{is_grad_enabled(), gs::default_dtype()};
  if (!intercepting()) return mode;
  if (const auto acting = AutoCast::current(); acting && acting->options().enabled) {
    mode.auto_cast = acting->options();
  }
  return mode;
}

bool Mode::operator==(const Mode& other) const {
  if (records_history != other.records_history || default_dtype != other.default_dtype)
    return false;
  if (!auto_cast || !other.auto_cast) return !auto_cast && !other.auto_cast;
  return auto_cast->dtype == other.auto_cast->dtype &&
         auto_cast->promotes == other.auto_cast->promotes &&
         auto_cast->classes == other.auto_cast->classes;
}

bool Variable::takes_shape(const Dims& given) const {
  return std::equal(shape.begin(), shape.end(), given.begin(), given.end(),
                    [](int64_t own, int64_t size) { return own == size || own == kAnySize; });
}

Program for_test(Program program) {
  std::vector<bool> lost(program.slot_count);
  std::vector<bool> used_to_train(program.slot_count);
  std::vector<bool> used(program.slot_count);
  std::vector<Instruction> kept;
  for (Instruction& instruction : program.instructions) {
    if (instruction.trains || uses_any(instruction, lost)) {
      mark_results(instruction, lost);
      mark_uses(instruction, used_to_train);
    } else {
      stop_training(instruction);
      mark_uses(instruction, used);
      kept.push_back(std::move(instruction));
    }
  }
  program.instructions = std::move(kept);
  std::erase_if(program.state,
                [&](const Variable& each) { return used_to_train[each.slot] && !used[each.slot]; });
  const std::vector<bool> filled = filled_slots(program);
  std::erase_if(program.outputs, [&](Slot slot) { return !filled[slot]; });
  return program;
}

Program with_inputs(Program program, const std::vector<bool>& given) {
  std::vector<bool> lost(program.slot_count);
  for (size_t i = 0; i < given.size(); ++i) {
    if (!given[i] && is_needed(program, program.inputs[i].slot, lost)) {
      fail<ValueError>("the program needs a value for '{}'", program.inputs[i].name);
    }
  }
  std::erase_if(program.inputs, [&](const Variable& each) { return lost[each.slot]; });
  std::erase_if(program.instructions,
                [&](const Instruction& each) { return uses_any(each, lost); });
  return program;
}

std::vector<bool> filled_slots(const Program& program) {
  std::vector<bool> filled(program.slot_count);
  for (const Variable& each : program.inputs) filled[each.slot] = true;
  for (const Variable& each : program.state) filled[each.slot] = true;
  for (const Instruction& each : program.instructions) mark_results(each, filled);
  return filled;
}

}  // namespace gs::program
