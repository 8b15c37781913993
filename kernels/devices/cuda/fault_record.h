// How a kernel tells the host of a bad value. An assert would end the CUDA context.
#pragma once

#include "kernels/math/fault.h"
#include "runtime/base/call_site.h"

namespace gs::cuda {

// In host memory that the device can write, so that looking at it costs no copy.
struct FaultRecord {
  unsigned claimed;  // Set by the first thread to find something. The others keep quiet.
  unsigned fault;    // A Fault. It is written last.
  int64_t value;     // For Fault::Domain, the bits of a double.
  int64_t size;
  const char* rule;  // For Fault::Domain.
  CallSite site;
  // The flags that a fault sets beside: see update_gate.h.
  unsigned* gate;
  unsigned* any_fault;
};

// The argument of an optimizer's kernel. Any other kernel has null pointers in it.
struct UpdateTicket {
  const unsigned* gate = nullptr;
  uint64_t* last_applied = nullptr;
  uint64_t number = 0;
};

// A kernel's argument.
struct FaultSink {
  FaultRecord* record = nullptr;
  CallSite site;
};

}  // namespace gs::cuda
