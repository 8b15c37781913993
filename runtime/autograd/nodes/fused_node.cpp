#include "runtime/autograd/nodes/fused_node.h"

#include <algorithm>

#include "generated/ops_for_runtime.h"
#include "runtime/autograd/nodes/history.h"

namespace gs {
namespace {

// The history of zeros that stand in for a value. It keeps them a function of the same inputs.
class Unused final : public Node {
 public:
  Unused() : Node("where") {}
  void backward(Gradients& /*grads*/) override {}
};

}  // namespace

bool FusedNode::needs_sum(const Gradients& grads, size_t input, int64_t numel) {
  constexpr int64_t kLeastSummed = 4096;
  return numel >= kLeastSummed && grads.wants(input) && numel_of(grads.input_shape(input)) < numel;
}

Source FusedNode::source(Saved::Role role, size_t index) const {
  const Saved* saved = find_saved(role, index);
  if (saved == nullptr) return Scalar();
  return saved->state == Saved::State::Array ? Source(saved->array) : Source(saved->number);
}

void FusedNode::run(const ElementwiseKernel& kernel, Gradients& grads,
                    std::initializer_list<Source> sources, std::initializer_list<size_t> results,
                    std::initializer_list<Unchanged> unchanged) const {
  const Dims& shape = outputs()[0].shape;
  const Place place = outputs()[0].place;
  const DType compute = compute_dtype(dtype_);
  const int64_t numel = numel_of(shape);
  SmallVector<Tensor, 4> gradients;
  SmallVector<const Array*, 4> destinations;
  bool wanted = false;
  const Array* const model = gradient_model(sources, shape);
  const bool sums = std::any_of(results.begin(), results.end(),
                                [&](size_t input) { return needs_sum(grads, input, numel); });
  for (const size_t input : results) {
    const auto* const same =
        std::find_if(unchanged.begin(), unchanged.end(),
                     [&](const Unchanged& each) { return each.input == input; });
    if (grads.wants(input) && same != unchanged.end() &&
        !(sums && needs_sum(grads, input, numel))) {
      gradients.push_back(grads.output(same->output));
      destinations.push_back(nullptr);
    } else if (grads.wants(input)) {
      // Terms that the engine will add up may not fit a narrow float, although their sum does.
      const bool is_final = dtype_ == compute || numel_of(grads.input_shape(input)) == numel;
      gradients.push_back(grads.allocate(input, model, sums ? grads.input_shape(input) : shape,
                                         is_final ? dtype_ : compute, place));
      destinations.push_back(&gradients.back().array());
      wanted = true;
    } else {
      gradients.emplace_back();
      destinations.push_back(nullptr);
    }
  }
  ElementwiseTask task{compute, &shape, numel, sources, {destinations.data(), destinations.size()}};
  task.sums = sums;
  if (wanted) launch_elementwise(kernel, place, task);
  Tensor* gradient = gradients.begin();
  for (const size_t input : results) grads.give(input, std::move(*gradient++));
}

Tensor FusedNode::widen(const Operand& value) const {
  const DType compute = compute_dtype(dtype_);
  if (!value.is_tensor()) return ops::full({}, value.scalar(), compute);
  return value.tensor().dtype() == compute ? value.tensor() : ops::cast(value.tensor(), compute);
}

Tensor FusedNode::only_if(bool is_used, const Tensor& value) {
  if (is_used) return value;
  Tensor zeros = zeros_for(Output(value));
  if (should_record(value)) {
    const auto node = make_ref<Unused>();
    node->connect(value);
    attach(*node, zeros);
  }
  return zeros;
}

Tensor FusedNode::input_value(size_t input) {
  const Source saved = input_source(input);
  return saved.array != nullptr ? widen(saved_input(input)) : widen(saved.number);
}

Tensor FusedNode::input_condition(size_t input) {
  const Source saved = input_source(input);
  return saved.array != nullptr ? saved_input(input) : ops::full({}, saved.number, DType::Bool);
}

}  // namespace gs
