// The one hook around op calls, on which logging, AMP, recording and the like are built.
#pragma once

#include <atomic>
#include <vector>

#include "runtime/core/op.h"

namespace gs {

class Continuation;

// Sees every op call, also those that a composite op or the interceptor itself makes.
class Interceptor {
 public:
  Interceptor() = default;
  Interceptor(const Interceptor&) = delete;
  Interceptor& operator=(const Interceptor&) = delete;
  virtual ~Interceptor() = default;

  // Returns the op's results, usually from `next(args)`.
  virtual Values intercept(const OpInfo& op, Values args, const Continuation& next) = 0;
  // Whether it stays active for the ops that the autograd engine calls.
  virtual bool sees_backward() const { return true; }
};

// The rest of a call: the remaining interceptors, then the op.
class Continuation {
 public:
  Continuation(const OpInfo& op, std::span<Interceptor* const> rest) : op_(&op), rest_(rest) {}
  Values operator()(Values args) const;

 private:
  const OpInfo* op_;
  std::span<Interceptor* const> rest_;
};

// Activates an interceptor on this thread. The newest one runs first.
class InterceptorScope {
 public:
  explicit InterceptorScope(Interceptor& interceptor);
  InterceptorScope(const InterceptorScope&) = delete;
  InterceptorScope& operator=(const InterceptorScope&) = delete;
  ~InterceptorScope();

 private:
  Interceptor* interceptor_;
};

// Suspends this thread's interceptors that do not see backward.
class BackwardInterceptors {
 public:
  BackwardInterceptors();
  BackwardInterceptors(const BackwardInterceptors&) = delete;
  BackwardInterceptors& operator=(const BackwardInterceptors&) = delete;
  ~BackwardInterceptors();

 private:
  std::vector<Interceptor*> outer_;
};

namespace detail {
extern thread_local constinit bool thread_intercepts [[gnu::tls_model("initial-exec")]];
extern constinit std::atomic<Interceptor*> process_interceptor;
}  // namespace detail

// Sets the interceptor that runs last, on every thread. It must live until the process ends.
inline void set_process_interceptor(Interceptor* interceptor) {
  detail::process_interceptor.store(interceptor);
}

inline bool intercepting() {
  return (uintptr_t{detail::thread_intercepts} |
          reinterpret_cast<uintptr_t>(
              detail::process_interceptor.load(std::memory_order_relaxed))) != 0;
}

// Calls an op with all of its arguments boxed, through the active interceptors.
Values call(const OpInfo& op, Values args);

}  // namespace gs
