// A C++17 wrapper of the C interface, for a program that has tensors of its own.
//
// The header of `gradsmith build --framework cpp` has a function for each op, which returns a
// `Call`. A built library has a copy of this file, so it has an include guard.
#ifndef GRADSMITH_C_CALL_H_
#define GRADSMITH_C_CALL_H_

#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "c_api.h"

namespace gs_c {

struct Error : std::runtime_error {
  Error(GsStatus status, const char* text) : std::runtime_error(text), status(status) {}

  GsStatus status;
};

// An argument of any type. `std::nullopt` stands for None. It copies no tensor's shape or elements.
class Value {
 public:
  Value(std::nullopt_t /*none*/) {}
  Value(const DLTensor& tensor) : value_{GS_TENSOR, 0, 0, nullptr, 0, tensor} {}
  Value(DLDataType dtype) : Value(GS_DTYPE) { value_.tensor.dtype = dtype; }
  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  Value(T number) : Value(std::is_same_v<T, bool> ? GS_BOOL : GS_INT) {
    if constexpr (std::is_floating_point_v<T>) {
      value_.kind = GS_FLOAT;
      value_.real = number;
    } else {
      value_.integer = static_cast<int64_t>(number);
    }
  }
  Value(const char* text) : Value(std::string(text)) {}
  Value(std::string text) : Value(GS_TEXT) { text_ = std::move(text); }
  Value(std::vector<int64_t> ints) : Value(GS_INTS) { ints_ = std::move(ints); }
  Value(std::vector<double> floats) : Value(GS_FLOATS) { floats_ = std::move(floats); }

  // The result points into this object.
  GsValue get() const {
    GsValue value = value_;
    value.items = text_.data();
    if (value.kind == GS_INTS) value.items = ints_.data();
    if (value.kind == GS_FLOATS) value.items = floats_.data();
    value.count = text_.size() + ints_.size() + floats_.size();
    return value;
  }

 private:
  explicit Value(GsKind kind) { value_.kind = kind; }

  GsValue value_{};
  std::string text_;
  std::vector<int64_t> ints_;
  std::vector<double> floats_;
};

// An op with its arguments. Each method throws `Error` if it fails.
class Call {
 public:
  Call(const GsOp* op, std::vector<Value> arguments) : op_(op), arguments_(std::move(arguments)) {}

  // An op that draws random numbers needs a seed, and the same one for `backward`.
  Call& with_seed(uint64_t seed) { return seed_ = seed, *this; }
  Call& with_context(const GsContext& context) { return context_ = context, *this; }

  // The shape and dtype of each result, for the caller to allocate.
  std::vector<GsResultType> result_types() const {
    GsInference inference{};
    const std::vector<GsValue> values = first_values();
    const GsCall call{values.data(), values.size(), nullptr, 0, 0, context_};
    GsError error;
    check(op_->infer(op_, &call, &inference, &error), error);
    return {inference.results, inference.results + inference.result_count};
  }

  // Computes the results. An in-place variant takes none.
  void forward(const std::vector<DLTensor>& results = {}) const {
    run(first_values(), {}, results);
  }

  // Writes the gradient of each argument for which `gradients` has a tensor. It takes what
  // `forward` wrote to `results`, and the gradient of each result that has one.
  void backward(const std::vector<DLTensor>& results,
                const std::vector<std::optional<DLTensor>>& result_gradients,
                const std::vector<std::optional<DLTensor>>& gradients) const {
    std::vector<int64_t> step{GS_REVERSE};
    std::vector<GsValue> values = first_values();
    for (const DLTensor& each : results) values.push_back(Value(each).get());
    for (const DLTensor& each : present(result_gradients, step))
      values.push_back(Value(each).get());
    const std::vector<DLTensor> outputs = present(gradients, step);
    run(values, step, outputs);
  }

 private:
  static void check(GsStatus status, const GsError& error) {
    if (status != GS_OK) throw Error(status, error.text);
  }

  // Returns the tensors that are there, and adds their number and their positions to the step.
  static std::vector<DLTensor> present(const std::vector<std::optional<DLTensor>>& tensors,
                                       std::vector<int64_t>& step) {
    std::vector<DLTensor> found;
    const size_t count = step.size();
    step.push_back(0);
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (!tensors[i]) continue;
      found.push_back(*tensors[i]);
      step.push_back(static_cast<int64_t>(i));
      ++step[count];
    }
    return found;
  }

  std::vector<GsValue> first_values() const {
    std::vector<GsValue> values;
    values.reserve(arguments_.size() + 1);
    for (const Value& argument : arguments_) values.push_back(argument.get());
    values.push_back(seed_.get());
    return values;
  }

  void run(const std::vector<GsValue>& values, const std::vector<int64_t>& steps,
           const std::vector<DLTensor>& outputs) const {
    const GsCall call{values.data(), values.size(), steps.data(), steps.size(), 0, context_};
    GsError error;
    check(op_->run(op_, &call, outputs.data(), outputs.size(), &error), error);
  }

  const GsOp* op_;
  std::vector<Value> arguments_;
  Value seed_ = std::nullopt;
  GsContext context_{};
};

}  // namespace gs_c

#endif  // GRADSMITH_C_CALL_H_
