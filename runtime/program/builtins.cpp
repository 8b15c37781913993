#include "runtime/program/builtins.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "runtime/autograd/engine/engine.h"
#include "runtime/autograd/hooks/hooks.h"
#include "runtime/autograd/nodes/error_node.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/autograd/writes/setters.h"
#include "runtime/autograd/writes/transfer.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/dispatch.h"
#include "runtime/program/arithmetic.h"
#include "runtime/program/assignment.h"
#include "runtime/program/program.h"
#include "runtime/tensor/gpu.h"
#include "runtime/tensor/numbers.h"

namespace gs::program {
namespace {

using PlaceName = std::optional<std::string_view>;

Place place_named(PlaceName name) {
  if (!name) return default_place();
  if (*name == "cpu") return {};
  int64_t index = 0;
  const char* const end = name->data() + name->size();
  if (!name->starts_with("gpu:") || std::from_chars(name->data() + 4, end, index).ptr != end) {
    fail<ValueError>("there is no place '{}'", *name);
  }
  return gpu::place(index);
}

Values sizes_of(const Tensor& x) { return {Ints(x.shape())}; }

Values items_of(const Tensor& x) {
  if (x.ndim() != 1 || kind_of(x.dtype()) != Kind::Integer) {
    fail<TypeError>("needs a vector of integers, got {}", Value(x));
  }
  Ints numbers;
  for (const Scalar each : to_numbers(x.array())) numbers.push_back(each.integer());
  return {numbers};
}

Values item_of(const Tensor& x) { return {gs::item(x)}; }

Values calculated(Scalar left, std::string_view operation, Scalar right) {
  return {calculate(left, operation, right)};
}

void check_relation(Scalar left, std::string_view relation, Scalar right, bool outcome) {
  if (compare(left, relation, right) == outcome) return;
  if (relation == "is") fail<GuardFailure>("a number that was {} is now {}", right, left);
  fail<GuardFailure>("a comparison that was {} is now {} {} {}", Scalar(outcome), left, relation,
                     right);
}

void check_shape(const Tensor& x, const Ints& expected) {
  const Variable was{.dtype = x.dtype(), .shape = expected};
  if (was.takes_shape(x.shape())) return;
  fail<GuardFailure>("a tensor that was {} is now {}", describe_type(was), Value(x));
}

void check_strides(const Tensor& x, const Ints& expected) {
  if (x.strides() == expected) return;
  fail<GuardFailure>("strides that were {} are now {}", expected, x.strides());
}

void check_flag(const Tensor& x, std::string_view name, bool flag) {
  const bool now = flag_of(x, name);
  if (now != flag) fail<GuardFailure>("a tensor's {} is now {}", name, Scalar(now));
}

void check_values(const Tensor& x, const Tensor& expected) {
  check_shape(x, expected.shape());
  const Array now = dense(placed_on(x.array(), {}), expected.dtype());
  const Array was = dense(placed_on(expected.array(), {}), expected.dtype());
  const size_t bytes = was.numel() * item_size(was.dtype());
  if (bytes == 0 || std::memcmp(now.bytes(), was.bytes(), bytes) == 0) return;
  fail<GuardFailure>("the values of a tensor, {}, are not those that it had", Value(x));
}

Values copy_of_constant(const Tensor& value, PlaceName place, bool stop_gradient) {
  const Tensor made(clone(value.array(), value.dtype(), place_named(place)));
  if (!stop_gradient) gs::set_stop_gradient(made, false);
  return {made};
}

Values copy_of(const Tensor& x, DType dtype, PlaceName place) {
  return {Tensor(clone(x.array(), dtype, place == "" ? x.place() : place_named(place)))};
}

Values moved(const Tensor& x, DType dtype, PlaceName place) {
  return {transfer(x, place_named(place), dtype)};
}

void assign_to(const Tensor& x, const Tensor& value, const TensorList& arrays, const Ints& axes,
               bool in_front) {
  const OuterCall outer("setitem");
  if (std::any_of(arrays.begin(), arrays.end(), [](const auto& each) { return !each.defined(); })) {
    fail<TypeError>("an index is None");
  }
  arrays.empty() ? assign(x, value) : assign(x, arrays, axes, in_front, value);
}

Values gradient_of(const Tensor& x) { return {grad_of(x)}; }

void run_backward(const TensorList& outputs, const TensorList& seeds, std::optional<bool> retain,
                  bool create) {
  gs::backward(outputs, seeds, {.retain_graph = retain, .create_graph = create});
}

Values run_grad(const TensorList& outputs, const TensorList& seeds, std::optional<bool> retain,
                bool create, const TensorList& inputs, bool unused, const TensorList& constants) {
  return {gs::grad(outputs, inputs, seeds, {retain, create, unused, constants})};
}

Values result_of_py_layer(const Tensor& x, const TensorList& sources, std::string_view name) {
  const Tensor result(clone(x.array()));
  std::vector<Edge> edges;
  for (const Tensor& each : sources) {
    if (should_record(each)) edges.push_back(gradient_edge(each));
  }
  if (edges.empty() || !is_float(x.dtype())) return {result};
  const std::string reason =
      message("the PyLayer {} has its backward in Python, which a program does not hold", name);
  set_history(result, error_edge(result, edges, reason));
  return {result};
}

template <class Result, class... Params>
Values unboxed(Result (*function)(Params...), std::span<const ArgInfo> infos, const Values& args) {
  for (size_t i = 0; i < infos.size(); ++i) {
    if (args[i].is_none() && !infos[i].optional) fail<TypeError>("'{}' is None", infos[i].name);
  }
  return [&]<size_t... I>(std::index_sequence<I...>)->Values {
    if constexpr (std::is_void_v<Result>) {
      function(args[I].template as<std::remove_cvref_t<Params>>()...);
      return {};
    } else {
      return function(args[I].template as<std::remove_cvref_t<Params>>()...);
    }
  }
  (std::index_sequence_for<Params...>());
}

template <auto Function, const auto& Args>
constexpr OpInfo builtin(const char* name) {
  return {.name = name,
          .registry = kBuiltinRegistry,
          .body = Body::Composite,
          .args = Args,
          .dtypes = kAllDTypes,
          .boxed = [](const Values& args) { return unboxed(Function, Args, args); }};
}

constexpr ArgInfo kX{"x", ArgType::Tensor};
constexpr ArgInfo kValue{"value", ArgType::Tensor};
constexpr ArgInfo kLeft{"left", ArgType::Scalar};
constexpr ArgInfo kRight{"right", ArgType::Scalar};
constexpr ArgInfo kPlace{"place", ArgType::Str, true};
constexpr ArgInfo kOutputs{"outputs", ArgType::TensorList};
constexpr ArgInfo kSeeds{"seeds", ArgType::TensorList};
constexpr ArgInfo kRetain{"retain_graph", ArgType::Bool, true};
constexpr ArgInfo kCreate{"create_graph", ArgType::Bool};

constexpr std::array kOfTensor{kX};
constexpr std::array kOfNumber{kLeft, ArgInfo{"operation", ArgType::Str}, kRight};
constexpr std::array kOfExpect{kLeft, ArgInfo{"relation", ArgType::Str}, kRight,
                               ArgInfo{"outcome", ArgType::Bool}};
constexpr std::array kOfLayout{kX, ArgInfo{"expected", ArgType::Ints}};
constexpr std::array kOfNamedFlag{kX, ArgInfo{"name", ArgType::Str},
                                  ArgInfo{"flag", ArgType::Bool}};
constexpr std::array kOfValue{kX, kValue};
constexpr std::array kOfConstant{kValue, kPlace, ArgInfo{"stop_gradient", ArgType::Bool}};
constexpr std::array kOfCopy{kX, ArgInfo{"dtype", ArgType::DType}, kPlace};
constexpr std::array kOfSetItem{kX, kValue, ArgInfo{"arrays", ArgType::TensorList},
                                ArgInfo{"axes", ArgType::Ints}, ArgInfo{"in_front", ArgType::Bool}};
constexpr std::array kOfFlag{kX, ArgInfo{"flag", ArgType::Bool}};
constexpr std::array kOfGradient{kX, ArgInfo{"grad", ArgType::Tensor, true}};
constexpr std::array kOfPyLayer{kX, ArgInfo{"sources", ArgType::TensorList},
                                ArgInfo{"name", ArgType::Str}};
constexpr std::array kOfBackward{kOutputs, kSeeds, kRetain, kCreate};
constexpr std::array kOfGrad{kOutputs,
                             kSeeds,
                             kRetain,
                             kCreate,
                             ArgInfo{"inputs", ArgType::TensorList},
                             ArgInfo{"allow_unused", ArgType::Bool},
                             ArgInfo{"no_grad_vars", ArgType::TensorList}};

}  // namespace

namespace builtins {

constinit const OpInfo sizes = builtin<sizes_of, kOfTensor>("sizes");
constinit const OpInfo items = builtin<items_of, kOfTensor>("items");
constinit const OpInfo item = builtin<item_of, kOfTensor>("item");
constinit const OpInfo number = builtin<calculated, kOfNumber>("number");
constinit const OpInfo expect = builtin<check_relation, kOfExpect>("expect");
constinit const OpInfo expect_shape = builtin<check_shape, kOfLayout>("expect_shape");
constinit const OpInfo expect_strides = builtin<check_strides, kOfLayout>("expect_strides");
constinit const OpInfo expect_values = builtin<check_values, kOfValue>("expect_values");
constinit const OpInfo expect_flag = builtin<check_flag, kOfNamedFlag>("expect_flag");
constinit const OpInfo constant = builtin<copy_of_constant, kOfConstant>("constant");
constinit const OpInfo to_tensor = builtin<copy_of, kOfCopy>("to_tensor");
constinit const OpInfo to = builtin<moved, kOfCopy>("to");
constinit const OpInfo set_value = builtin<gs::set_value, kOfValue>("set_value");
constinit const OpInfo setitem = builtin<assign_to, kOfSetItem>("setitem");
constinit const OpInfo get_grad = builtin<gradient_of, kOfTensor>("get_grad");
constinit const OpInfo retain_grads = builtin<gs::retain_grads, kOfTensor>("retain_grads");
constinit const OpInfo set_stop_gradient =
    builtin<gs::set_stop_gradient, kOfFlag>("set_stop_gradient");
constinit const OpInfo clear_grad = builtin<gs::clear_grad, kOfFlag>("clear_grad");
constinit const OpInfo set_grad = builtin<gs::set_grad, kOfGradient>("set_grad");
constinit const OpInfo backward = builtin<run_backward, kOfBackward>("backward");
constinit const OpInfo grad = builtin<run_grad, kOfGrad>("grad");
constinit const OpInfo py_layer_result = builtin<result_of_py_layer, kOfPyLayer>("py_layer_result");

}  // namespace builtins

namespace {

constexpr std::array kGuards{
    &builtins::sizes,        &builtins::items,          &builtins::expect,
    &builtins::expect_shape, &builtins::expect_strides, &builtins::expect_values,
    &builtins::expect_flag,  &builtins::get_grad,       &builtins::grad};
constexpr std::array kOthers{&builtins::item,
                             &builtins::number,
                             &builtins::constant,
                             &builtins::to_tensor,
                             &builtins::to,
                             &builtins::set_value,
                             &builtins::setitem,
                             &builtins::retain_grads,
                             &builtins::clear_grad,
                             &builtins::set_stop_gradient,
                             &builtins::set_grad,
                             &builtins::backward,
                             &builtins::py_layer_result};

}  // namespace

const OpInfo* find_builtin(std::string_view name) {
  for (const auto group : std::array<std::span<const OpInfo* const>, 2>{kGuards, kOthers}) {
    for (const OpInfo* op : group) {
      if (op->name == name) return op;
    }
  }
  return nullptr;
}

bool is_guard(const OpInfo& op) {
  return std::find(kGuards.begin(), kGuards.end(), &op) != kGuards.end() ||
         std::any_of(op.outputs.begin(), op.outputs.end(),
                     [](const ArgInfo& each) { return each.type == ArgType::TensorList; });
}

bool flag_of(const Tensor& x, std::string_view name) {
  if (name == "is_contiguous") return x.is_contiguous();
  return name == "is_leaf" ? is_leaf(x) : !requires_grad(x);
}

bool is_literal(const OpInfo& op, size_t argument) {
  return (&op == &builtins::constant && argument == 0) ||
         (&op == &builtins::expect_values && argument == 1);
}

Value place_argument(Place place) {
  if (place == default_place()) return {};
  return std::string_view(place.is_cpu() ? "cpu" : message("gpu:{}", int{place.index}));
}

}  // namespace gs::program
