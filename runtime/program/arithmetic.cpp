#include "runtime/program/arithmetic.h"

#include <cmath>
#include <compare>

#include "runtime/base/message.h"

namespace gs::program {
namespace {

int64_t checked(bool overflows, const int64_t& result) {
  if (overflows) fail<ValueError>("the result does not fit in 64 bits");
  return result;
}

int64_t product(int64_t a, int64_t b) {
  int64_t result = 0;
  return checked(__builtin_mul_overflow(a, b, &result), result);
}

int64_t power(int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) result = product(result, base);
    if (exponent > 1) base = product(base, base);
  }
  return result;
}

int64_t on_integers(int64_t a, std::string_view operation, int64_t b) {
  int64_t result = 0;
  if (operation == "+") return checked(__builtin_add_overflow(a, b, &result), result);
  if (operation == "-") return checked(__builtin_sub_overflow(a, b, &result), result);
  if (operation == "*") return product(a, b);
  if (operation == "**") return power(a, b);
  if (operation != "//" && operation != "%") fail<ValueError>("'{}' is no operation", operation);
  if (b == -1) return operation == "%" ? 0 : product(a, -1);
  const bool rounds = a % b != 0 && (a < 0) != (b < 0);
  return operation == "%" ? a % b + (rounds ? b : 0) : a / b - (rounds ? 1 : 0);
}

double on_floats(double a, std::string_view operation, double b) {
  if (operation == "+") return a + b;
  if (operation == "-") return a - b;
  if (operation == "*") return a * b;
  if (operation == "/") return a / b;
  if (operation == "**") return std::pow(a, b);
  if (operation != "//" && operation != "%") fail<ValueError>("'{}' is no operation", operation);
  const double rest = std::fmod(a, b);
  const bool rounds = rest != 0 && (rest < 0) != (b < 0);
  if (operation == "%") return rest == 0 ? std::copysign(0.0, b) : rest + (rounds ? b : 0);
  const double whole = std::round((a - rest) / b) - (rounds ? 1 : 0);
  return whole == 0 ? std::copysign(0.0, a / b) : whole;
}

}  // namespace

Scalar calculate(Scalar left, std::string_view operation, Scalar right) {
  const bool divides = operation.starts_with('/') || operation == "%";
  const bool inverts = operation == "**" && right.real() < 0;
  if ((divides && right.real() == 0) || (inverts && left.real() == 0)) {
    fail<ZeroDivisionError>("{} {} {} divides by zero", left, operation, right);
  }
  if (left.kind() == Kind::Float || right.kind() == Kind::Float || operation == "/" || inverts) {
    return on_floats(left.real(), operation, right.real());
  }
  return on_integers(left.integer(), operation, right.integer());
}

bool compare(Scalar left, std::string_view relation, Scalar right) {
  const bool is_real = left.kind() == Kind::Float || right.kind() == Kind::Float;
  const std::partial_ordering order =
      is_real ? left.real() <=> right.real() : left.integer() <=> right.integer();
  if (relation == "is") {
    if (std::isnan(left.real())) return std::isnan(right.real());
    return std::is_eq(order) && std::signbit(left.real()) == std::signbit(right.real());
  }
  if (relation == "==") return std::is_eq(order);
  if (relation == "!=") return std::is_neq(order);
  if (relation == "<") return std::is_lt(order);
  if (relation == "<=") return std::is_lteq(order);
  if (relation == ">") return std::is_gt(order);
  if (relation != ">=") fail<ValueError>("'{}' is no comparison", relation);
  return std::is_gteq(order);
}

}  // namespace gs::program
