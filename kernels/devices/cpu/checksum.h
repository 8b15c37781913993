// A quick hash of host memory, to tell whether two runs gave the same bytes.
#pragma once

#include "runtime/tensor/array.h"

namespace gs::cpu {

Array checksum(const Storage& storage);

}  // namespace gs::cpu
