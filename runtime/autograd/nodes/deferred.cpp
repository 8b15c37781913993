#include "runtime/autograd/nodes/deferred.h"

#include "generated/ops_for_runtime.h"

namespace gs {
void DeferredTerms::append(Tensor first, Tensor second) {
  rows_ += first.shape()[0];
  firsts_.push_back(std::move(first));
  seconds_.push_back(std::move(second));
}

void DeferredTerms::append(const DeferredTerms& other) {
  for (size_t i = 0; i < other.firsts_.size(); ++i) append(other.firsts_[i], other.seconds_[i]);
}

std::array<Tensor, 2> DeferredTerms::factors() const {
  if (firsts_.size() == 1) return {firsts_[0], seconds_[0]};
  const Unobserved unobserved;
  return {ops::concat(firsts_, 0), ops::concat(seconds_, 0)};
}

Tensor DeferredTerms::evaluate(const Dims& shape) const {
  const auto [first, second] = factors();
  const Unobserved unobserved;
  if (form_ == Form::Product) return ops::_matmul(first, second, {}, true, false);
  return ops::_scatter_add(second, {first}, shape, {0}, false);
}

}  // namespace gs
