// Follows what a custom function computes from its inputs without a record of it, so that a
// second derivative that would miss such a step can be refused.
#pragma once

#include <vector>

#include "runtime/dispatch/interceptor.h"

namespace gs {

class Unrecorded final : public Interceptor {
 public:
  // Forward records nothing. Backward should record all, and a step under no_grad is the exception.
  enum class Phase { Forward, Backward };

  // Of the `sources`, those that need a gradient count.
  Unrecorded(Phase phase, const TensorList& sources);

  // A nested function answers for itself, so a backward function is not to see inside it.
  static bool follows_backward(const Interceptor& interceptor);

  bool covers(const Tensor& tensor) const;
  // Whether some covered memory is still in use, and is that of none of these.
  bool covers_more_than(const TensorList& tensors) const;
  // Whether values that depend on the sources have left as numbers, beyond following.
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
  std::vector<Ref<Storage>> covered_;
  ArrayList writes_;
  bool escaped_ = false;
};

}  // namespace gs
