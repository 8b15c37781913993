// In-place writes: the checks before one, and the version and history updates after it.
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
  // The same for what shape inference gave, which may also say that nothing will be written.
  void expect(const Meta& meta) const { check_result(meta.shape, meta.dtype); }
  void expect(const Update& update) {
    check_result(update.shape, update.dtype);
    writes_any_ = update.writes_any;
  }
  // Throws if the two targets may share elements.
  void check_apart_from(const Write& other) const;

  // Gives the node its own copy of each saved input that shares the target's storage.
  void protect(Node& node) const;
  // The same for an input of a composite body, whose inner nodes save what they like.
  Tensor protect(const Tensor& input, bool recording) const;
  TensorList protect(TensorList inputs, bool recording) const;

  // Call it once the data is written. The target becomes the node's next output; with no node,
  // the new values have no history.
  void commit(Node* node) const;
  // Checks a finished result, copies it to the target and commits, with the result's history.
  void store(const Tensor& result) const;
  // Only the history's part of `commit`, for a write that other ops have made and counted.
  void record(Edge source) const;

 private:
  bool threatens(const Array& array) const;
  void check_unmoved() const;
  // A write to no element leaves the version alone, and the history unless a value joins it.
  bool is_idle(const Node* node) const;
  void count() const;

  const char* op_;
  const Tensor* target_;
  Storage* storage_;
  bool writes_any_;
};

}  // namespace gs
