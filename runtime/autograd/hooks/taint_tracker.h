// Taint tracking for custom functions and hooks. A storage is tainted if its values depend on a
// tensor that needs a gradient, through a step that recorded no history. A second derivative
// through such values would be wrong, so the caller makes it throw.
#pragma once

#include <vector>

#include "runtime/dispatch/interceptor.h"

namespace gs {

// Watches the ops of one call of the user's code, and keeps the set of tainted storages.
class TaintTracker final : public Interceptor {
 public:
  // A forward function records nothing, so all that it computes from the sources is tainted. A
  // backward function does record, so only its steps under `no_grad` taint their results.
  enum class Phase { Forward, Backward };

  // Only the `sources` that need a gradient are tracked.
  TaintTracker(Phase phase, const TensorList& sources);

  // Whether the interceptor is a tracker in the `Backward` phase. Such trackers are suspended in a
  // nested custom function, which has its own.
  static bool tracks_backward(const Interceptor& interceptor);

  bool is_tainted(const Tensor& tensor) const;
  // Whether some tainted storage is still in use, other than those of `tensors`.
  bool has_tainted_besides(const TensorList& tensors) const;
  // Whether values that depend on the sources were read as plain numbers, which cannot be tracked.
  bool has_escaped() const { return escaped_; }
  // The parts of the sources' memory that ops have written to.
  const ArrayList& writes() const { return writes_; }

  Values intercept(const OpInfo& op, Values args, const Continuation& next) override;
  void see_host_read(const Tensor& tensor) override;

 private:
  bool is_source(const Tensor& tensor) const;
  bool loses_history(const Tensor& input) const;

  Phase phase_;
  ArrayList sources_;
  std::vector<Ref<Storage>> tainted_;
  ArrayList writes_;
  bool escaped_ = false;
};

}  // namespace gs
