#include "python/native/ops/failed_calls.h"

#include <cstring>
#include <map>
#include <sstream>
#include <unordered_map>

#include "python/native/base/errors.h"
#include "python/native/base/provided.h"
#include "python/native/ops/arguments.h"
#include "python/native/ops/wrapper.h"
#include "python/native/programs/traced_reads.h"
#include "runtime/base/message.h"

namespace gs::python {
namespace {

// `PyDict_SetItemString` would intern a short-lived key, which makes Python's table of them grow.
void set_item(const Object& dict, const char* key, PyObject* value) {
  check(PyDict_SetItem(dict.get(), Object(PyUnicode_FromString(key)).get(), value));
}

// A message may quote text that is not valid UTF-8.
Object decoded(const char* text) {
  return Object(PyUnicode_DecodeUTF8(text, static_cast<Py_ssize_t>(std::strlen(text)), "replace"));
}

Object tuple_of(PyObject* first, PyObject* const* rest, size_t count) {
  const size_t start = first != nullptr ? 1 : 0;
  Object tuple(PyTuple_New(static_cast<Py_ssize_t>(start + count)));
  if (first != nullptr) PyTuple_SET_ITEM(tuple.get(), 0, Py_NewRef(first));
  for (size_t i = 0; i < count; ++i) PyTuple_SET_ITEM(tuple.get(), start + i, Py_NewRef(rest[i]));
  return tuple;
}

// The arguments that were given, by name, from parameter number `start` on.
Object by_name(const OpInfo& op, detail::Slots slots, size_t start) {
  Object dict(PyDict_New());
  for (size_t i = start; i < op.args.size(); ++i) {
    if (slots[i] != nullptr) set_item(dict, op.args[i].name, slots[i]);
  }
  return dict;
}

Object new_respeller(const OpInfo& op) {
  const Wrapper& wrapper = *find_wrapper(op.registry, op.name);
  const Spellings& spellings = wrapper.spellings;
  const Wrapper* const overload = find_wrapper(op.registry, spellings.overload);
  Py_ssize_t unpacked = -1;
  for (Py_ssize_t i = 0; i < std::ssize(op.args); ++i) {
    if (std::string_view(op.args[i].name) == spellings.unpacked) unpacked = i;
  }
  const Object function = function_of(wrapper);
  const Object other = overload != nullptr ? function_of(*overload) : Object::share(Py_None);
  return Object(PyObject_CallFunction(provided("Respeller").get(), "OnOOs", function.get(),
                                      unpacked, spellings.is_factory ? Py_True : Py_False,
                                      other.get(), spellings.unlike_pytorch));
}

// Returns the result of the call in another spelling, or null with Python's error set.
PyObject* respell(const OpInfo& op, const Object& args, const Object& keywords, const char* cause) {
  // The interpreter's lock guards it. It is never destroyed, since Python has ended by then.
  static auto* const respellers = new std::unordered_map<const OpInfo*, Object>;
  if (!respellers->contains(&op)) respellers->try_emplace(&op, new_respeller(op));
  if (Recorder* const recorder = Recorder::innermost()) recorder->drop_notes();
  return PyObject_CallFunctionObjArgs(respellers->at(&op).get(), args.get(), keywords.get(),
                                      decoded(cause).get(), nullptr);
}

bool is_about_arguments(const Error& error) {
  const ErrorKind kind = error.kind();
  return kind == ErrorKind::Type || kind == ErrorKind::Value || kind == ErrorKind::Index;
}

// The defaults of the op's arguments that are single ints, such as `axis = -1`, by name.
Object default_ints(const OpInfo& op) {
  Object defaults(PyDict_New());
  for (const ArgInfo& arg : op.args) {
    const bool holds_ints = arg.type == ArgType::Int || arg.type == ArgType::Ints;
    if (!holds_ints || arg.default_value == nullptr || arg.default_value->is_list) continue;
    set_item(defaults, arg.name, Object(to_python(arg.default_value->number)).get());
  }
  return defaults;
}

}  // namespace

std::string_view aliased_parameter(const OpInfo& op, std::string_view keyword) {
  using Aliases = std::map<std::string, std::string, std::less<>>;
  static auto* const by_op = new std::unordered_map<const OpInfo*, Aliases>;
  const auto [entry, is_new] = by_op->try_emplace(&op);
  Aliases& aliases = entry->second;
  if (const Wrapper* const wrapper = is_new ? find_wrapper(op.registry, op.name) : nullptr) {
    std::istringstream pairs(wrapper->spellings.keywords);
    for (std::string pair; pairs >> pair;) {
      const size_t middle = pair.find('=');
      aliases[pair.substr(0, middle)] = pair.substr(middle + 1);
    }
  }
  const auto found = aliases.find(keyword);
  return found != aliases.end() ? std::string_view(found->second) : std::string_view();
}

PyObject* detail::after_failed_binding(const OpInfo& op, const std::exception& failure) {
  const auto* const unmatched = dynamic_cast<const UnmatchedCall*>(&failure);
  if (unmatched == nullptr) return raise_current(op.name);
  return guarded(op.name, [&] {
    const auto& [self, args, count, names] = unmatched->call;
    const Object keywords(PyDict_New());
    for (Py_ssize_t i = 0; names != nullptr && i < PyTuple_GET_SIZE(names); ++i) {
      check(PyDict_SetItem(keywords.get(), PyTuple_GET_ITEM(names, i), args[count + i]));
    }
    return respell(op, tuple_of(self, args, count), keywords, failure.what());
  });
}

PyObject* detail::after_failed_call(const OpInfo& op, const std::exception& failure, Slots slots,
                                    size_t first, Slots positional) {
  const auto* const error = dynamic_cast<const Error*>(&failure);
  if (error == nullptr || !is_about_arguments(*error)) return raise_current(op.name);
  // An error gets the op's name as it leaves the op, so one without the name is a conversion's.
  const bool op_ran = std::string_view(error->what()).starts_with(message("{}: ", op.name));
  if (op_ran ? op.body != Body::Composite : error->kind() != ErrorKind::Type) {
    return raise_current(op.name);
  }
  return guarded(nullptr, [&] {
    const Object args =
        tuple_of(first > 0 ? slots[0] : nullptr, positional.data(), positional.size());
    if (!op_ran) {
      return respell(op, args, by_name(op, slots, first + positional.size()), error->what());
    }
    const Object given = by_name(op, slots, 0);
    if (!op.args.empty() && op.args.back().variadic) {
      const auto start = static_cast<Py_ssize_t>(op.args.size() - 1);
      const Object items(PyTuple_GetSlice(args.get(), start, PY_SSIZE_T_MAX));
      set_item(given, op.args.back().name, items.get());
    }
    if (Recorder* const recorder = Recorder::innermost()) recorder->guard_notes();
    const Object text(PyObject_CallFunctionObjArgs(provided("composite_error").get(),
                                                   decoded(error->what()).get(), given.get(),
                                                   default_ints(op).get(), nullptr));
    throw_as(error->kind(), std::string(text_of(text.get())));
    return static_cast<PyObject*>(nullptr);
  });
}

}  // namespace gs::python
