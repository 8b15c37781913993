// Keeps what in-place ops overwrite in the caller's tensors, so that a run can be taken back.
#pragma once

#include <functional>
#include <vector>

#include "runtime/dispatch/interceptor.h"

namespace gs::program {

class UndoLog final : public Interceptor {
 public:
  // Whether some memory is the caller's.
  using Choice = std::function<bool(const Array& array)>;

  explicit UndoLog(Choice chosen) : chosen_(std::move(chosen)) {}

  Values intercept(const OpInfo& op, Values args, const Continuation& next) override;
  bool sees_backward() const override { return false; }

  // Puts back the values and versions, and takes away a history that a constant has gained.
  void undo();

 private:
  struct Entry {
    Array target;
    Array before;
    Tensor constant;  // The base of the target, if it had no history.
  };

  Choice chosen_;
  std::vector<Entry> entries_;
};

// The tensors that an in-place op overwrites.
TensorList targets_of(const OpInfo& op, const Values& args);

}  // namespace gs::program
