// The body of every op's Python function, as a template over the op's C++ signature.
#pragma once

#include <utility>

#include "python/native/base/errors.h"
#include "python/native/ops/arguments.h"
#include "python/native/ops/wrapper.h"
#include "runtime/dispatch/profiler.h"

namespace gs::python {
namespace detail {

// C++ evaluates a function's arguments in any order, but a constructor's in braces from left to
// right. That order decides which of two bad arguments is reported, and what a trace records.
template <class Result, class... Params>
struct OrderedCall {
  [[gnu::always_inline]] OrderedCall([[maybe_unused]] const OpInfo& op,
                                     Result (*function)(Params...), Params... args) {
    if constexpr (requires { std::tuple_size<Result>::value; }) {
      result = results_to_python(op, function(args...));
    } else {
      result = to_python(function(args...));
    }
  }

  PyObject* result;
};

template <size_t... I, class Result, class... Params>
[[gnu::always_inline]] inline PyObject* convert_and_call(
    [[maybe_unused]] Arguments<sizeof...(Params)>& arguments, std::index_sequence<I...> /*indices*/,
    const OpInfo& op, Result (*function)(Params...)) {
  return OrderedCall<Result, Params...>{op, function,
                                        arguments.template get<std::remove_cvref_t<Params>>(I)...}
      .result;
}

}  // namespace detail

template <class Result, class... Params>
PyObject* call_op(PyObject* self, PyObject* const* args, Py_ssize_t count, PyObject* keywords,
                  const OpInfo& op, Result (*function)(Params...)) try {
  const profiler::Span span(profiler::Phase::Wrapper, op.name);
  Arguments<sizeof...(Params)> arguments(op, self, args, count, keywords);
  try {
    return detail::convert_and_call(arguments, std::index_sequence_for<Params...>(), op, function);
  } catch (const std::exception& failure) {
    return arguments.after_failure(failure);
  }
} catch (const std::exception& failure) {
  return detail::after_failed_binding(op, failure);
}

}  // namespace gs::python
