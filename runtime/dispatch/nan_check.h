// Stops at the first op that gives a NaN, forward or backward.
#pragma once

#include "runtime/dispatch/gradient_observer.h"
#include "runtime/dispatch/interceptor.h"

namespace gs {

// The interceptor behind `detect_nan`. It checks only the results of an outermost op, since a
// composite or a gradient formula may make a NaN and then mask it.
class NanCheck final : public Interceptor, public GradientObserver {
 public:
  Values intercept(const OpInfo& op, Values args, const Continuation& next) override;
  bool sees_backward() const override { return false; }

  void before_gradient(const CallSite& site, const TensorList& received) override;
  void after_gradient(const CallSite& site, const TensorList& sums) override;
};

}  // namespace gs
