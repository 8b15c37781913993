// The row schedule: the types with which generated code describes a rowwise kernel to each device.
// codegen/middle/row_schedule.py makes the schedule.
//
// A schedule is a list of sweeps over a row. Its values lie in numbered slots: first the kernel's
// inputs, then its results, then what one step leaves for a later one. A slot holds either one
// value per row, or one per element. A softmax from slot 0 to slot 1 could take these three sweeps:
//
//   sweep   element step                    reduction
//   0       none                            slot 2 = max(slot 0)
//   1       slot 3 = exp(slot 0 - slot 2)   slot 4 = sum(slot 3)
//   2       slot 1 = slot 3 / slot 4        none
//
// Results are written only in the last sweep and are never read, so a result may overwrite an
// input.
#pragma once

#include <utility>

#include "kernels/math/combine.h"

namespace gs::rowwise {

template <size_t... Numbers>
using Slots = std::index_sequence<Numbers...>;

// A step that applies an elementwise functor. It reads the slots `Reads` and writes `Writes`.
template <class Functor, class Reads, class Writes>
struct Map {};
// Stands for a step that a sweep does not have.
struct Skip {};

// Reduces the per-element slot `From` into the per-row slot `To`, with an `Op` of combine.h.
template <class Op, size_t From, size_t To>
struct Reduce {};

// One sweep: it runs `RowStep` once per row, then `ElementStep` on each element, then the
// reductions.
template <class RowStep, class ElementStep, class... Reductions>
struct Sweep {};

// All the sweeps of a kernel, in order.
template <class... Each>
struct Sweeps {};

}  // namespace gs::rowwise
