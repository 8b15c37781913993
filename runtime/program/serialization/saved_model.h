// Runs what Python's `jit.save` wrote, with no Python.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/program/runner.h"

namespace gs {

class SavedModel {
 public:
  // Reads PREFIX.json and PREFIX.safetensors. Throws a ValueError that names the file.
  explicit SavedModel(const std::string& prefix, Place place = default_place());

  // Takes and gives the method's tensors in order, with any nesting flattened. A number among the
  // results comes as a 0-d tensor.
  TensorList run(const TensorList& inputs, const std::string& method = "forward");
  // It starts in evaluation mode.
  void train(bool training = true) { training_ = training; }

  std::vector<std::string> methods() const;
  const program::Program& program(const std::string& method = "forward") const;
  // The parameters and buffers by key. A tied one has only its first.
  const std::map<std::string, Tensor>& state() const { return state_; }
  // Those that need a gradient, for an optimizer.
  TensorList parameters() const;

 private:
  // A method, as it ran in one mode.
  struct Variant {
    std::optional<program::Runner> runner;
    std::string error;                 // Why there is none.
    std::vector<std::string> rebound;  // The keys that take the last outputs as their tensors.
  };

  // One, or four for code that asks about gradients: see `case_for`.
  using Cases = std::vector<Variant>;

  const Variant& variant(const std::string& method, const TensorList& inputs) const;

  Place place_;
  bool training_ = false;
  std::map<std::string, Tensor> state_;
  std::map<std::string, std::map<std::string, Cases>> methods_;
};

}  // namespace gs
