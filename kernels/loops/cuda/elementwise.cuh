// The CUDA skeletons of an elementwise kernel. The vectorized kernel loads and stores up to 16
// bytes of each operand per thread. The strided kernel takes any strides and dtypes, one element
// per thread.
//
// Every functor gets up to ten kernels, so this file sets most of the back end's build time. Code
// that does not call the functor must depend only on its `Arity`, which many functors share.
#pragma once

#include <utility>

#include "kernels/devices/cuda/elements.cuh"
#include "kernels/loops/cuda/elementwise_plan.h"
#include "kernels/math/scalar.h"

namespace gs::cuda {

// Returns this thread's byte of shared memory for a fault. A primitive has no argument through
// which to report one, so it writes there, and the kernel reports it when the functor is done.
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

// The numbers of a functor's inputs and results.
template <size_t Inputs, size_t Results>
struct Arity {
  static constexpr size_t kInputs = Inputs;
  static constexpr size_t kResults = Results;
  static constexpr size_t kOperands = Inputs + Results;
};

template <class Functor>
using ArityOf = Arity<Functor::kInputs, Functor::kResults>;

// The `io` argument of a functor, through which it loads the inputs and stores the results at one
// position. Here they are in registers.
template <class T, class Counts>
struct Cursor {
  __device__ static T constant(auto number) { return static_cast<T>(number); }
  __device__ T load(size_t input) const { return inputs[input]; }
  __device__ bool wants(size_t result) const { return (wanted >> result & 1) != 0; }
  __device__ void store(size_t result, T value) const { results[result] = value; }

  std::array<T, Counts::kInputs> inputs;
  mutable std::array<T, Counts::kResults> results;
  uint32_t wanted;
};

template <class T>
T number_as(const Scalar& number) {
  return number.kind() == Kind::Float ? convert<T>(number.real()) : convert<T>(number.integer());
}

// The argument that the vectorized and the strided kernel share.
template <class T, class Counts>
struct Arguments {
  static constexpr size_t kInputs = Counts::kInputs;
  static constexpr size_t kOperands = Counts::kOperands;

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

  // A kernel calls these before and after the functor. Only integer primitives report faults.
  __device__ void begin() const {
    if constexpr (std::integral<T>) pending_fault() = Fault::None;
  }
  __device__ void end() const {
    if constexpr (std::integral<T>) {
      if (pending_fault() != Fault::None) report(sink, pending_fault());
    }
  }

  int64_t count;
  // The data is null for a number or an unwanted result.
  std::array<Elements, kOperands> operands{};
  std::array<T, kInputs> numbers{};
  uint32_t wanted = 0;
  FaultSink sink;
  UpdateTicket ticket;
};

template <class T, class Counts, size_t N>
__device__ __forceinline__ Cursor<T, Counts> load_strided(const Arguments<T, Counts>& args,
                                                          const std::array<int64_t, N>& offsets) {
  Cursor<T, Counts> cursor{.wanted = args.wanted};
  GS_UNROLL(64)
  for (size_t i = 0; i != Counts::kInputs; ++i) {
    const Elements& input = args.operands[i];
    cursor.inputs[i] = input.data != nullptr ? input.load<T>(offsets[i]) : args.numbers[i];
  }
  return cursor;
}

template <class T, class Counts, size_t N>
__device__ __forceinline__ void store_strided(const Arguments<T, Counts>& args,
                                              const std::array<int64_t, N>& offsets,
                                              const Cursor<T, Counts>& cursor) {
  GS_UNROLL(64)
  for (size_t i = 0; i != Counts::kResults; ++i) {
    const size_t operand = Counts::kInputs + i;
    if (cursor.wants(i)) args.operands[operand].store(offsets[operand], cursor.results[i]);
  }
}

template <class T, class Functor>
__global__ void __launch_bounds__(kThreads)
    strided_kernel(const __grid_constant__ Arguments<T, ArityOf<Functor>> args,
                   const __grid_constant__ Indexer<ArityOf<Functor>::kOperands> indexer) {
  const int64_t position = thread_position();
  if (position >= args.count || !may_write(args.ticket)) return;
  args.begin();
  const auto offsets = indexer.offsets(position);
  const auto cursor = load_strided(args, offsets);
  Functor::apply(cursor);
  store_strided(args, offsets, cursor);
  args.end();
}

// The vectorized kernel's view of the operands: rows of one length, and where each row starts. An
// operand whose bit is set in `repeating` has one element per row, which is broadcast along it.
template <size_t Operands>
struct RowStrides {
  explicit RowStrides(const MergedAxes& axes)
      : length(axes.size(0), axes.numel()), several(axes.rank() > 1), starts(axes, 1) {
    for (size_t i = 0; i < Operands; ++i) repeating |= uint64_t{axes.stride(0, i) == 0} << i;
  }

