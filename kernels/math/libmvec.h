// Access to libmvec, the vector math library that is a part of glibc.
#pragma once

namespace gs::math {

// Returns the form of a libm function, such as "tan", that takes vectors of this size. It is null
// if the system has none, as for most functions before glibc 2.35. That is why nothing links to it.
void* find_vector_function(const char* name, int operands, int lane_bytes, int vector_bytes);

}  // namespace gs::math
