// In-place writes: the checks before one, and the updates of version and history after it.
//
// A write to a whole base simply makes the op's node the base's history. A write through a view
// changes only a part of the base, so the base's new history has to merge two sources:
//
//   x, w = [1, 2, 3], 5         both are trainable leaves
//   base = x * 1
//   base[1:].multiply_(w)       base is [1, 10, 15]
//   base.sum().backward()       x.grad is [1, 5, 5], and w.grad is 5
//
//   base -> overwrite --edge 0-----------------------> (x * 1) -> x
//                    \--edge 1--> multiply_ -> view --/
//                                          \-> w
//
// The overwrite node (overwrite.h) gets the gradient [1, 1, 1]. Along edge 1 it sends the part for
// the written region, [1, 1], and along edge 0 the rest, [0, 1, 1]. The gradient of `w` needs the
// old values [2, 3], so `protect` copies them before the kernel runs. Afterwards the storage has a
// new version, which invalidates what other nodes saved of it. The base has a new epoch, from which
// every view learns of the new history (views/view.h).
#pragma once

#include "runtime/autograd/nodes/history.h"
#include "runtime/dispatch/op.h"

namespace gs {

// One in-place write to one tensor. Nothing changes until `commit`.
class Write {
 public:
  // Throws if the target may not be written now.
  Write(const char* op, const Tensor& target);
  Write(const OpInfo& op, const Tensor& target) : Write(op.name, target) {}

  // Throws unless a result of this shape and dtype can be stored in the target.
  void check_result(const Dims& shape, DType dtype) const;
  // Calls `check_result` on what a shape rule returned. An `Update` may also say that no element
  // will be written.
  void expect(const Meta& meta) const { check_result(meta.shape, meta.dtype); }
  void expect(const Update& update) {
    check_result(update.shape, update.dtype);
    writes_any_ = update.writes_any;
  }
  // Throws if the two targets may share elements.
  void check_apart_from(const Write& other) const;

  // Gives the node its own copy of each saved input that shares the target's storage.
  void protect(Node& node) const;
  // Returns a copy of an input that the write would change, if `recording`, and otherwise the
  // input. A composite op needs this, since its inner nodes may save any input.
  Tensor protect(const Tensor& input, bool recording) const;
  TensorList protect(TensorList inputs, bool recording) const;

  // Increments the version and updates the history, after the kernel has written the data. The
  // target becomes the node's next output. With a null node, the new values have no history.
  void commit(Node* node) const;
  // Checks a finished result, copies it to the target and commits, with the result's history.
  void store(const Tensor& result) const;
  // Makes `source` the history of the target's elements, and leaves the version alone. It is for a
  // write that other ops have already made and counted.
  void record(Edge source) const;

 private:
  bool may_overwrite(const Array& array) const;
  void check_unmoved() const;
  // Whether `commit` has nothing to do: no element was written, and the node leads to nothing but
  // the target's present history.
  bool is_no_op(const Node* node) const;
  void bump_version() const;

  const char* op_;
  const Tensor* target_;
  Storage* storage_;
  bool writes_any_;
};

}  // namespace gs
