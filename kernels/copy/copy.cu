// The CUDA back end's `copy` and `fill`, as elementwise kernels with an identity functor.
#include <cstring>

#include "kernels/devices/cuda/backend.h"
#include "kernels/loops/cuda/multi_tensor.cuh"

namespace gs::cuda {
namespace {

struct Identity {
  static constexpr size_t kInputs = 1;
  static constexpr size_t kResults = 1;
  static constexpr uint32_t kBoolInputs = 0;
  static constexpr uint32_t kBoolResults = 0;

  __device__ static void apply(const auto& io) { io.store(0, io.load(0)); }
};

// Reinterprets an array as integers of the same size, so that copying it keeps every bit.
Array as_bits(const Array& array) {
  const int64_t size = item_size(array.dtype());
  const DType dtype = size == 1   ? DType::Int8
                      : size == 2 ? DType::Int16
                      : size == 4 ? DType::Int32
                                  : DType::Int64;
  return {Ref<Storage>::share(&array.storage()), array.geometry(), dtype};
}

// Runs the copy. `vectorized(call)` tries the vectorized kernel, and returns false if it does not
// fit.
template <class Vectorized>
void move(const Source& from, const Array& to, DType compute, const Vectorized& vectorized) {
  if (to.numel() == 0) return;
  const Array* const result = &to;
  const ElementwiseTask task{compute, &to.shape(), to.numel(), {&from, 1}, {&result, 1}};
  const ElementwiseLaunch<Identity> call(task);
  if (!vectorized(call)) visit_compute(compute, [&]<class T>(T) { call.template strided<T>(); });
}

void move_bits(const Source& from, const Array& to) {
  move(from, to, DType::Int64, [dtype = to.dtype()](const ElementwiseLaunch<Identity>& call) {
    if (dtype == DType::Int8) return call.vectorized<int8_t>(dtype, dtype);
    if (dtype == DType::Int16) return call.vectorized<int16_t>(dtype, dtype);
    if (dtype == DType::Int32) return call.vectorized<int32_t>(dtype, dtype);
    return call.vectorized<int64_t>(dtype, dtype);
  });
}

// Holds back a copy into floats, to share a launch with others. It returns whether it did.
bool defer(const Source& from, const Array& to, DType compute) {
  const Array* const result = &to;
  return is_float(to.dtype()) &&
         defer_elementwise<Identity>({compute, &to.shape(), to.numel(), {&from, 1}, {&result, 1}});
}

// Converts through the source's compute dtype, which holds each of its values exactly. Only casts
// from and to float32 are vectorized.
void cast(const Array& from, const Array& to) {
  const DType source = from.dtype();
  const DType target = to.dtype();
  move(from, to, compute_dtype(source), [&](const ElementwiseLaunch<Identity>& call) {
    if (source == DType::Float32) {
      return visit_stored(target,
                          [&]<class S>(S) { return call.vectorized<float, S>(source, target); });
    }
    return target == DType::Float32 && visit_stored(source, [&]<class S>(S) {
             return call.vectorized<S, float>(source, target);
           });
  });
}

}  // namespace

void copy(const Array& from, const Array& to) {
  const DType compute = compute_dtype(from.dtype());
  // On its way through float32, a narrow float's NaN would lose its bits.
  if ((from.dtype() != to.dtype() || from.dtype() == compute) && defer(from, to, compute)) return;
  from.dtype() == to.dtype() ? move_bits(as_bits(from), as_bits(to)) : cast(from, to);
}

void fill(const Array& to, Scalar value) {
  if (to.dtype() == compute_dtype(to.dtype()) && defer(value, to, to.dtype())) return;
  const int64_t bits = visit_dtype(to.dtype(), [&]<class T>(T) {
    const T element =
        value.kind() == Kind::Float ? convert<T>(value.real()) : convert<T>(value.integer());
    int64_t low_bytes = 0;
    std::memcpy(&low_bytes, &element, sizeof element);
    return low_bytes;
  });
  move_bits(Scalar(bits), as_bits(to));
}

}  // namespace gs::cuda
