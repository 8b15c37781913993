// The device-neutral part of an op whose kernel is a loop nest: its sources and the launch.
// kernels/math/nest_schedule.h describes such a kernel.
#pragma once

#include "runtime/dispatch/patterns.h"
#include "runtime/dispatch/rowwise.h"
#include "runtime/tensor/random.h"

namespace gs {

// An input of a loop nest. Positions and random numbers are computed where they are read.
struct NestSource {
  enum class Kind : uint8_t { Array, Number, Position, Random };

  NestSource(Array array) : kind(Kind::Array), array(std::move(array)) {}
  NestSource(Scalar number) : kind(Kind::Number), number(number) {}
  NestSource(const Source& source)
      : NestSource(source.array != nullptr ? NestSource(*source.array) : source.number) {}
  // Element i, in row-major order over `axes`, is i.
  static NestSource positions(Axes axes) { return {Kind::Position, axes, {}}; }
  // That element is the uniform number that the stream has i places after `start`.
  static NestSource random(Axes axes, RandomState start) { return {Kind::Random, axes, start}; }

  Kind kind;
  Array array;
  Scalar number;
  Axes axes = 0;
  RandomState start{};

 private:
  NestSource(Kind kind, Axes axes, RandomState start) : kind(kind), axes(axes), start(start) {}
};

// The arguments of a loop nest. Every array broadcasts to the loops' sizes.
struct NestTask {
  DType compute;
  Place place;
  const LoopShape* loops;
  std::span<const NestSource> inputs;
  std::span<const Array> outputs;  // Undefined for a result that is not wanted.
  const char* op;                  // For an error that a GPU reports after the call.
  // Unless this is set, no input overlaps an output. If it is, the kernel has one stage and no
  // shift, and an input may be the same array as an output.
  bool in_place = false;
  bool is_update = false;  // A GPU skips an update while an error is pending.
};

using NestKernel = Kernel<void(const NestTask&)>;

// Runs the kernel, and releases the interpreter's lock if it is a large one on the CPU.
void launch_nest(const NestKernel& kernel, const NestTask& task);

// The loops of an op without `shapes`.
LoopShape loops_of(const RowShape& rows);

// What the forward function and the node of such an op share: its loops, and its random numbers.
class Nest {
 public:
  // How an in-place variant may run.
  enum class Writes : uint8_t {
    InStep,    // Each element is read before it is written, and never again.
    Anywhere,  // An input that overlaps a target must be copied.
    MayFail,   // The kernel can throw half way, so its results go to temporaries first.
  };

  // `draws` has the axes of each of the formula's calls of `rand_like`.
  Nest(const OpInfo& op, const Rowwise& call, std::initializer_list<Axes> draws)
      : Nest(op, loops_of(call.rows()), call.dtype(), call.place(), draws) {}
  Nest(const OpInfo& op, const Patterned& call, std::initializer_list<Axes> draws)
      : Nest(op, call.loops(), call.dtype(), call.place(), draws) {}

  const LoopShape& loops() const { return loops_; }
  DType dtype() const { return dtype_; }
  // The dtype of an input, for a result that takes it on.
  DType dtype_of(const Operand& input) const {
    return input.is_tensor() ? input.tensor().dtype() : dtype_;
  }
  Place place() const { return place_; }
  int64_t length(size_t axis) const { return loops_.length(axis); }

  // One component of a tensor or number. `tensor` counts the tensor arguments, then the results.
  NestSource part(const Source& source, size_t tensor, size_t component = 0) const;
  const NestSource& draw(size_t index) const { return draws_[index]; }
  // Throws ValueError unless the operand, which gives `row_at` its index, has one value for a row.
  void check_per_row(const OpInfo& op, size_t argument, const Operand& operand) const;
  // Appends the arrays to which a kernel writes a tensor's components. They are undefined if the
  // array is.
  void append_parts(const Array& array, size_t tensor, ArrayList& parts) const;

  // Runs the kernel on new tensors, which overlap no input.
  void run(const NestKernel& kernel, std::initializer_list<NestSource> inputs,
           std::initializer_list<const Array*> outputs) const;
  void run_in_place(const NestKernel& kernel, std::initializer_list<NestSource> inputs,
                    std::initializer_list<const Array*> outputs, Writes writes,
                    bool is_update = false) const;
  NestTask task(std::span<const NestSource> inputs, std::span<const Array> outputs) const {
    return {compute_dtype(dtype_), place_, &loops_, inputs, outputs, op_};
  }

 private:
  Nest(const OpInfo& op, LoopShape loops, DType dtype, Place place,
       std::initializer_list<Axes> draws);
  ArrayList parts_of(std::span<const Array* const> results) const;

  const char* op_;
  LoopShape loops_;
  DType dtype_;
  Place place_;
  SmallVector<NestSource, 0> draws_;
};

}  // namespace gs
