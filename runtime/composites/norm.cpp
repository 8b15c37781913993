// Chooses between the normalization kernels and the formula that serves everywhere.
#include "generated/ops_for_composites.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/composites/replayed_gradient.h"

namespace gs::composites {
namespace {

// Its inputs are `x`, the weight and the bias.
class NormalizationNode final : public Node {
 public:
  NormalizationNode(int64_t groups, bool across_samples, double epsilon)
      : Node("normalization"),
        groups_(groups),
        across_samples_(across_samples),
        epsilon_(epsilon) {}

  void backward(Gradients& grads) override {
    if (is_grad_enabled()) {
      // The result is linear in the bias, whose value therefore need not be saved.
      if (grads.wants(2)) grads.give(2, ops::_sum(grads.output(0), Ints{0, 2}, false));
      return give_replayed(grads, {saved_input(0), saved_input(1)}, [&](const TensorList& inputs) {
        return ops::_standardise_groups(inputs[0], inputs[1], {}, groups_, across_samples_,
                                        epsilon_)[0];
      });
    }
    auto gradients = ops::_normalize_groups_backward(
        grads.output(0), saved_input(0), saved_input(1), saved_output(1), groups_, across_samples_);
    for (size_t i = 0; i < gradients.size(); ++i) grads.give(i, std::move(gradients[i]));
  }

 private:
  int64_t groups_;
  bool across_samples_;
  double epsilon_;
};

bool suits_kernels(const Tensor& x, const Tensor& weight, const Tensor& bias, int64_t groups,
                   bool across_samples) {
  const auto is_narrow_enough = [](const Tensor& each) {
    return !each.defined() || compute_dtype(each.dtype()) == DType::Float32;
  };
  if (x.ndim() != 3 || groups <= 0 || x.numel() == 0 || !is_narrow_enough(weight) ||
      !is_narrow_enough(bias)) {
    return false;
  }
  if (!x.place().is_cpu()) {
    // A layer norm is one rowwise kernel, which needs no copy either.
    const bool is_layer_norm = x.shape()[2] == 1 && groups == 1 && !across_samples;
    return !is_layer_norm && (x.dtype() == DType::Float32 || is_half(x.dtype()));
  }
  // The CPU's kernels need runs that fill vectors.
  const int64_t run = x.shape()[2] == 1 ? x.shape()[1] / groups : x.shape()[2];
  return (x.dtype() == DType::Float32 || x.dtype() == DType::BFloat16) && run >= 16;
}

}  // namespace

std::array<Tensor, 3> _normalize_channels(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                          int64_t groups, bool across_samples, double epsilon) {
  if (!suits_kernels(x, weight, bias, groups, across_samples)) {
    return ops::_standardise_groups(x, weight, bias, groups, across_samples, epsilon);
  }
  const auto [result, statistics] =
      ops::_normalize_groups(x, weight, bias, groups, across_samples, epsilon);
  const auto column = [&, &all = statistics](int64_t which) {
    return Tensor(all.array(), {{all.shape()[0]}, {4}, which});
  };
  if (should_record(x, weight, bias)) {
    const auto node = make_ref<NormalizationNode>(groups, across_samples, epsilon);
    for (const Tensor* each : {&x, &weight, &bias}) node->connect(*each);
    node->save_input(0, x);
    node->save_input(1, weight);
    attach(*node, TensorList{result, statistics});
    node->save_output(1, statistics);
  }
  if (!across_samples) return {result};
  return {result, ops::add(column(0), column(1)), ops::assign(column(3))};
}

}  // namespace gs::composites
