// Finds pairs of instructions that one op computes in a single pass over memory.
#pragma once

#include <optional>

#include "runtime/program/program.h"

namespace gs::program {

// Returns an instruction that gives the result of `second`, to the last bit, if that reads only the
// result of `first`. It applies to a batch norm in evaluation that is followed by `relu` or
// `relu6`.
std::optional<Instruction> fuse(const Instruction& first, const Instruction& second);

}  // namespace gs::program
