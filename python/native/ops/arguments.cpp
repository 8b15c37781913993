#include "python/native/ops/arguments.h"

#include <algorithm>

#include "python/native/base/errors.h"
#include "python/native/exchange/numpy.h"
#include "python/native/ops/failed_calls.h"
#include "python/native/programs/static_variables.h"
#include "python/native/programs/traced_reads.h"
#include "runtime/base/message.h"
#include "runtime/tensor/copy.h"

namespace gs::python::detail {
namespace {

void check_name(PyObject* name) {
  if (name == Py_None || PyUnicode_Check(name)) return;
  fail<TypeError>("'name' must be a str, got {}", describe(name));
}

// `name` is not counted. As a positional argument, it would swallow one that only Paddle has.
[[noreturn]] void refuse_count(const OpInfo& op, size_t count, const VectorCall& call) {
  const bool ends_in_list = !op.args.empty() && op.args.back().type == ArgType::Ints;
  const auto remedy = ends_in_list ? message("; give '{}' as one list", op.args.back().name) : "";
  throw UnmatchedCall(message("takes {} arguments, got {}{}", op.args.size(), count, remedy), call);
}

[[noreturn]] void refuse_keyword(const OpInfo& op, std::string_view word, const VectorCall& call) {
  std::string names;
  for (const ArgInfo& arg : op.args) names += message("{}{}, ", arg.variadic ? "*" : "", arg.name);
  throw UnmatchedCall(message("has no argument '{}'; it takes: {}name", word, names), call);
}

[[noreturn]] void refuse_repeat(const char* name, const VectorCall& call) {
  throw UnmatchedCall(message("got '{}' twice", name), call);
}

// Handles keyword number `i` of a call, if it is not the name of a parameter with an empty slot.
[[gnu::cold, gnu::noinline]] void bind_other_keyword(const OpInfo& op, const VectorCall& call,
                                                     Py_ssize_t i, PyObject** slots) {
  const std::string_view keyword = text_of(PyTuple_GET_ITEM(call.keywords, i));
  PyObject* const value = call.args[call.count + i];
  if (keyword == "name") return check_name(value);
  const std::string_view aliased = aliased_parameter(op, keyword);
  const auto found = std::ranges::find_if(op.args, [&](const ArgInfo& arg) {
    return !arg.variadic && (keyword == arg.name || aliased == arg.name);
  });
  if (found == op.args.end()) refuse_keyword(op, keyword, call);
  PyObject*& slot = slots[found - op.args.begin()];
  if (slot != nullptr) refuse_repeat(found->name, call);
  slot = value;
}

Place place_among(Slots all) {
  for (PyObject* object : all) {
    if (object != nullptr && is_tensor(object)) return unwrap(object).place();
  }
  return default_place();
}

}  // namespace

void bind(const OpInfo& op, PyObject* self, PyObject* const* args, Py_ssize_t count,
          PyObject* keywords, PyObject** slots) {
  size_t next = 0;
  if (self != nullptr) slots[next++] = self;
  const bool is_variadic = !op.args.empty() && op.args.back().variadic;
  const auto named = op.args.first(op.args.size() - (is_variadic ? 1 : 0));
  if (next + count > named.size() && !is_variadic) {
    refuse_count(op, next + count, {self, args, count, keywords});
  }
  std::copy_n(args, std::min<size_t>(count, op.args.size() - next), slots + next);
  for (Py_ssize_t i = 0; keywords != nullptr && i < PyTuple_GET_SIZE(keywords); ++i) {
    const std::string_view keyword = text_of(PyTuple_GET_ITEM(keywords, i));
    const auto found = std::find_if(named.begin(), named.end(),
                                    [&](const ArgInfo& arg) { return keyword == arg.name; });
    if (found != named.end() && slots[found - named.begin()] == nullptr) {
      slots[found - named.begin()] = args[count + i];
    } else {
      bind_other_keyword(op, {next > 0 ? slots[0] : nullptr, args, count, keywords}, i, slots);
    }
  }
  for (size_t i = next + count; i < named.size() && !named[i].has_default; ++i) {
    if (slots[i] == nullptr) fail<TypeError>("needs the argument '{}'", named[i].name);
  }
}

const Tensor& read_tensor(const OpInfo& op, size_t i, Slots slots, Tensor& made) {
  PyObject* const object = slots[i];
  const ArgInfo& arg = op.args[i];
  if (object == nullptr || (object == Py_None && arg.optional)) return made;
  if (is_tensor(object)) return refuse_eager_variable(unwrap(object));
  // An array cannot be an in-place op's target: the write would go to a copy.
  if ((op.targets >> i & 1) != 0) {
    fail<TypeError>("'{}' is written to, so it must be a tensor, got {}", arg.name,
                    describe(object));
  }
  if (!is_numpy_array(object)) {
    fail<TypeError>("'{}' must be a tensor, got {}", arg.name, describe(object));
  }
  made = Tensor(placed_on(copy_from_numpy(object), place_among(slots)));
  return made;
}

Operand read_operand(const OpInfo& op, size_t i, Slots slots, Tensor& made) {
  PyObject* const object = slots[i];
  if (object == nullptr || object == Py_None) return {};
  if (PyFloat_CheckExact(object)) return PyFloat_AS_DOUBLE(object);
  if (is_tensor(object)) return refuse_eager_variable(unwrap(object));
  const ArgInfo& arg = op.args[i];
  if (is_size(object)) return trace_size_argument(object, arg.name, program::kWhole);
  if (const std::optional<Scalar> number = as_number(object)) return *number;
  if (is_numpy_array(object)) return read_tensor(op, i, slots, made);
  fail<TypeError>("'{}' must be a tensor or a number, got {}", arg.name, describe(object));
}

TensorList gather_tensors(const ArgInfo& arg, PyObject* const* first, PyObject* const* end) {
  if (end == first + 1 && is_plain_sequence(*first)) return read<TensorList>(*first, arg.name);
  const Object items(PyTuple_New(end - first));
  for (Py_ssize_t i = 0; i < end - first; ++i)
    PyTuple_SET_ITEM(items.get(), i, Py_NewRef(first[i]));
  return read<TensorList>(items.get(), arg.name);
}

}  // namespace gs::python::detail

namespace gs::python {

PyObject* results_to_python(const OpInfo& op, std::span<const Tensor> results) {
  if (std::ranges::none_of(op.outputs, &ArgInfo::optional)) return to_python_tuple(results);
  TensorList present(results.begin(), results.end());
  std::erase_if(present, [](const Tensor& each) { return !each.defined(); });
  return present.size() == 1 ? to_python(present[0]) : to_python_tuple(present);
}

}  // namespace gs::python
