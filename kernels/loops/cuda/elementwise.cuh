// The CUDA skeletons of an elementwise kernel. One moves 16 bytes of each operand at a time, and
// the other takes any layout and dtypes.
#pragma once

#include <utility>

#include "kernels/devices/cuda/elements.cuh"
#include "kernels/loops/cuda/elementwise_plan.h"
#include "kernels/math/scalar.h"

namespace gs::cuda {

// A primitive has no argument through which to report, so each thread has a byte for it.
__device__ inline Fault& pending_fault() {
  __shared__ std::array<Fault, kThreads> faults;
  return faults[threadIdx.x];
}

}  // namespace gs::cuda

GS_HOST_DEVICE inline void gs::math::report([[maybe_unused]] Fault fault) {
#ifdef __CUDA_ARCH__
  cuda::pending_fault() = fault;
#endif
}

namespace gs::cuda {

// What a functor sees of one position.
template <class T, class Functor>
struct Cursor {
  __device__ static T constant(auto number) { return static_cast<T>(number); }
  __device__ T load(size_t input) const { return inputs[input]; }
  __device__ bool wants(size_t result) const { return (wanted >> result & 1) != 0; }
  __device__ void store(size_t result, T value) const { results[result] = value; }

  std::array<T, Functor::kInputs> inputs;
  mutable std::array<T, Functor::kResults> results;
  uint32_t wanted;
};

template <class T>
T number_as(const Scalar& number) {
  return number.kind() == Kind::Float ? convert<T>(number.real()) : convert<T>(number.integer());
}

// What both kernels are given.
template <class T, class Functor>
struct Arguments {
  static constexpr size_t kInputs = Functor::kInputs;
  static constexpr size_t kOperands = kInputs + Functor::kResults;

  Arguments(const ElementwiseTask& task, const ElementwisePlan& plan, const FaultSink& faults,
            const UpdateTicket& update)
      : count(task.numel), sink(faults), ticket(update) {
    for (size_t i = 0; i < kOperands; ++i) {
      if (plan.array(i) != nullptr) {
        operands[i] = elements_of(*plan.array(i));
        if (i >= kInputs) wanted |= 1U << (i - kInputs);
      } else if (i < kInputs) {
        numbers[i] = number_as<T>(task.inputs[i].number);
      }
    }
  }

  // Only integer primitives report faults.
  __device__ void begin() const {
    if constexpr (std::integral<T>) pending_fault() = Fault::None;
  }
  __device__ void end() const {
    if constexpr (std::integral<T>) {
      if (pending_fault() != Fault::None) report(sink, pending_fault());
    }
  }

  int64_t count;
  std::array<Elements, kOperands> operands{};  // With no data for a number or an unwanted result.
  std::array<T, kInputs> numbers{};
  uint32_t wanted = 0;
  FaultSink sink;
  UpdateTicket ticket;
};

template <class T, class Functor>
__global__ void __launch_bounds__(kThreads)
    strided_kernel(const __grid_constant__ Arguments<T, Functor> args,
                   const __grid_constant__ Layout<Arguments<T, Functor>::kOperands> layout) {
  const int64_t position = thread_position();
  if (position >= args.count || !may_write(args.ticket)) return;
  args.begin();
  const auto offsets = layout.offsets(position);
  Cursor<T, Functor> cursor{.wanted = args.wanted};
  GS_UNROLL(64)
  for (size_t i = 0; i != Functor::kInputs; ++i) {
    const Elements& input = args.operands[i];
    cursor.inputs[i] = input.data != nullptr ? input.load<T>(offsets[i]) : args.numbers[i];
  }
  Functor::apply(cursor);
  GS_UNROLL(64)
  for (size_t i = 0; i != Functor::kResults; ++i) {
    const size_t operand = Functor::kInputs + i;
    if (cursor.wants(i)) args.operands[operand].store(offsets[operand], cursor.results[i]);
  }
  args.end();
}

// Where the rows of each operand start. In a repeating operand, a row is one element.
template <size_t Operands>
struct Rows {
  explicit Rows(const MergedAxes& axes)
      : length(axes.size(0), axes.numel()), several(axes.rank() > 1) {
    for (size_t i = 0; i < Operands; ++i) {
      strides[i] = axes.stride(1, i);
      repeating |= uint64_t{axes.stride(0, i) == 0} << i;
    }
  }

  Divisor length;
  bool several;
  uint64_t repeating = 0;
  std::array<int64_t, Operands> strides{};
};

// The work of one thread of the packed kernel, on `Lanes` elements from `position`.
template <class Functor, class In, class Out, int Lanes>
class PackedWork {
 public:
  using T = ComputeType<In>;
  using Args = Arguments<T, Functor>;

  __device__ __forceinline__ PackedWork(const Args& args, const Rows<Args::kOperands>& rows,
                                        int64_t position)
      : args_(args),
        rows_(rows),
        row_(rows.several ? rows.length.quotient(position) : 0),
        column_(position - row_ * rows.length.value()) {}

  template <size_t... I, size_t... R>
  __device__ __forceinline__ void run(std::index_sequence<I...>, std::index_sequence<R...>) const {
    // All loads start before the first is needed.
    compute(std::index_sequence<I...>(), std::index_sequence<R...>(), load<I>()...);
  }

 private:
  template <size_t I>
  using Input = std::conditional_t<(Functor::kBoolInputs >> I & 1) != 0, Flag, In>;
  template <size_t R>
  using Result = std::conditional_t<(Functor::kBoolResults >> R & 1) != 0, Flag, Out>;

