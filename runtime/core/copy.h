// Copies of raw data, on whichever device holds it. They touch no history and no version.
#pragma once

#include "runtime/core/array.h"

namespace gs {

// Broadcasts and converts. A source that overlaps the destination behaves as if copied first.
void copy_array(const Array& from, const Array& to);

// A contiguous copy in new memory.
Array clone(const Array& array);
Array clone(const Array& array, DType dtype);

}  // namespace gs
