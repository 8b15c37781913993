// Tensors that take the place of a model's own while its code is rehearsed.
#pragma once

#include <unordered_map>

#include "runtime/dispatch/value.h"

namespace gs::program {

// A stand-in has a history and a gradient of its own, and shares the original's memory until an op
// is about to write to it. So a rehearsal changes nothing that another thread could see, and
// `norm._mean.add_(1)` costs a copy of that one tensor.
class StandIns {
 public:
  // A leaf, which needs a gradient if the original is a leaf that does.
  void add(const Tensor& original);
  // For a view of another original.
  void add(const Tensor& original, const Tensor& stand_in);

  // These give the tensor itself if it has no counterpart.
  const Tensor& of(const Tensor& original) const;
  const Tensor& original_of(const Tensor& stand_in) const;
  Values substituted(Values args) const;

  // Whether a stand-in lies in this memory.
  bool hold(const Array& array) const;
  // Moves the stand-ins and `others` that lie in an original's memory to one copy of it.
  void leave(Array memory, TensorList others) const;

 private:
  std::unordered_map<const TensorImpl*, Tensor> by_original_;
  std::unordered_map<const TensorImpl*, Tensor> by_stand_in_;
};

}  // namespace gs::program
