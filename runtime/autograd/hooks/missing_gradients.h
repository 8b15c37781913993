// Keeps a second derivative from silently losing a term.
//
// An op that is written to compute a gradient often has `backward: none` itself. Under
// `create_graph` its result would pass for a constant, and the next derivative would be wrong.
#pragma once

#include "runtime/dispatch/interceptor.h"

namespace gs {

// Lives while the gradient of the op at `site` is computed. If that is being recorded, the result
// of any op with a missing gradient gets an `error_edge` to the arguments concerned.
class MissingGradientGuard final : public Interceptor {
 public:
  // Calls of `own`, the op that is being differentiated, are exempt. An argument that it leaves out
  // of its first derivative is left out of the higher ones on purpose.
  explicit MissingGradientGuard(const CallSite& site, const OpInfo* own = nullptr);
  ~MissingGradientGuard() override;

  Values intercept(const OpInfo& op, Values args, const Continuation& next) override;

 private:
  CallSite site_;
  const OpInfo* own_;
  bool is_active_;
};

}  // namespace gs
