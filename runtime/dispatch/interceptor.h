// The one hook around op calls, on which logging, AMP, recording and the like are built.
#pragma once

#include <atomic>
#include <memory>

#include "runtime/dispatch/op.h"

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
  // Those that change arguments run before those that only look, which so see the real call.
  virtual bool changes_arguments() const { return false; }
  // Whether it runs before both kinds, and so sees the call as it was written.
  virtual bool runs_first() const { return false; }
  // The tensor's values are leaving as numbers or as a copy that no op made.
  virtual void see_host_read(const Tensor& /*tensor*/) {}
  // The op that is running takes the shape of a result from the values of an input.
  virtual void see_shape_from_values() {}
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

// These concern the calling thread. Among those of one kind, the newest interceptor runs first.
void activate(std::shared_ptr<Interceptor> interceptor);
// Does nothing if it is not active.
void deactivate(const Interceptor& interceptor);

using Interceptors = SmallVector<std::shared_ptr<Interceptor>, 4>;
// In the order in which they run.
Interceptors active_interceptors(bool with_suspended = false);

class InterceptorScope {
 public:
  explicit InterceptorScope(Interceptor& interceptor) : interceptor_(&interceptor) {
    activate({std::shared_ptr<void>(), interceptor_});
  }
  InterceptorScope(const InterceptorScope&) = delete;
  InterceptorScope& operator=(const InterceptorScope&) = delete;
  ~InterceptorScope() { deactivate(*interceptor_); }

 private:
  Interceptor* interceptor_;
};

// Hides the calls in its scope from some of the interceptors that are active at its start.
class Suspension {
 public:
  using Choice = bool (*)(const Interceptor& interceptor);

  // From all of them.
  Suspension() : Suspension([](const Interceptor&) { return true; }) {}
  explicit Suspension(Choice chosen) : Suspension(chosen, nullptr) {}
  explicit Suspension(const Interceptor& one) : Suspension(nullptr, &one) {}
  Suspension(const Suspension&) = delete;
  Suspension& operator=(const Suspension&) = delete;
  ~Suspension();

 private:
  Suspension(Choice chosen, const Interceptor* one);

  bool hides_any_ = false;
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

inline void report_host_read(const Tensor& tensor) {
  if (!detail::thread_intercepts) return;
  for (const auto& each : active_interceptors()) each->see_host_read(tensor);
}

inline void report_shape_from_values() {
  if (!detail::thread_intercepts) return;
  for (const auto& each : active_interceptors()) each->see_shape_from_values();
}

// Calls an op with all of its arguments boxed, through the active interceptors.
Values call(const OpInfo& op, Values args);

}  // namespace gs
