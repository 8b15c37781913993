// An op that is written to compute a gradient often has `backward: none` itself. Its result would
// pass for a constant, and the next order of derivatives would lack a term.
#pragma once

#include "runtime/dispatch/interceptor.h"

namespace gs {

// For a scope that computes the gradient of the op at `site`. While that is recorded, the result
// of such an op gets a history which refuses any pass that needs the missing derivative.
class UnderivedCalls final : public Interceptor {
 public:
  // What `own` leaves out of its first derivative is left out of the higher ones on purpose.
  explicit UnderivedCalls(const CallSite& site, const OpInfo* own = nullptr);
  ~UnderivedCalls() override;

  Values intercept(const OpInfo& op, Values args, const Continuation& next) override;

 private:
  CallSite site_;
  const OpInfo* own_;
  bool is_active_;
};

}  // namespace gs
