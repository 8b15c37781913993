// The structures through which a kernel tells the host about a bad value. A device-side assert is
// not an option, because it would destroy the CUDA context.
#pragma once

#include "kernels/math/fault.h"
#include "runtime/base/call_site.h"

namespace gs::cuda {

// The first fault on one GPU. It lies in mapped host memory, so the host can check it without a
// copy.
struct FaultRecord {
  unsigned claimed;  // The first thread to find a fault sets it. Later ones report nothing.
  unsigned fault;    // A `Fault`. It is written last, so the rest is valid once it is set.
  int64_t value;     // For Fault::Domain, the bits of a double.
  int64_t size;
  const char* rule;  // For Fault::Domain.
  CallSite site;
  // A kernel that reports a fault also sets these two flags, which update_gate.h explains.
  unsigned* gate;
  unsigned* any_fault;
};

// The argument through which an optimizer's kernel checks the update gate, and records that update
// `number` was applied. In any other kernel its pointers are null.
struct UpdateTicket {
  const unsigned* gate = nullptr;
  uint64_t* last_applied = nullptr;
  uint64_t number = 0;
};

// The argument through which a kernel reports a fault: where to write it, and which call to blame.
struct FaultSink {
  FaultRecord* record = nullptr;
  CallSite site;
};

}  // namespace gs::cuda
