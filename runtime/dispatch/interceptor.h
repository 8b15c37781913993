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
  // Whether it changes arguments. Such interceptors run before those that only observe, so that the
  // observers see the call that really runs.
  virtual bool changes_arguments() const { return false; }
  // Whether it runs before all other interceptors, and so sees the call as the user wrote it.
  virtual bool runs_first() const { return false; }
  // Called when a tensor's values are read without an op, as plain numbers or as a copy.
  virtual void see_host_read(const Tensor& /*tensor*/) {}
  // Called when the running op takes the shape of a result from the values of an input.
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

// Activates an interceptor on the calling thread. Among those of one kind, the newest runs first.
void activate(std::shared_ptr<Interceptor> interceptor);
// Deactivates an interceptor on the calling thread. It does nothing if that is not active.
void deactivate(const Interceptor& interceptor);

using Interceptors = SmallVector<std::shared_ptr<Interceptor>, 4>;
// The interceptors of the calling thread, in the order in which they run.
Interceptors active_interceptors(bool with_suspended = false);

// Activates an interceptor on this thread for as long as it lives, without owning it.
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

  // The default constructor suspends all of them.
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

// Whether any interceptor is active. Every op call tests this, so it has only one branch.
inline bool intercepting() {
  return (uintptr_t{detail::thread_intercepts} |
          reinterpret_cast<uintptr_t>(
              detail::process_interceptor.load(std::memory_order_relaxed))) != 0;
}

// Tells the interceptors that a tensor's values are being read without an op, as by `item`. The
// recorder and the checks of custom functions rely on every such read being reported.
inline void report_value_read(const Tensor& tensor) {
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
