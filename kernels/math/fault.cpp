// The exceptions and messages of the faults that kernels report.
#include "kernels/math/fault.h"

#include "runtime/base/message.h"

namespace gs {

void throw_fault(Fault fault, int64_t value, int64_t size) {
  switch (fault) {
    case Fault::ZeroDivision: fail<ZeroDivisionError>("integer division by zero");
    case Fault::NegativePower:
      fail<ValueError>("an integer cannot be raised to a negative power; cast it to a float");
    case Fault::Index:
      fail<IndexError>("index {} is out of range for an axis of size {}", value, size);
    case Fault::Label: fail<IndexError>("label {} is out of range for {} classes", value, size);
    default: fail<RuntimeError>("two values that must agree do not");
  }
}

void throw_outside_domain(std::string_view rule, double value) {
  fail<ValueError>("{}; got {:.9g}", rule, value);
}

}  // namespace gs
