// Launches a hand-written kernel: the op's arguments in order, then its results.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "runtime/tensor/tensor.h"

namespace gs {

// One call of a hand-written kernel. It finds the inputs' common place, and gives the kernel its
// own Array objects, since other threads may change the tensors while it runs.
class Launch {
 public:
  // Takes the result of the op's shape rule. Only a `Crossing` allows inputs on different places.
  explicit Launch(const auto& /*inferred*/) {}
  explicit Launch(const Crossing& inferred) : place_(inferred.place), crosses_(true) {}

  // Returns an input's array, and checks its place. An undefined tensor gives an undefined array.
  Array hold(const Tensor& tensor);
  ArrayList hold(const TensorList& tensors);
  // Like `hold`, but it returns a copy if the tensor overlaps a target of an in-place op.
  Array hold_apart(const Tensor& tensor, std::initializer_list<Operand> targets);
  ArrayList hold_apart(const TensorList& tensors, std::initializer_list<Operand> targets);

  // Allocates a result on the place of the inputs held so far, or else on the default place.
  Tensor allocate(const Meta& meta) const;
  Tensor allocate(const Ordered& meta) const;
  TensorList allocate(const std::vector<Meta>& metas) const;
  template <std::derived_from<Meta> Each, size_t N>
  std::array<Tensor, N> allocate(const std::array<Each, N>& metas) const {
    std::array<Tensor, N> tensors;
    for (size_t i = 0; i < N; ++i) tensors[i] = allocate(metas[i]);
    return tensors;
  }

  template <class Signature, class... Args>
  void run(const Kernel<Signature>& kernel, const Args&... args) const {
    Signature* const function = kernel.on(place());
    // A GPU's kernel is only queued, which is too quick to be worth releasing the lock.
    const InterpreterUnlock unlock(place().is_cpu() ? elements_ : 0);
    function(args...);
  }

 private:
  Place place() const { return place_ ? *place_ : default_place(); }

  std::optional<Place> place_;
  bool crosses_ = false;
  int64_t elements_ = 0;
};

}  // namespace gs
