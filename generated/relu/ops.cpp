// Generated from the op registry. Do not edit.
#include "generated/support.h"

// A variant of an op, for one outcome of a test of its attributes, may not read them all.
#pragma GCC diagnostic ignored "-Wunused-parameter"

namespace gs::ops {
Tensor greater_than(const Operand& x, const Operand& y);
Tensor relu(const Operand& x);
Tensor relu_(const Tensor& x);
Tensor where(const Operand& condition, const Operand& x, const Operand& y);
}  // namespace gs::ops

namespace gs::generated::op_relu {

extern const OpInfo info;
extern const OpInfo in_place_info;

namespace {

constinit const ElementwiseKernel kernel("gs::relu");
constinit const ElementwiseKernel grad_kernel("gs::relu::grad");

class Grad final : public FusedNode {
 public:
  Grad(const char* op, DType dtype)
      : FusedNode(op, dtype) {}

  void backward(Gradients& grads) override {
    if (is_grad_enabled()) return backward_with_history(grads);
    run(grad_kernel, grads, {grads.output(0), output_source(0)}, {0});
  }

 private:
  void backward_with_history(Gradients& grads) {
    const PlaceScope place_scope(outputs()[0].place);
    std::array<Tensor, 2> t;
    if (grads.wants(0)) {
      t[0] = output_value(0);
      t[0] = ops::greater_than(t[0], 0);
      t[1] = widen(grads.output(0));
      t[1] = ops::where(t[0], t[1], 0);
      grads.give(0, t[1]);
    }
  }
};

Tensor forward(const Operand& x) {
  const Elementwise call(info, {x});
  Ref<Grad> node;
  if (should_record(x)) {
    const ::gs::profiler::Span recording(::gs::profiler::Phase::Node, info.name);
    node = make_ref<Grad>(info.name, call.dtype());
    node->connect(x);
  }
  Tensor result = call.allocate(call.dtype());
  call.run(kernel, {x}, {&result.array()});
  if (node) {
    attach(*node, result);
    node->save_output(0, result);
  }
  return result;
}

Tensor in_place(const Tensor& x) {
  const Elementwise call(info, {x});
  Write x_write(in_place_info, x);
  x_write.check_result(call.shape(), call.dtype());
  Ref<Grad> node;
  if (should_record(x)) {
    const ::gs::profiler::Span recording(::gs::profiler::Phase::Node, in_place_info.name);
    node = make_ref<Grad>(in_place_info.name, call.dtype());
    node->connect(x);
  }
  Tensor result = x;
  call.run_in_place(kernel, {x}, {&result.array()});
  x_write.commit(node.get());
  if (node) {
    node->save_output(0, result);
  }
  return result;
}

constexpr std::array<ArgInfo, 1> kArgs{{
    {.name = "x", .type = ArgType::Tensor},
}};
constexpr std::array<ArgInfo, 1> kOutputs{{
    {.name = "out", .type = ArgType::Tensor},
}};
constexpr const char* kEntry =
    "- op: relu\n"
    "  args: (Tensor x)\n"
    "  doc: Replaces negative values with zero.\n"
    "  elementwise: maximum(x, 0)\n"
    "  backward:\n"
    "    x: where(out > 0, grad, 0)\n"
    "  inplace: x\n"
    "  python: [top, functional, method]\n"
    "  reference: np.maximum(x, 0)\n";

}  // namespace

constinit const OpInfo info{
    .name = "relu",
    .registry = "gs",
    .body = Body::Elementwise,
    .args = kArgs,
    .outputs = kOutputs,
    .dtypes = kFloats,
    .computes_in_float = false,
    .keeps_first_dtype = false,
    .conditions = 0b0,
    .targets = 0b0,
    .differentiable = true,
    .flat = false,
    .is_pointwise = true,
    .amp = Amp::Follow,
    .shard = "",
    .aliases = "",
    .entry = kEntry,
    .boxed = boxed<forward>,
};

constinit const OpInfo in_place_info{
    .name = "relu_",
    .registry = "gs",
    .body = Body::Elementwise,
    .args = kArgs,
    .outputs = kOutputs,
    .dtypes = kFloats,
    .computes_in_float = false,
    .keeps_first_dtype = false,
    .conditions = 0b0,
    .targets = 0b1,
    .differentiable = true,
    .flat = false,
    .is_pointwise = true,
    .amp = Amp::Follow,
    .shard = "",
    .aliases = "",
    .entry = kEntry,
    .boxed = boxed<in_place>,
};

}  // namespace gs::generated::op_relu

namespace gs::ops {

Tensor relu(const Operand& x) {
  namespace self = generated::op_relu;
  return ::gs::dispatch<self::forward>(self::info, x);
}

Tensor relu_(const Tensor& x) {
  namespace self = generated::op_relu;
  return ::gs::dispatch<self::in_place>(self::in_place_info, x);
}

}  // namespace gs::ops

namespace gs::generated {
namespace {

const OpRegistration registration(std::initializer_list<const OpInfo*>{
    &op_relu::info,
    &op_relu::in_place_info,
});

}  // namespace
}  // namespace gs::generated
