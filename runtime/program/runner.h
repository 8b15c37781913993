// Replays a program through the op table, and frees each value after its last use.
#pragma once

#include <memory>

#include "runtime/program/program.h"

namespace gs::program {

// Owns a program and runs it. Several threads may call `run` at once. If the calling thread is
// being traced, the run becomes part of that trace.
class Runner {
 public:
  explicit Runner(Program program);
  const Program& program() const { return program_; }

  // Returns a tensor or a number for each output. Throws TypeError or ValueError for a tensor that
  // does not fit its variable. If a guard fails, it restores the tensors and the random stream, and
  // throws GuardFailure.
  Values run(const TensorList& inputs, const TensorList& state) const;

 private:
  class Run;

  Program program_;
  // For each instruction, the slots that can be freed after it.
  std::vector<std::vector<Slot>> last_uses_;
  // For each instruction, one that can replace both it and the next if nothing observes them.
  std::vector<std::optional<Instruction>> fused_;
  std::vector<std::shared_ptr<AutoCast>> auto_casts_;  // Each mode's interceptor, or null.
  size_t guarded_ = 0;  // The number of instructions up to and including the last guard.
  // A guarded instruction changes a tensor that it is given.
  bool has_guarded_effects_ = false;
  // A guarded instruction may write to a gradient's memory.
  bool reaches_gradients_ = false;
  bool differentiates_ = false;
};

}  // namespace gs::program
