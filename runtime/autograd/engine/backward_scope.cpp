#include "runtime/autograd/engine/backward_scope.h"

#include <utility>

#include "runtime/base/log.h"
#include "runtime/base/message.h"

namespace gs {
namespace {

thread_local constinit BackwardScope* innermost = nullptr;

}  // namespace

BackwardScope::BackwardScope(bool fills_grads)
    : outer_(std::exchange(innermost, this)), fills_grads_(fills_grads) {}

BackwardScope::~BackwardScope() {
  innermost = outer_;
  while (!endings_.empty()) {
    try {
      take_ending()(false);
    } catch (const std::exception& error) {
      log::info(error.what());  // The error that stopped the pass is already propagating.
    }
  }
}

bool BackwardScope::fills_grads() { return innermost != nullptr && innermost->fills_grads_; }

void BackwardScope::after_backward(Ending ending) {
  BackwardScope* outermost = nullptr;
  for (BackwardScope* each = innermost; each != nullptr; each = each->outer_) {
    if (each->fills_grads_) outermost = each;
  }
  if (outermost == nullptr) fail<RuntimeError>("no backward pass is running");
  outermost->endings_.push_back(std::move(ending));
}

void BackwardScope::complete() {
  while (!endings_.empty()) take_ending()(true);
}

BackwardScope::Ending BackwardScope::take_ending() {
  Ending first = std::move(endings_.front());
  endings_.erase(endings_.begin());
  return first;
}

}  // namespace gs
