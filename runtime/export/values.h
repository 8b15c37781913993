// Reads the values of the C interface. A tensor becomes an array on the caller's own memory.
#pragma once

#include <span>

#include "runtime/dispatch/value.h"
#include "runtime/include/gradsmith/c_api.h"

namespace gs::exports {

// An array that only has a shape, a dtype and a place.
Array without_elements(const Dims& shape, DType dtype, Place place);
bool has_elements(const Array& array);

// One position along a call's batch axes, on the call's place.
struct Example {
  // The part of a tensor at this position. It throws if the tensor is on another place.
  Array array_of(const DLTensor& tensor) const;
  Value value_of(const GsValue& value) const;
  // Moves to the next position, and returns false if there is none.
  bool advance();

  Place place;
  Dims batch;  // The sizes of the batch axes.
  Dims position;
};

Place place_of(DLDevice device);

}  // namespace gs::exports
