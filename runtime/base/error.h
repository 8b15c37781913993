// The exceptions that the library throws. Python raises the built-in class of the same name.
#pragma once

#include <exception>
#include <string>
#include <string_view>
#include <utility>

namespace gs {

enum class ErrorKind { Type, Value, Index, Runtime, Memory, ZeroDivision };

class Error : public std::exception {
 public:
  Error(ErrorKind kind, std::string message) : kind_(kind), text_(std::move(message)) {}

  ErrorKind kind() const noexcept { return kind_; }
  const char* what() const noexcept override;
  // Starts the message with the op's name, in place of an inner op's: users see what they called.
  void attribute_to(std::string_view op);
  // The same, for a start that outer names do not replace.
  void add_context(std::string_view context) {
    attribute_to(context);
    prefix_length_ = 0;
  }

 private:
  ErrorKind kind_;
  std::string text_;
  size_t prefix_length_ = 0;
};

template <ErrorKind Kind>
class ErrorOfKind : public Error {
 public:
  explicit ErrorOfKind(std::string message) : Error(Kind, std::move(message)) {}
};

using TypeError = ErrorOfKind<ErrorKind::Type>;
using ValueError = ErrorOfKind<ErrorKind::Value>;
using IndexError = ErrorOfKind<ErrorKind::Index>;
using RuntimeError = ErrorOfKind<ErrorKind::Runtime>;
using MemoryError = ErrorOfKind<ErrorKind::Memory>;
using ZeroDivisionError = ErrorOfKind<ErrorKind::ZeroDivision>;

// Throws the class of that kind.
[[noreturn]] void throw_as(ErrorKind kind, const std::string& message);

}  // namespace gs
