// Formats messages and throws errors. Include it only from source files, since installed headers
// must not depend on fmt.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <type_traits>

#include "runtime/base/error.h"

namespace gs {
namespace detail {

// This is the only entry to fmt's formatting code, which is compiled into the library once and
// hidden.
std::string vformat(fmt::string_view pattern, fmt::format_args args);

// The library's own types print through their `to_string`. Numbers and text bypass it, since they
// would convert implicitly to one of those types.
template <class T>
decltype(auto) printable(const T& value) {
  if constexpr (std::is_arithmetic_v<T> || std::is_convertible_v<T, std::string_view>) {
    return value;
  } else {
    return to_string(value);
  }
}

template <class T>
using Printed = std::decay_t<decltype(printable(std::declval<const T&>()))>;

template <class... Args>
std::string format_printed(fmt::string_view pattern, const Args&... args) {
  return detail::vformat(pattern, fmt::make_format_args(args...));
}

}  // namespace detail

// Formats like `fmt::format`, and also accepts any type that has a `to_string`.
template <class... Args>
std::string message(fmt::format_string<detail::Printed<Args>...> pattern, const Args&... args) {
  return detail::format_printed(pattern, detail::printable(args)...);
}

// Throws an `E` with a formatted message.
template <class E, class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(
    fmt::format_string<detail::Printed<Args>...> pattern, const Args&... args) {
  throw E(detail::format_printed(pattern, detail::printable(args)...));
}

}  // namespace gs
