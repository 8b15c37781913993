// Helpers that the recorder's source files share.
#pragma once

#include <algorithm>
#include <utility>

#include "runtime/program/tracing/recorder.h"

namespace gs::program {

// Sets a flag for as long as it lives, and then restores it.
class ScopedFlag {
 public:
  explicit ScopedFlag(bool& flag) : flag_(&flag), before_(std::exchange(flag, true)) {}
  ScopedFlag(const ScopedFlag&) = delete;
  ScopedFlag& operator=(const ScopedFlag&) = delete;
  ~ScopedFlag() { *flag_ = before_; }

 private:
  bool* flag_;
  bool before_;
};

inline bool shares_storage(const TensorList& tensors, const Array& array) {
  return std::any_of(tensors.begin(), tensors.end(),
                     [&](const Tensor& each) { return each.array().shares_storage(array); });
}

}  // namespace gs::program
