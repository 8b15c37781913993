// A fast, non-cryptographic hash of CPU memory, which tells whether two runs gave the same bytes.
#pragma once

#include "runtime/tensor/array.h"

namespace gs::cpu {

// Returns the hash of the whole storage as a 0-d int64 array.
Array checksum(const Storage& storage);

}  // namespace gs::cpu
