// Python's arithmetic and comparisons, on the sizes and numbers that a program computes.
#pragma once

#include <string_view>

#include "runtime/tensor/scalar.h"

namespace gs::program {

// `operation` is one of + - * / // % and **. An integer result that overflows 64 bits throws
// ValueError.
Scalar calculate(Scalar left, std::string_view operation, Scalar right);
// `relation` is one of < <= == != > >= and "is". Under "is", a NaN equals a NaN, and 0.0 differs
// from -0.0.
bool compare(Scalar left, std::string_view relation, Scalar right);

}  // namespace gs::program
