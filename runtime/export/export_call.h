// What the generated code of an op shares with the C interface, which is in gradsmith/c_api.h.
#pragma once

#include <span>
#include <utility>

#include "runtime/dispatch/op.h"

namespace gs {

// One pass through an op's checks, node and kernel, whose results lie in the caller's memory.
//
// The C interface keeps nothing between calls. For a gradient it therefore makes this pass again
// without the kernel, which gives it the node that the forward call would have recorded.
class ExportCall {
 public:
  enum class Mode : uint8_t { Run, SkipKernel, SkipKernelAndAssertions };

  // `given` is empty, or has an array for each result. Any of those may be undefined.
  ExportCall(Mode mode, std::span<const Array> given) : mode_(mode), given_(given) {}

  bool runs_kernel() const { return mode_ == Mode::Run; }
  bool checks_assertions() const { return mode_ != Mode::SkipKernelAndAssertions; }
  // Returns the next result. It is the given array if that has this dtype. Otherwise it is a new
  // tensor, which has no elements unless the kernel runs.
  Tensor result(const Dims& shape, DType dtype, Place place);
  const TensorList& results() const { return results_; }

 private:
  Mode mode_;
  std::span<const Array> given_;
  TensorList results_;
};

struct ExportInfo {
  void (*function)(ExportCall& call, const Values& args);
  size_t draws;    // The most calls of `rand_like` in any variant.
  bool is_linear;  // Its gradients are linear in those of its results. A surrogate's may not be.
};

namespace detail {

template <class... Params>
void call_exported(void (*function)(ExportCall&, Params...), ExportCall& call, const Values& args) {
  [&]<size_t... I>(std::index_sequence<I...>) {
    function(call, args[I].template as<std::remove_cvref_t<Params>>()...);
  }
  (std::index_sequence_for<Params...>());
}

}  // namespace detail

template <auto Function>
void boxed_export(ExportCall& call, const Values& args) {
  detail::call_exported(Function, call, args);
}

}  // namespace gs
