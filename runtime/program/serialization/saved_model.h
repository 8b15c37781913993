// Runs what Python's `jit.save` wrote, with no Python.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/program/runner.h"

namespace gs {

// A loaded model: the traced programs of its methods, and its parameters and buffers.
class SavedModel {
 public:
  // Reads PREFIX.json and PREFIX.safetensors. Throws a ValueError that names the file.
  explicit SavedModel(const std::string& prefix, Place place = default_place());

  // Runs a method. Inputs and results are flat lists of tensors, in order, with any nesting
  // removed. A result that is a number comes as a 0-d tensor.
  TensorList run(const TensorList& inputs, const std::string& method = "forward");
  // Chooses training or evaluation mode. A model starts in evaluation mode.
  void train(bool training = true) { training_ = training; }

  std::vector<std::string> methods() const;
  const program::Program& program(const std::string& method = "forward") const;
  // The parameters and buffers by key. A tied tensor appears only under its first key.
  const std::map<std::string, Tensor>& state() const { return state_; }
  // The tensors of `state` that need a gradient, for an optimizer.
  TensorList parameters() const;

 private:
  // One trace of a method.
  struct Variant {
    std::optional<program::Runner> runner;
    std::string error;  // Why the trace failed, if there is no runner.
    // The keys of `state_` whose tensors the last outputs replace.
    std::vector<std::string> rebound;
  };

  // A method has one trace in each mode, or four if its code asks about gradients: see `case_for`.
  using Cases = std::vector<Variant>;

  const Variant& variant(const std::string& method, const TensorList& inputs) const;

  Place place_;
  bool training_ = false;
  std::map<std::string, Tensor> state_;
  std::map<std::string, std::map<std::string, Cases>> methods_;
};

}  // namespace gs
