// The device-neutral part of an elementwise op: promotion, broadcasting and the launch.
#pragma once

#include <initializer_list>
#include <span>

#include "runtime/dispatch/op.h"
#include "runtime/tensor/numbers.h"

namespace gs {

// A kernel input: an array, which is broadcast and converted as it is read, or one number.
struct Source {
  Source(const Array& array) : array(&array) {}
  Source(const Tensor& tensor) : array(&tensor.array()) {}
  Source(const Operand& operand)
      : array(operand.is_tensor() ? &operand.tensor().array() : nullptr),
        number(operand.scalar()) {}
  Source(Scalar number) : number(number) {}

  const Array* array = nullptr;
  Scalar number;
};

// The most inputs and results that one kernel can have. The generator rejects a formula that needs
// more.
inline constexpr size_t kMaxSources = 24;
inline constexpr size_t kMaxResults = 12;

// The arguments of an elementwise kernel. Each input is either the same array as an output, or
// overlaps no output.
struct ElementwiseTask {
  DType compute;
  const Dims* shape;
  int64_t numel;
  std::span<const Source> inputs;
  std::span<const Array* const> outputs;  // Null for a result that is not wanted.
  // This names the op in an error that a GPU reports after the call.
  const char* op = "an elementwise op";
  bool is_update = false;  // A GPU skips an update while such an error is pending.
  // An output may be broadcast to the shape, and then gets the sum along the axes that it lacks.
  bool sums = false;
};

using ElementwiseKernel = Kernel<void(const ElementwiseTask&)>;

// Runs the kernel, and releases the interpreter's lock if it is a large one on the CPU.
void launch_elementwise(const ElementwiseKernel& kernel, Place place, const ElementwiseTask& task);

// Allocates a tensor whose axes lie in memory as those of `model` do. Without a model of that shape
// it is contiguous.
Tensor allocate_like(const Array& model, const Dims& shape, DType dtype, Place place);
inline Tensor allocate_like(const Array* model, const Dims& shape, DType dtype, Place place) {
  return model != nullptr ? allocate_like(*model, shape, dtype, place)
                          : Tensor::allocate(shape, dtype, place);
}
// Returns the model for gradients of this shape, or null: the last input of a backward kernel that
// has its own order. That is a saved tensor if there is one, so a gradient lies as its tensor does.
const Array* gradient_model(std::span<const Source> inputs, const Dims& shape);

// One call of an elementwise op, once its operands have been checked.
class Elementwise {
 public:
  // Takes the op's Tensor and Scalar arguments, in order. Unless it `broadcasts` them, it checks
  // only their dtypes and places, and `shape` means nothing.
  Elementwise(const OpInfo& op, std::initializer_list<Operand> operands, bool broadcasts = true);

  const Dims& shape() const { return shape_; }
  DType dtype() const { return dtype_; }
  Place place() const { return place_; }
  // The result's axes lie in memory as those of the operands do.
  Tensor allocate(DType dtype) const {
    check_numbers_for(dtype);
    return allocate_like(model_, shape_, dtype, place_);
  }
  // Call this for a result of this dtype that comes from elsewhere.
  void check_numbers_for(DType dtype) const {
    if (dtype != DType::Bool) check_numbers();
  }
  const Array* model() const { return model_; }

  // Runs the kernel on outputs that come from `allocate`, and so overlap no input.
  void run(const ElementwiseKernel& kernel, std::initializer_list<Source> inputs,
           std::initializer_list<const Array*> outputs) const;
  // Runs the kernel on existing tensors. It first copies any input that partly overlaps one of
  // them.
  void run_in_place(const ElementwiseKernel& kernel, std::initializer_list<Source> inputs,
                    std::initializer_list<const Array*> outputs, bool is_update = false) const;

 private:
  // Throws ValueError if a plain number does not fit in the integer dtype of the result. A
  // comparison skips this check, since it stores no such number.
  void check_numbers() const {
    if (kind_of(dtype_) != Kind::Integer) return;
    check_fits(least_number_, dtype_);
    check_fits(greatest_number_, dtype_);
  }
  void launch(const ElementwiseKernel& kernel, std::span<const Source> inputs,
              std::span<const Array* const> outputs, bool is_update = false) const;

  const char* op_;
  Dims shape_;
  DType dtype_ = DType::Bool;
  Place place_;
  const Array* model_ = nullptr;  // An operand whose order of axes the results get, or null.
  int64_t least_number_ = 0;
  int64_t greatest_number_ = 0;
};

}  // namespace gs
