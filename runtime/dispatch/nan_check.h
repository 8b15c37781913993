// Stops at the first op that gives a NaN, forward or backward.
#pragma once

#include "runtime/dispatch/gradient_observer.h"
#include "runtime/dispatch/interceptor.h"

namespace gs {

// It looks only at what an op hands on: a composite or a gradient formula may mask a NaN of its
// own.
class NanCheck final : public Interceptor, public GradientObserver {
 public:
  Values intercept(const OpInfo& op, Values args, const Continuation& next) override;
  bool sees_backward() const override { return false; }

  void before_gradient(const CallSite& site, const TensorList& received) override;
  void after_gradient(const CallSite& site, const TensorList& sums) override;
};

}  // namespace gs
