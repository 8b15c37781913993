#include "runtime/autograd/engine/backward_scope.h"

#include <utility>

#include "runtime/base/log.h"
#include "runtime/base/message.h"

namespace gs {
namespace {

thread_local constinit PassScope* innermost = nullptr;

}  // namespace

PassScope::PassScope(bool fills_grads)
    : outer_(std::exchange(innermost, this)), fills_grads_(fills_grads) {}

PassScope::~PassScope() {
  innermost = outer_;
  while (!endings_.empty()) {
    try {
      take_ending()(false);
    } catch (const std::exception& error) {
      log::info(error.what());  // The error that stopped the pass is already propagating.
    }
  }
}

bool PassScope::fills_grads() { return innermost != nullptr && innermost->fills_grads_; }

void PassScope::after_backward(Ending ending) {
  PassScope* outermost = nullptr;
  for (PassScope* each = innermost; each != nullptr; each = each->outer_) {
    if (each->fills_grads_) outermost = each;
  }
  if (outermost == nullptr) fail<RuntimeError>("no backward pass is running");
  outermost->endings_.push_back(std::move(ending));
}

void PassScope::complete() {
  while (!endings_.empty()) take_ending()(true);
}

PassScope::Ending PassScope::take_ending() {
  Ending first = std::move(endings_.front());
  endings_.erase(endings_.begin());
  return first;
}

}  // namespace gs
