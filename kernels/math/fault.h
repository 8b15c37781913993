// Faults: the bad values that a kernel can find in its inputs, such as an index out of range. The
// messages are made here, so that they are the same on every device.
#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/tensor/element.h"

namespace gs {

enum class Fault : uint8_t { None, ZeroDivision, NegativePower, Index, Label, Mismatch, Domain };

// Throws the exception for a fault. For Fault::Index and Fault::Label, `value` is the index and
// `size` is the size of its axis. The other faults ignore both.
[[noreturn]] void throw_fault(Fault fault, int64_t value, int64_t size);
// Throws ValueError for Fault::Domain. `rule` is a sentence that says which values are allowed.
[[noreturn]] void throw_outside_domain(std::string_view rule, double value);

namespace math {

// Reports a fault from a primitive. On the CPU this throws. On a GPU it records the fault and
// returns, and the host throws at its next synchronization.
GS_HOST_DEVICE void report(Fault fault);

}  // namespace math
}  // namespace gs