  template <size_t... I, size_t... R>
  __device__ __forceinline__ void compute(std::index_sequence<I...>, std::index_sequence<R...>,
                                          const Pack<Input<I>, Lanes>&... packs) const {
    std::array<std::array<T, Functor::kResults>, Lanes> results;
    GS_UNROLL(64)
    for (int lane = 0; lane < Lanes; ++lane) {
      const Cursor<T, Functor> cursor{
          {(args_.operands[I].data != nullptr ? converted<T>(packs.lanes[lane])
                                              : args_.numbers[I])...},
          {},
          args_.wanted};
      Functor::apply(cursor);
      results[lane] = cursor.results;
    }
    (store<R>(results), ...);
  }

  template <size_t I>
  __device__ __forceinline__ Pack<Input<I>, Lanes> load() const {
    Pack<Input<I>, Lanes> pack{};
    if (args_.operands[I].data == nullptr) return pack;
    const auto* const row =
        static_cast<const Input<I>*>(args_.operands[I].data) + row_ * rows_.strides[I];
    if ((rows_.repeating >> I & 1) == 0) return pack.load(row + column_);
    const Input<I> element = *row;
    GS_UNROLL(64)
    for (int lane = 0; lane < Lanes; ++lane) pack.lanes[lane] = element;
    return pack;
  }

  template <size_t R>
  __device__ __forceinline__ void store(const auto& results) const {
    constexpr size_t kOperand = Functor::kInputs + R;
    if ((args_.wanted >> R & 1) == 0) return;
    Pack<Result<R>, Lanes> pack;
    GS_UNROLL(64)
    for (int lane = 0; lane < Lanes; ++lane)
      pack.lanes[lane] = converted<Result<R>>(results[lane][R]);
    pack.store(static_cast<Result<R>*>(args_.operands[kOperand].data) +
               row_ * rows_.strides[kOperand] + column_);
  }

  const Args& args_;
  const Rows<Args::kOperands>& rows_;
  int64_t row_;
  int64_t column_;
};

template <class In, class Out>
inline constexpr int kSharedLanes = kLanes<In> < kLanes<Out> ? kLanes<In> : kLanes<Out>;

template <class Functor, class In, class Out>
__global__ void __launch_bounds__(kThreads)
    packed_kernel(const __grid_constant__ Arguments<ComputeType<In>, Functor> args,
                  const __grid_constant__ Rows<Functor::kInputs + Functor::kResults> rows) {
  constexpr int kWidth = kSharedLanes<In, Out>;
  const std::make_index_sequence<Functor::kInputs> inputs;
  const std::make_index_sequence<Functor::kResults> results;
  int64_t position = thread_position() * kWidth;
  if (!may_write(args.ticket)) return;
  args.begin();
  if (position + kWidth <= args.count) {
    PackedWork<Functor, In, Out, kWidth>(args, rows, position).run(inputs, results);
  } else {
    GS_UNROLL(1)
    for (; position < args.count; ++position) {
      PackedWork<Functor, In, Out, 1>(args, rows, position).run(inputs, results);
    }
  }
  args.end();
}

// One task on its device. The functor computes in the type that goes with the task's dtype.
template <class Functor>
class ElementwiseLaunch {
 public:
  explicit ElementwiseLaunch(const ElementwiseTask& task)
      : task_(task), plan_(task), device_(Device::use(plan_.place())) {
    if (task.is_update) ticket_ = device_.gate().issue(task.outputs.back()->storage().data());
  }

  DType leading_dtype() const {
    return plan_.leading_dtype(Functor::kBoolInputs, Functor::kBoolResults);
  }
  void expect_faults() { sink_ = device_.fault_sink(task_.op); }

  // Returns false, having done nothing, unless the operands are laid out for it.
  template <class In, class Out = In>
  bool packed(DType input, DType result) const {
    constexpr int kWidth = kSharedLanes<In, Out>;
    if (task_.compute != kDTypeOf<ComputeType<In>> ||
        !plan_.fits({input, result, kWidth, Functor::kBoolInputs, Functor::kBoolResults})) {
      return false;
    }
    launch(device_, divide_up(task_.numel, kWidth), packed_kernel<Functor, In, Out>,
           {task_, plan_, sink_, ticket_},
           Rows<Functor::kInputs + Functor::kResults>(plan_.axes()));
    return true;
  }

  template <class T>
  void strided() const {
    launch(device_, task_.numel, strided_kernel<T, Functor>, {task_, plan_, sink_, ticket_},
           Layout<Functor::kInputs + Functor::kResults>(plan_.axes()));
  }

 private:
  const ElementwiseTask& task_;
  ElementwisePlan plan_;
  Device& device_;
  FaultSink sink_;
  UpdateTicket ticket_;
};

template <class Functor>
void elementwise(const ElementwiseTask& task) {
  ElementwiseLaunch<Functor> call(task);
  const DType dtype = call.leading_dtype();
  if constexpr (Functor::kIntegers) {
    if (task.compute == DType::Int64) {
      call.expect_faults();
      if (dtype == DType::Int64 && call.template packed<int64_t>(dtype, dtype)) return;
      if (dtype == DType::Int32 && call.template packed<int32_t>(dtype, dtype)) return;
      if (dtype == DType::Bool && call.template packed<Flag>(dtype, dtype)) return;
      return call.template strided<int64_t>();
    }
  }
  if constexpr (Functor::kFloats) {
    if (dtype == DType::Float32 && call.template packed<float>(dtype, dtype)) return;
    if (dtype == DType::BFloat16 && call.template packed<BFloat16>(dtype, dtype)) return;
    if (dtype == DType::Float16 && call.template packed<Float16>(dtype, dtype)) return;
    if (dtype == DType::Float64 && call.template packed<double>(dtype, dtype)) return;
    visit_float_compute(task.compute, [&]<class T>(T) { call.template strided<T>(); });
  }
}

}  // namespace gs::cuda