  FastDivisor length;
  bool several;
  uint64_t repeating = 0;
  Indexer<Operands, kMostVectorizedAxes - 1> starts;
};

// One thread's work in the vectorized kernel: `Lanes` consecutive elements of a row. `Bools` has a
// bit for each operand that is stored as bool, and not as `In` or `Out`.
template <class Counts, uint64_t Bools, class In, class Out, int Lanes>
class VectorizedWork {
 public:
  using T = ComputeType<In>;
  using Results = std::array<std::array<T, Counts::kResults>, Lanes>;
  using Starts = std::array<int64_t, Counts::kOperands>;

  __device__ __forceinline__ VectorizedWork(const Arguments<T, Counts>& args, uint64_t repeating,
                                            const Starts& starts, int64_t column)
      : args_(args), repeating_(repeating), starts_(starts), column_(column) {}

  template <class Functor, size_t... I>
  __device__ __forceinline__ void run(Functor /*functor*/, std::index_sequence<I...> inputs) const {
    // All the loads are issued before the first value is used, so that their latencies overlap.
    compute<Functor>(inputs, load<I>()...);
  }

 private:
  template <size_t I>
  using Stored = std::conditional_t<(Bools >> I & 1) != 0, StoredBool,
                                    std::conditional_t<(I < Counts::kInputs), In, Out>>;

  template <class Functor, size_t... I>
  __device__ __forceinline__ void compute(std::index_sequence<I...> inputs,
                                          const AlignedVector<Stored<I>, Lanes>&... vecs) const {
    Results results;
    GS_UNROLL(64)
    for (int lane = 0; lane < Lanes; ++lane) {
      const Cursor<T, Counts> cursor = cursor_on(inputs, vecs.lanes[lane]...);
      Functor::apply(cursor);
      results[lane] = cursor.results;
    }
    store(results, std::make_index_sequence<Counts::kResults>());
  }

  template <size_t... I>
  __device__ __forceinline__ Cursor<T, Counts> cursor_on(std::index_sequence<I...> /*inputs*/,
                                                         const Stored<I>&... elements) const {
    return {{(args_.operands[I].data != nullptr ? converted<T>(elements) : args_.numbers[I])...},
            {},
            args_.wanted};
  }

  template <size_t I>
  __device__ __forceinline__ AlignedVector<Stored<I>, Lanes> load() const {
    AlignedVector<Stored<I>, Lanes> vec{};
    if (args_.operands[I].data == nullptr) return vec;
    const auto* const row = static_cast<const Stored<I>*>(args_.operands[I].data) + starts_[I];
    if ((repeating_ >> I & 1) == 0) return vec.load(row + column_);
    const Stored<I> element = *row;
    GS_UNROLL(64)
    for (int lane = 0; lane < Lanes; ++lane) vec.lanes[lane] = element;
    return vec;
  }

  template <size_t... R>
  __device__ __forceinline__ void store(const Results& results,
                                        std::index_sequence<R...> /*results*/) const {
    (store_result<R>(results), ...);
  }

  template <size_t R>
  __device__ __forceinline__ void store_result(const Results& results) const {
    constexpr size_t kOperand = Counts::kInputs + R;
    if ((args_.wanted >> R & 1) == 0) return;
    AlignedVector<Stored<kOperand>, Lanes> vec;
    GS_UNROLL(64)
    for (int lane = 0; lane < Lanes; ++lane) {
      vec.lanes[lane] = converted<Stored<kOperand>>(results[lane][R]);
    }
    vec.store(static_cast<Stored<kOperand>*>(args_.operands[kOperand].data) + starts_[kOperand] +
              column_);
  }

