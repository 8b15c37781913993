// How generated code describes a rowwise kernel to each device: as passes over a row.
//
// Values lie in numbered slots: the kernel's inputs, then its results, then what one step leaves
// for a later one. A slot holds either one value for a row, or one for each of its elements.
// Results are written in the last pass, and are never read.
#pragma once

#include <utility>

#include "kernels/math/combine.h"

namespace gs::rowwise {

template <size_t... Numbers>
using Slots = std::index_sequence<Numbers...>;

// An elementwise functor, and the slots of its inputs and of its results.
template <class Functor, class Reads, class Writes>
struct Map {};
struct Skip {};

template <class Op, size_t From, size_t To>
struct Reduce {};

// Maps the row's own values, then those of each element, and then reduces some of the latter.
template <class RowStep, class ElementStep, class... Reductions>
struct Pass {};

template <class... Each>
struct Passes {};

}  // namespace gs::rowwise
