// DLPack's names for the dtypes.
#pragma once

#include <dlpack/dlpack.h>

#include "runtime/tensor/dtype.h"

namespace gs {

DLDataType to_dlpack(DType dtype);
// Throws TypeError if there is no such dtype.
DType from_dlpack(DLDataType element);

}  // namespace gs
