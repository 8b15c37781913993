#include "runtime/dispatch/value.h"

#include <algorithm>
#include <iterator>

#include "runtime/base/message.h"

namespace gs {
namespace {

template <class T>
const T& expect(const Value& value, const char* wanted) {
  const T* held = value.get_if<T>();
  if (held == nullptr) fail<TypeError>("expected {}, got {}", wanted, value);
  return *held;
}

std::string describe(const Tensor& tensor) {
  return tensor.defined() ? message("{}{}", tensor.dtype(), tensor.shape()) : "None";
}

}  // namespace

Value::Value() = default;
Value::Value(const Tensor& tensor) {
  if (tensor.defined()) held_ = tensor;
}
Value::Value(const TensorList& tensors) : held_(tensors) {}
Value::Value(const Operand& operand) {
  if (operand.is_tensor()) {
    held_ = operand.tensor();
  } else if (operand.defined()) {
    held_ = operand.scalar();
  }
}
Value::Value(Scalar scalar) : held_(scalar) {}
Value::Value(std::string_view text) : held_(std::string(text)) {}
Value::Value(const Ints& ints) : held_(ints) {}
Value::Value(const Floats& floats) : held_(floats) {}
Value::Value(const Padding& padding)
    : Value(padding.is_same() ? Value("SAME") : Value(padding.amounts())) {}
Value::Value(DType dtype) : held_(dtype) {}
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

Tensor Value::get(std::type_identity<Tensor>) const {
  return is_none() ? Tensor() : expect<Tensor>(*this, "a tensor");
}

TensorList Value::get(std::type_identity<TensorList>) const {
  return expect<TensorList>(*this, "a list of tensors");
}

Operand Value::get(std::type_identity<Operand>) const {
  if (is_none()) return {};
  if (const auto* scalar = get_if<Scalar>()) return *scalar;
  return expect<Tensor>(*this, "a tensor or a number");
}

Scalar Value::get(std::type_identity<Scalar>) const { return expect<Scalar>(*this, "a number"); }

double Value::get(std::type_identity<double>) const { return as<Scalar>().real(); }

int64_t Value::get(std::type_identity<int64_t>) const {
  const auto scalar = expect<Scalar>(*this, "an int");
  if (scalar.kind() == Kind::Float) fail<TypeError>("expected an int, got {}", scalar);
  return scalar.integer();
}

bool Value::get(std::type_identity<bool>) const { return as<int64_t>() != 0; }

std::string_view Value::get(std::type_identity<std::string_view>) const {
  return expect<std::string>(*this, "a string");
}

Ints Value::get(std::type_identity<Ints>) const {
  if (get_if<Scalar>() != nullptr) return as<int64_t>();
  return expect<Ints>(*this, "a list of ints");
}

Floats Value::get(std::type_identity<Floats>) const {
  if (get_if<Scalar>() != nullptr) return {as<double>()};
  return expect<Floats>(*this, "a list of floats");
}

Padding Value::get(std::type_identity<Padding>) const {
  const auto* word = get_if<std::string>();
  return word != nullptr ? Padding(*word) : Padding(as<Ints>());
}

DType Value::get(std::type_identity<DType>) const { return expect<DType>(*this, "a dtype"); }

std::string to_string(const Value& value) {
  if (const auto* tensor = value.get_if<Tensor>()) return describe(*tensor);
  if (const auto* scalar = value.get_if<Scalar>()) return to_string(*scalar);
  if (const auto* text = value.get_if<std::string>()) return message("'{}'", *text);
  if (const auto* ints = value.get_if<Ints>()) {
    return ints->is_bare() ? std::to_string((*ints)[0]) : to_string(*ints);
  }
  if (const auto* floats = value.get_if<Floats>()) {
    std::string text;
    for (const double each : *floats) text += (text.empty() ? "" : ", ") + to_string(Scalar(each));
    return "[" + text + "]";
  }
  if (const auto* dtype = value.get_if<DType>()) return to_string(*dtype);
  if (const auto* tensors = value.get_if<TensorList>()) {
    std::string text;
    for (const Tensor& tensor : *tensors) text += (text.empty() ? "" : ", ") + describe(tensor);
    return "[" + text + "]";
  }
  return "None";
}

TensorList tensors_in(std::span<const Value> values) {
  TensorList all;
  for (const Value& value : values) {
    if (const auto* tensor = value.get_if<Tensor>()) all.push_back(*tensor);
    if (const auto* list = value.get_if<TensorList>()) {
      std::copy_if(list->begin(), list->end(), std::back_inserter(all),
                   [](const Tensor& each) { return each.defined(); });
    }
  }
  return all;
}

Values box_results(const Tensor& result) { return {Value(result)}; }
Values box_results(const TensorList& result) { return {Value(result)}; }
Values box_tensors(std::span<const Tensor> results) { return {results.begin(), results.end()}; }

}  // namespace gs
