// Stand-ins: copy-on-write tensors that replace a model's own while `jit.save` traces its code.
//
// A stand-in has its own history and gradient, and shares the original's storage until an op is
// about to write to it. Take a layer whose buffer `calls` holds [0]:
//
//   def forward(self, x):
//       self.calls.add_(1)       the stand-in moves to a copy, and that becomes [1]
//       return x * self.calls    the op gets the stand-in, and so reads [1]
//
// The Python code only ever holds the original, and the recorder swaps the stand-in into each call.
// After the trace `calls` is still [0], at version 0, and no other thread has seen it change. Only
// the tensors that were written to have been copied.
#pragma once

#include <unordered_map>

#include "runtime/dispatch/value.h"

namespace gs::program {

// The two-way map between a model's tensors and their stand-ins.
class StandIns {
 public:
  // Makes a stand-in for `original`. It is a leaf, and is trainable if the original is a trainable
  // leaf.
  void add(const Tensor& original);
  // Registers a given stand-in. A view of another original needs this, since its stand-in must be a
  // view of that original's.
  void add(const Tensor& original, const Tensor& stand_in);

  // These give the tensor itself if it has no counterpart.
  const Tensor& of(const Tensor& original) const;
  const Tensor& original_of(const Tensor& stand_in) const;
  // Replaces each tensor among the arguments by its stand-in.
  Values substituted(Values args) const;

  // Whether some stand-in uses this array's storage.
  bool use_storage_of(const Array& array) const;
  // Copies the storage of `memory`, and moves the stand-ins and `others` that use it to the copy.
  // The originals stay where they are.
  void copy_on_write(Array memory, TensorList others) const;

 private:
  std::unordered_map<const TensorImpl*, Tensor> by_original_;
  std::unordered_map<const TensorImpl*, Tensor> by_stand_in_;
};

}  // namespace gs::program
