// The nest schedule: the data with which generated code describes a loop nest to each device.
// codegen/middle/nest_schedule.py makes it.
//
// A nest is a list of stages. A stage is an elementwise loop over some of the op's axes, which
// reads and writes numbered slots: first the kernel's inputs, then its results, then scratch values
// that one stage leaves for a later one. Where a slot lacks an axis of the stage, a read broadcasts
// and a write reduces. `row_sum(row_scan(exp(dt * a), b, "t") * c, "s")` with `dt =
// softplus(delta)` is:
//
//   stage   axes     writes
//   Map     n t      slot 5 = softplus(delta)
//   Map     n s t    slot 6 = exp(slot 5 * a)
//   Scan    n s t    slot 7 = the scan of slot 6 and b
//   Map     n s t    slot 4, the result, += slot 7 * c
//
// A device cuts the loops into tiles, and takes each tile through all the stages, so scratch values
// never have more than a tile's size. A tile spans all of each axis in `whole`: here t, for the
// scan. kernels/loops/nest_plan.h chooses the tiles.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "kernels/math/scalar.h"

namespace gs::nest {

// As in codegen/middle/shifts.py and codegen/back/nest_kernel.py.
inline constexpr size_t kMaxShifts = 4;
inline constexpr size_t kMaxReads = 192;
inline constexpr size_t kMaxWrites = 128;

// A set of axes is a bit mask, as `Axes` in runtime/dispatch/patterns.h is.
struct Slot {
  uint32_t axes;    // Only a scratch slot needs them.
  bool is_integer;  // It holds int64. Any other holds the compute type, and a condition as 0 or 1.
};

// Element t of the read is element t - n of the slot, where n is the number in input `amount`.
// Beyond the edge the read wraps around, or gives zero.
struct Shift {
  uint8_t axis;  // 0 marks the end of the list, since the leading axes cannot be shifted.
  bool wraps;
  uint16_t amount;
};

struct Read {
  uint16_t slot;
  std::array<Shift, kMaxShifts> shifts{};  // Each has another axis.
};

// What a write does along the axes that its slot lacks. With `Assign`, the values there are equal.
enum class Combine : uint8_t { Assign, Sum, Max, Min };

struct Write {
  uint16_t slot;  // No other write has it. If it is a result, nothing reads it.
  Combine combine = Combine::Assign;
};

struct Stage {
  // `Map` applies a functor, whose inputs are the reads and whose results are the writes. `Copy`
  // hands read i to write i. A scan reads a and b, and writes h[t] = a[t] * h[t - 1] + b[t] to a
  // scratch slot with the stage's axes. The reversed one has h[t + 1] there.
  enum class Kind : uint8_t { Map, Copy, Scan, ReversedScan };

  Kind kind;
  uint32_t axes;
  std::span<const Read> reads;
  std::span<const Write> writes;
  uint8_t scan_axis = 0;
};

struct Schedule {
  std::span<const Slot> slots;
  std::span<const Stage> stages;
  // These include every axis that is reduced into a scratch slot, scanned, or shifted in a scratch
  // slot, and every axis that a stage which writes a result lacks.
  uint32_t whole;
};

// The functor of each stage, in order. A stage that is no `Map` has `NoFunctor`.
template <class... Each>
struct Functors {};
struct NoFunctor {};

}  // namespace gs::nest