  const Arguments<T, Counts>& args_;
  uint64_t repeating_;
  Starts starts_;
  int64_t column_;
};

// The elements that a thread takes: as many as fit in one vector of the wider type.
template <class In, class Out>
inline constexpr int kSharedLanes = kLanes<In> < kLanes<Out> ? kLanes<In> : kLanes<Out>;

template <class Functor, class In, class Out>
__global__ void __launch_bounds__(kThreads)
    vectorized_kernel(const __grid_constant__ Arguments<ComputeType<In>, ArityOf<Functor>> args,
                      const __grid_constant__ RowStrides<ArityOf<Functor>::kOperands> rows) {
  constexpr int kWidth = kSharedLanes<In, Out>;
  constexpr uint64_t kBools = Functor::kBoolInputs | uint64_t{Functor::kBoolResults}
                                                         << Functor::kInputs;
  const std::make_index_sequence<Functor::kInputs> inputs;
  int64_t position = thread_position() * kWidth;
  if (!may_write(args.ticket)) return;
  args.begin();
  if (position + kWidth <= args.count) {
    const int64_t row = rows.several ? rows.length.quotient(position) : 0;
    const int64_t column = position - row * rows.length.value();
    VectorizedWork<ArityOf<Functor>, kBools, In, Out, kWidth>(args, rows.repeating,
                                                              rows.starts.offsets(row), column)
        .run(Functor(), inputs);
  } else {
    // With several rows, each is a whole number of vectors. So only a single row can have a tail.
    GS_UNROLL(1)
    for (; position < args.count; ++position) {
      VectorizedWork<ArityOf<Functor>, kBools, In, Out, 1>(args, rows.repeating, {}, position)
          .run(Functor(), inputs);
    }
  }
  args.end();
}

// Launches kernels for one task. Its members stay out of line, so that functors share their code.
class ElementwiseLauncher {
 public:
  [[gnu::noinline]] explicit ElementwiseLauncher(const ElementwiseTask& task)
      : task_(task), plan_(task), device_(Device::use(plan_.place())) {
    if (task.is_update) ticket_ = device_.issue_ticket(task.outputs.back()->storage().data());
  }
  ElementwiseLauncher(const ElementwiseLauncher&) = delete;
  ElementwiseLauncher& operator=(const ElementwiseLauncher&) = delete;
  [[gnu::noinline]] ~ElementwiseLauncher() = default;

  void expect_faults() { sink_ = device_.fault_sink(task_.op); }

 protected:
  const ElementwisePlan& plan() const { return plan_; }

  template <class T, class Counts, size_t N>
  [[gnu::noinline]] bool launch_vectorized(void (*kernel)(Arguments<T, Counts>, RowStrides<N>),
                                           const VectorFormat& format) const {
    if (task_.compute != kDTypeOf<T> || !plan_.fits(format)) return false;
    launch(device_, divide_up(task_.numel, format.lanes), kernel, {task_, plan_, sink_, ticket_},
           RowStrides<N>(plan_.axes()));
    return true;
  }

  template <class T, class Counts, size_t N>
  [[gnu::noinline]] void launch_strided(void (*kernel)(Arguments<T, Counts>, Indexer<N>)) const {
    launch(device_, task_.numel, kernel, {task_, plan_, sink_, ticket_}, Indexer<N>(plan_.axes()));
  }

 private:
  const ElementwiseTask& task_;
  ElementwisePlan plan_;
  Device& device_;
  FaultSink sink_;
  UpdateTicket ticket_;
};

// Launches a functor's kernels for one task. The functor computes in the task's compute dtype.
template <class Functor>
class ElementwiseLaunch : public ElementwiseLauncher {
 public:
  using ElementwiseLauncher::ElementwiseLauncher;

  DType leading_dtype() const {
    return plan().leading_dtype(Functor::kBoolInputs, Functor::kBoolResults);
  }

  // Launches the vectorized kernel, or returns false and does nothing if the operands do not fit
  // it.
  template <class In, class Out = In>
  bool vectorized(DType input, DType result) const {
    return launch_vectorized(
        &vectorized_kernel<Functor, In, Out>,
        {input, result, kSharedLanes<In, Out>, Functor::kBoolInputs, Functor::kBoolResults});
  }

  template <class T>
  void strided() const {
    launch_strided(&strided_kernel<T, Functor>);
  }
};

// The kernel that generated code registers for an elementwise functor.
template <class Functor>
void elementwise(const ElementwiseTask& task) {
  ElementwiseLaunch<Functor> call(task);
  const DType dtype = call.leading_dtype();
  if constexpr (Functor::kIntegers) {
    if (task.compute == DType::Int64) {
      call.expect_faults();
      if (dtype == DType::Int64 && call.template vectorized<int64_t>(dtype, dtype)) return;
      if (dtype == DType::Int32 && call.template vectorized<int32_t>(dtype, dtype)) return;
      if (dtype == DType::Bool && call.template vectorized<StoredBool>(dtype, dtype)) return;
      return call.template strided<int64_t>();
    }
  }
  if constexpr (Functor::kFloats) {
    if (dtype == DType::Float32 && call.template vectorized<float>(dtype, dtype)) return;
    if (dtype == DType::BFloat16 && call.template vectorized<BFloat16>(dtype, dtype)) return;
    if (dtype == DType::Float16 && call.template vectorized<Float16>(dtype, dtype)) return;
    if (dtype == DType::Float64 && call.template vectorized<double>(dtype, dtype)) return;
    visit_float_compute(task.compute, [&]<class T>(T) { call.template strided<T>(); });
  }
}

}  // namespace gs::cuda
