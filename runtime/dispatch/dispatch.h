// The two entry points of a generated op, typed and boxed, made from its forward function.
#pragma once

#include <type_traits>
#include <utility>

#include "runtime/base/error.h"
#include "runtime/dispatch/interceptor.h"
#include "runtime/dispatch/profiler.h"

namespace gs {
namespace detail {

template <class Result>
Result unbox_results(const Values& results) {
  if constexpr (requires { std::tuple_size<Result>::value; }) {
    Result tensors;
    for (size_t i = 0; i < tensors.size(); ++i) tensors[i] = results[i].as<Tensor>();
    return tensors;
  } else {
    return results[0].as<Result>();
  }
}

// These two are instantiated once for each signature, not for each op.
template <class Result, class... Args>
[[gnu::cold, gnu::noinline]] Result call_intercepted(const OpInfo& op, const Args&... args) {
  return unbox_results<Result>(call(op, Values{Value(args)...}));
}

template <class Result, class... Params>
[[gnu::noinline]] Values call_unboxed(Result (*forward)(Params...), const Values& args) {
  return [&]<size_t... I>(std::index_sequence<I...>) {
    return box_results(forward(args[I].template as<std::remove_cvref_t<Params>>()...));
  }
  (std::index_sequence_for<Params...>());
}

}  // namespace detail

// Runs the active interceptors, if any, and then `Forward`. Errors leave with the op's name.
template <auto Forward, class... Args>
auto dispatch(const OpInfo& op, const Args&... args) {
  using Result = decltype(Forward(args...));
  if (intercepting()) [[unlikely]]
    return detail::call_intercepted<Result>(op, args...);
  try {
    const profiler::Span span(profiler::Phase::Forward, op.name);
    return Forward(args...);
  } catch (Error& error) {
    error.attribute_to(op.name);
    throw;
  }
}

// The boxed entry point, which unpacks the arguments and calls `Forward` past all interceptors.
template <auto Forward>
Values boxed(const Values& args) {
  return detail::call_unboxed(Forward, args);
}

}  // namespace gs
