// Terms of a gradient that are kept as their factors, because evaluating each one alone is
// wasteful.
//
// A step of a recurrent layer adds `grad^T x` to the gradient of its weight. That reads and writes
// the whole gradient for a product of few rows, whereas one product of all steps' rows runs at full
// speed. A sparse embedding adds rows at some indices, and an optimizer may need only those.
#pragma once

#include "runtime/autograd/nodes/grad_mode.h"
#include "runtime/autograd/nodes/node.h"
#include "runtime/dispatch/interceptor.h"

namespace gs {

// The scope in which deferred terms are evaluated. Their backward pass may be long over, so the
// modes that are active by then must not see their ops.
struct Unobserved {
  NoGrad no_grad;
  Suspension suspension{[](const Interceptor& /*each*/) { return true; }};
};

class DeferredTerms final : public RefCounted {
 public:
  enum class Form : uint8_t {
    Product,  // `first^T second`, of two matrices with the same number of rows
    Rows,     // The rows of `second`, added at the indices in the vector `first`
  };

  explicit DeferredTerms(Form form) : form_(form) {}
  static void destroy(DeferredTerms* terms) noexcept { delete terms; }

  Form form() const { return form_; }
  // The length of all the factors together, along their first axis.
  int64_t rows() const { return rows_; }
  // Nothing may write to the factors afterwards.
  void append(Tensor first, Tensor second);
  void append(const DeferredTerms& other);

  // Returns the factors of all the terms, each joined along the first axis.
  std::array<Tensor, 2> factors() const;
  // Returns the sum of the terms, for a tensor of this shape.
  Tensor evaluate(const Dims& shape) const;

 private:
  Form form_;
  int64_t rows_ = 0;
  TensorList firsts_;
  TensorList seconds_;
};

}  // namespace gs
