#include "runtime/core/interceptor.h"

#include <algorithm>

#include "runtime/core/message.h"

namespace gs {
namespace detail {
thread_local constinit bool thread_intercepts [[gnu::tls_model("initial-exec")]] = false;
constinit std::atomic<Interceptor*> process_interceptor{nullptr};
}  // namespace detail

namespace {

thread_local std::vector<Interceptor*> active;  // Newest first.

void publish() { detail::thread_intercepts = !active.empty(); }

}  // namespace

Values Continuation::operator()(Values args) const {
  if (args.size() != op_->args.size()) {
    fail<TypeError>("takes {} arguments, got {}", op_->args.size(), args.size());
  }
  if (rest_.empty()) return op_->boxed(args);
  Values results = rest_[0]->intercept(*op_, std::move(args), {*op_, rest_.subspan(1)});
  if (results.size() != op_->outputs.size()) {
    fail<RuntimeError>("an interceptor gave {} results for {} outputs", results.size(),
                       op_->outputs.size());
  }
  return results;
}

InterceptorScope::InterceptorScope(Interceptor& interceptor) : interceptor_(&interceptor) {
  active.insert(active.begin(), interceptor_);
  publish();
}

InterceptorScope::~InterceptorScope() {
  const auto found = std::find(active.begin(), active.end(), interceptor_);
  if (found != active.end()) active.erase(found);
  publish();
}

BackwardInterceptors::BackwardInterceptors() {
  if (!detail::thread_intercepts) return;
  outer_ = active;
  std::erase_if(active, [](const Interceptor* each) { return !each->sees_backward(); });
  publish();
}

BackwardInterceptors::~BackwardInterceptors() {
  if (outer_.empty()) return;
  active = std::move(outer_);
  publish();
}

Values call(const OpInfo& op, Values args) try {
  // A copy, because an interceptor may open and close scopes while it runs.
  SmallVector<Interceptor*, 4> chain(active.data(), active.data() + active.size());
  if (Interceptor* last = detail::process_interceptor.load()) chain.push_back(last);
  return Continuation(op, {chain.data(), chain.size()})(std::move(args));
} catch (Error& error) {
  error.attribute_to(op.name);
  throw;
}

}  // namespace gs
