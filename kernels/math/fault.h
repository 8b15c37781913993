// What a kernel can find wrong in the values of its inputs. Every device words it the same way.
#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/tensor/element.h"

namespace gs {

enum class Fault : uint8_t { None, ZeroDivision, NegativePower, Index, Label, Mismatch, Domain };

// An index or a label has its value, and the size that it should have been within.
[[noreturn]] void throw_fault(Fault fault, int64_t value, int64_t size);
// For Fault::Domain. The rule says what the value should have been.
[[noreturn]] void throw_outside_domain(std::string_view rule, double value);

namespace math {

// For the primitives. The CPU throws. A GPU takes a note and goes on.
GS_HOST_DEVICE void report(Fault fault);

}  // namespace math
}  // namespace gs
