// Copies of raw data, on whichever device holds it. They touch no history and no version.
#pragma once

#include "runtime/tensor/array.h"

namespace gs {

// Broadcasts and converts, also from one place to another. A source that overlaps the destination
// behaves as if copied first.
void copy_array(const Array& from, const Array& to);
inline void fill_array(const Array& to, Scalar value) { backend(to.place().kind).fill(to, value); }

// A contiguous copy in new memory.
Array clone(const Array& array);
Array clone(const Array& array, DType dtype);
Array clone(const Array& array, DType dtype, Place place);

// The array itself if it is contiguous and of that dtype, else such a copy.
Array dense(const Array& array, DType dtype);
// The array itself if it is on that place, else a copy there.
Array placed_on(const Array& array, Place place);

// Contiguous memory of a chosen dtype in which to compute a result: the result's own if possible.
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
