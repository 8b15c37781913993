// Replays a program through the op table, and frees each value after its last use.
#pragma once

#include <memory>

#include "runtime/program/program.h"

namespace gs::program {

// Several threads may run one at a time. While a recording is under way, a run becomes part of it.
class Runner {
 public:
  explicit Runner(Program program);
  const Program& program() const { return program_; }

  // Gives a tensor or a number for each output. Throws TypeError or ValueError for a tensor that
  // does not fit its variable, and GuardFailure. After that, the tensors and the random stream are
  // as they were.
  Values run(const TensorList& inputs, const TensorList& state) const;

 private:
  class Run;

  Program program_;
  // For each instruction, the slots that are of no use after it.
  std::vector<std::vector<Slot>> last_uses_;
  std::vector<std::shared_ptr<AutoCast>> auto_casts_;  // For each mode, or null.
  size_t guarded_ = 0;                                 // The instructions up to the last guard.
  bool has_guarded_effects_ = false;  // One of those changes a tensor that it is given.
  bool reaches_gradients_ = false;    // One of those may write to a gradient's memory.
  bool differentiates_ = false;
};

}  // namespace gs::program
