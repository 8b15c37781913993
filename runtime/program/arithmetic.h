// Python's arithmetic and comparisons, on the sizes and numbers that a program computes.
#pragma once

#include <string_view>

#include "runtime/tensor/scalar.h"

namespace gs::program {

// Takes + - * / // % and **. An int that leaves 64 bits is a ValueError.
Scalar calculate(Scalar left, std::string_view operation, Scalar right);
// Takes < <= == != > >=, and "is", for which a NaN is a NaN and 0.0 is not -0.0.
bool compare(Scalar left, std::string_view relation, Scalar right);

}  // namespace gs::program
