// Copies of raw data, on whichever device holds it. They touch no history and no version.
#pragma once

#include "runtime/tensor/array.h"

namespace gs {

// Copies `from` into `to`, broadcasting it and converting its dtype and place as needed. If the two
// overlap, the result is as if `from` had been copied first.
void copy_array(const Array& from, const Array& to);
inline void fill_array(const Array& to, Scalar value) { backend(to.place().kind).fill(to, value); }

// These return a contiguous copy in new memory.
Array clone(const Array& array);
Array clone(const Array& array, DType dtype);
Array clone(const Array& array, DType dtype, Place place);

// Returns the array itself if it is contiguous and has that dtype, and otherwise a copy that is and
// has.
Array dense(const Array& array, DType dtype);
// Returns the array itself if it is on that place, and otherwise a copy there.
Array placed_on(const Array& array, Place place);

// A contiguous buffer of a chosen dtype in which a kernel computes a result. It is the result's own
// memory if that qualifies. Otherwise it is a temporary, which `finish` copies to the result.
class Staged {
 public:
  Staged(const Array& result, DType dtype);
  const Array& array() const { return staged_; }
  template <class T>
  T* data() const {
    return staged_.data<T>();
  }
  void finish() const;

 private:
  Array result_;
  Array staged_;
};

}  // namespace gs
