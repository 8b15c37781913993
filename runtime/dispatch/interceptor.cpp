#include "runtime/dispatch/interceptor.h"

#include <algorithm>
#include <vector>

#include "runtime/base/message.h"
#include "runtime/dispatch/profiler.h"

namespace gs {
namespace detail {
thread_local constinit bool thread_intercepts [[gnu::tls_model("initial-exec")]] = false;
constinit std::atomic<Interceptor*> process_interceptor{nullptr};
}  // namespace detail

namespace {

struct Activation {
  std::shared_ptr<Interceptor> interceptor;
  const Suspension* suspended_by = nullptr;
};

thread_local std::vector<Activation> active;

int turn_of(const Interceptor& interceptor) {
  if (interceptor.runs_first()) return 0;
  return interceptor.changes_arguments() ? 1 : 2;
}

void publish() {
  detail::thread_intercepts = std::any_of(
      active.begin(), active.end(), [](const auto& each) { return each.suspended_by == nullptr; });
}

}  // namespace

Values Continuation::operator()(Values args) const {
  if (args.size() != op_->args.size()) {
    fail<TypeError>("takes {} arguments, got {}", op_->args.size(), args.size());
  }
  if (rest_.empty()) {
    const profiler::Span span(profiler::Phase::Forward, op_->name);
    return op_->boxed(args);
  }
  Values results = rest_[0]->intercept(*op_, std::move(args), {*op_, rest_.subspan(1)});
  if (results.size() != op_->outputs.size()) {
    fail<RuntimeError>("an interceptor gave {} results for {} outputs", results.size(),
                       op_->outputs.size());
  }
  return results;
}

void activate(std::shared_ptr<Interceptor> interceptor) {
  const auto position = std::find_if(active.begin(), active.end(), [&](const Activation& each) {
    return turn_of(*interceptor) <= turn_of(*each.interceptor);
  });
  active.insert(position, {std::move(interceptor)});
  publish();
}

void deactivate(const Interceptor& interceptor) {
  const auto found = std::find_if(active.begin(), active.end(), [&](const Activation& each) {
    return each.interceptor.get() == &interceptor;
  });
  if (found == active.end()) return;
  // It is freed only after the list is consistent again.
  const Activation ended = std::move(*found);
  active.erase(found);
  publish();
}

Interceptors active_interceptors(bool with_suspended) {
  Interceptors found;
  for (const Activation& each : active) {
    if (with_suspended || each.suspended_by == nullptr) found.push_back(each.interceptor);
  }
  return found;
}

Suspension::Suspension(Choice chosen, const Interceptor* one) {
  if (!detail::thread_intercepts) return;
  for (Activation& each : active) {
    if (each.suspended_by != nullptr) continue;
    if (chosen != nullptr ? !chosen(*each.interceptor) : each.interceptor.get() != one) continue;
    each.suspended_by = this;
    hides_any_ = true;
  }
  publish();
}

Suspension::~Suspension() {
  if (!hides_any_) return;
  for (Activation& each : active) {
    if (each.suspended_by == this) each.suspended_by = nullptr;
  }
  publish();
}

Values call(const OpInfo& op, Values args) try {
  // The list is copied, because interceptors may come and go while the op runs.
  const Interceptors held = active_interceptors();
  SmallVector<Interceptor*, 4> chain;
  for (const auto& each : held) chain.push_back(each.get());
  if (Interceptor* last = detail::process_interceptor.load()) chain.push_back(last);
  return Continuation(op, {chain.data(), chain.size()})(std::move(args));
} catch (Error& error) {
  error.attribute_to(op.name);
  throw;
}

}  // namespace gs
