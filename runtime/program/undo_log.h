// The undo log keeps what in-place ops overwrite in the caller's tensors, so that it can be put
// back.
//
// A program may write before it reaches a guard that fails. Take this one, with `calls` at [1]:
//
//   add_(calls, 1)           the log copies [1] and its version, and calls becomes [2]
//   expect(sum(x) > 0)       for a negative x, this guard throws GuardFailure
//   return x * calls
//
// The runner then calls `undo`, so `calls` is [1] again, at its old version, and the caller can run
// another program as if this one had never started. Writes after the last guard are not logged.
// Static mode uses the log too, to undo each op as soon as it has been recorded.
#pragma once

#include <functional>
#include <vector>

#include "runtime/dispatch/interceptor.h"

namespace gs::program {

// An interceptor that copies the targets of each in-place op before the op runs.
class UndoLog final : public Interceptor {
 public:
  // Says whether an array belongs to the caller. Writes to other arrays are not logged.
  using Choice = std::function<bool(const Array& array)>;

  explicit UndoLog(Choice chosen) : chosen_(std::move(chosen)) {}

  Values intercept(const OpInfo& op, Values args, const Continuation& next) override;
  bool sees_backward() const override { return false; }

  // Restores the values and versions, newest write first. A constant that gained a history from a
  // write loses it again.
  void undo();

 private:
  struct Entry {
    Array target;
    Array before;
    Tensor constant;  // The target's base if it had no history, and otherwise undefined.
  };

  Choice chosen_;
  std::vector<Entry> entries_;
};

// The tensors that an in-place op overwrites.
TensorList targets_of(const OpInfo& op, const Values& args);

}  // namespace gs::program
