// The CUDA skeleton of a rowwise kernel. A group of threads takes a row through every sweep of the
// schedule, which kernels/math/row_schedule.h explains.
//
// A thread keeps only per-row values from one sweep to the next. In each sweep it reads its
// elements again, from the cache, and repeats the earlier element steps, of which the compiler
// drops what is not used. So the last sweep of a softmax loads x again and recomputes exp(x - max).
#pragma once

#include "kernels/loops/cuda/elementwise.cuh"
#include "kernels/loops/cuda/groups.cuh"
#include "kernels/loops/cuda/rowwise_plan.h"
#include "kernels/math/row_schedule.h"

namespace gs::cuda {

// The argument of a rowwise kernel.
template <class T, class Counts>
struct RowArguments {
  static constexpr size_t kOperands = Counts::kOperands;

  RowArguments(const RowwiseTask& task, const RowwisePlan& plan)
      : rows(task.rows->count()),
        length(task.rows->length()),
        rows_per_group(task.rows_per_sum),
        chunk(length),
        dense(plan.dense()),
        summed(uint64_t{task.summed} << Counts::kInputs),
        starts(plan.row_starts()) {
    for (size_t i = 0; i < kOperands; ++i) {
      if (plan.array(i).defined()) {
        operands[i] = elements_of(plan.array(i));
      } else if (i < Counts::kInputs) {
        numbers[i] = number_as<T>(task.inputs[i].number);
      }
    }
  }

  int64_t rows;
  int64_t length;
  int64_t rows_per_group;
  int width = 1;  // The number of threads in a group.
  // A long row is cut into chunks, each with a group of its own. Groups cannot wait for each other,
  // so there is then one launch for each sweep. A launch stops after sweep number `sweep`, and
  // leaves its reductions in `partials`, as [slot, row, chunk], for the later launches to combine.
  int64_t chunk;
  int chunks = 1;
  size_t sweep = 0;
  T* partials = nullptr;
  uint64_t dense;
  uint64_t summed;
  // The data is null for a number or an unwanted result.
  std::array<Elements, kOperands> operands{};
  std::array<T, kOperands> numbers{};
  Indexer<kOperands> starts;  // It maps the number of a row to its offset in each operand.
};

// Computes all the reductions of one sweep as a single reducer.
template <class T, class... Reductions>
struct FusedReducer;

template <class T, class... Op, size_t... From, size_t... To>
struct FusedReducer<T, rowwise::Reduce<Op, From, To>...> {
  using State = std::array<T, sizeof...(Op)>;

  __device__ static State identity() { return {Op::template kIdentity<T>...}; }
  __device__ static State lift(const auto& slots) { return {slots[From]...}; }
  __device__ static State combine(const State& a, const State& b) {
    return combine(a, b, std::index_sequence_for<Op...>());
  }
  // Calls `visit(slot, value)` for each result.
  __device__ static void for_each(State& state, const auto& visit) {
    size_t i = 0;
    (visit(To, state[i++]), ...);
  }

 private:
  template <size_t... I>
  __device__ static State combine(const State& a, const State& b, std::index_sequence<I...>) {
    return {Op::combine(a[I], b[I])...};
  }
};

// One thread's share of one row. A thread beyond the last row does no work, but must still take
// part in its block's barriers.
template <class Schedule, class Stored>
class RowWork {
 public:
  using T = ComputeType<Stored>;
  using Args = RowArguments<T, ArityOf<Schedule>>;

  __device__ __forceinline__ RowWork(const Args& args, const ThreadGroup& group, int64_t row_batch,
                                     int chunk_index, int64_t turn)
      : args_(args),
        group_(group),
        row_batch_(row_batch),
        row_(row_batch * args.rows_per_group + turn),
        chunk_index_(chunk_index),
        has_row_(row_ < args.rows),
        adds_(turn > 0),
        starts_(args.starts.offsets(has_row_ ? row_ : 0)) {
    GS_UNROLL(64)
    for (size_t i = 0; i != Schedule::kInputs; ++i) {
      const Elements& input = args.operands[i];
      const bool reads = input.data != nullptr && !is_dense(i);
      of_row_[i] = reads ? input.load<T>(starts_[i]) : args.numbers[i];
    }
  }

  template <class... Each>
  __device__ __forceinline__ void run(rowwise::Sweeps<Each...> /*sweeps*/) {
    run_from(rowwise::Sweeps<>(), Each()...);
  }

 private:
  static constexpr int kWidth = kLanes<Stored>;
  using Values = std::array<T, Schedule::kSlots>;
  using Lanes = std::array<Values, kWidth>;
  template <size_t I>
  using Held = std::conditional_t<(Schedule::kBools >> I & 1) != 0, StoredBool, Stored>;

  __device__ static constexpr bool is_per_row(size_t slot) {
    return (Schedule::kPerRow >> slot & 1) != 0;
  }
  __device__ bool is_dense(size_t i) const { return !is_per_row(i) && (args_.dense >> i & 1) != 0; }

  // Runs one sweep, and then the later ones. `Done` lists the element steps of the earlier sweeps.
  template <class... Done, class OfRow, class OfElements, class... Reductions, class... Later>
  __device__ __forceinline__ void run_from(
      rowwise::Sweeps<Done...> /*done*/, rowwise::Sweep<OfRow, OfElements, Reductions...> /*sweep*/,
      Later... later) {
    using Steps = rowwise::Sweeps<Done..., OfElements>;
    apply(OfRow(), of_row_);
    if constexpr (sizeof...(Later) > 0) {
      if (!reduce<FusedReducer<T, Reductions...>>(Steps(), sizeof...(Done))) return;
      run_from(Steps(), later...);
    } else {
      const std::make_index_sequence<Schedule::kResults> results;
      if (has_row_ && chunk_index_ == 0 && group_.member() == 0) store_row(results);
      if constexpr (!std::same_as<OfElements, rowwise::Skip>) {
        for_each_vector(Steps(), [&](const Lanes& lanes, int64_t at, int count) {
          store_elements(results, lanes, at, count);
        });
      }
    }
  }

  // Computes a sweep's reductions, or combines their partial results from an earlier launch. It
  // returns false if this launch ends with this sweep.
  template <class Reducer>
  __device__ __forceinline__ bool reduce(auto steps, size_t sweep) {
    auto state = Reducer::identity();
    const auto partials = [&](size_t slot) {
      return args_.partials + (slot * args_.rows + row_) * args_.chunks;
    };
    const bool is_split = args_.chunks > 1;
    if (is_split && sweep < args_.sweep) {
      for (int i = group_.member(); has_row_ && i < args_.chunks; i += group_.width()) {
        auto part = Reducer::identity();
        Reducer::for_each(part, [&](size_t slot, T& value) { value = partials(slot)[i]; });
        state = Reducer::combine(state, part);
      }
    } else {
      for_each_vector(steps, [&](const Lanes& lanes, int64_t /*at*/, int count) {
        auto part = Reducer::lift(lanes[0]);
        GS_UNROLL(64)
        for (int lane = 1; lane < kWidth; ++lane) {
          if (lane < count) part = Reducer::combine(part, Reducer::lift(lanes[lane]));
        }
        state = Reducer::combine(state, part);
      });
    }
    state = group_.template combined<Reducer>(state);
    const bool ends = is_split && sweep == args_.sweep;
    Reducer::for_each(state, [&](size_t slot, T& value) {
      of_row_[slot] = value;
      if (ends && has_row_ && group_.member() == 0) partials(slot)[chunk_index_] = value;
    });
    return !ends;
  }

  // Loads each of this thread's vectors, applies the element steps, and calls
  // `visit(lanes, at, count)`.
  template <class... Steps>
  __device__ __forceinline__ void for_each_vector(rowwise::Sweeps<Steps...> /*steps*/,
                                                  const auto& visit) const {
    const int64_t begin = chunk_index_ * args_.chunk;
    const int64_t last = begin + args_.chunk < args_.length ? begin + args_.chunk : args_.length;
    const int64_t end = has_row_ ? last : 0;
    GS_UNROLL(1)
    for (int64_t at = begin + group_.member() * kWidth; at < end; at += group_.width() * kWidth) {
      const int count = end - at < kWidth ? static_cast<int>(end - at) : kWidth;
      Lanes lanes;
      GS_UNROLL(64)
      for (int lane = 0; lane < kWidth; ++lane) lanes[lane] = of_row_;
      load(std::make_index_sequence<Schedule::kInputs>(), lanes, at, count);
      GS_UNROLL(64)
      for (int lane = 0; lane < kWidth; ++lane) (apply(Steps(), lanes[lane]), ...);
      visit(lanes, at, count);
    }
  }

  __device__ void apply(rowwise::Skip /*step*/, Values& /*values*/) const {}

  template <class Functor, size_t... Reads, size_t... Writes>
  __device__ __forceinline__ void apply(
      rowwise::Map<Functor, rowwise::Slots<Reads...>, rowwise::Slots<Writes...>> /*step*/,
      Values& values) const {
    const Cursor<T, ArityOf<Functor>> cursor{{values[Reads]...}, {}, ~0U};
    Functor::apply(cursor);
    size_t i = 0;
    ((values[Writes] = cursor.results[i++]), ...);
  }

  template <size_t... I>
  __device__ __forceinline__ void load(std::index_sequence<I...> /*inputs*/,
                                       [[maybe_unused]] Lanes& lanes, [[maybe_unused]] int64_t at,
                                       [[maybe_unused]] int count) const {
    (load<I>(lanes, at, count), ...);
  }

  template <size_t I>
  __device__ __forceinline__ void load(Lanes& lanes, int64_t at, int count) const {
    if (!is_dense(I)) return;
    const auto* const from = static_cast<const Held<I>*>(args_.operands[I].data) + starts_[I] + at;
    const auto vec = AlignedVector<Held<I>, kWidth>::load_first(from, count);
    GS_UNROLL(64)
    for (int lane = 0; lane < kWidth; ++lane) lanes[lane][I] = converted<T>(vec.lanes[lane]);
  }

  template <size_t... R>
  __device__ __forceinline__ void store_row(std::index_sequence<R...> /*results*/) const {
    const auto store = [&](size_t i) {
      if (is_per_row(i) && args_.operands[i].data != nullptr) {
        args_.operands[i].store(starts_[i], of_row_[i]);
      }
    };
    (store(Schedule::kInputs + R), ...);
  }

  template <size_t... R>
  __device__ __forceinline__ void store_elements(std::index_sequence<R...> /*results*/,
                                                 const Lanes& lanes, int64_t at, int count) const {
    (store<Schedule::kInputs + R>(lanes, at, count), ...);
  }

  template <size_t I>
  __device__ __forceinline__ void store(const Lanes& lanes, int64_t at, int count) const {
    const Elements& result = args_.operands[I];
    if (is_per_row(I) || result.data == nullptr) return;
    if (is_dense(I)) {
      AlignedVector<Held<I>, kWidth> vec;
      GS_UNROLL(64)
      for (int lane = 0; lane < kWidth; ++lane)
        vec.lanes[lane] = converted<Held<I>>(lanes[lane][I]);
      vec.store_first(static_cast<Held<I>*>(result.data) + starts_[I] + at, count);
    } else if ((args_.summed >> I & 1) != 0) {
      // A thread has the same columns in every row of its batch, so the sums need no atomics.
      T* const sums = static_cast<T*>(result.data) + row_batch_ * args_.length + at;
      GS_UNROLL(64)
      for (int lane = 0; lane < kWidth; ++lane) {
        if (lane < count) sums[lane] = adds_ ? sums[lane] + lanes[lane][I] : lanes[lane][I];
      }
    } else if (at == 0) {
      result.store(starts_[I], lanes[0][I]);
    }
  }

  const Args& args_;
  const ThreadGroup& group_;
  int64_t row_batch_;  // The number of the batch of rows that the group takes one after another.
  int64_t row_;
  int chunk_index_;
  bool has_row_;
  bool adds_;
  std::array<int64_t, Args::kOperands> starts_;
  Values of_row_{};  // The values of the per-row slots.
};

template <class Schedule, class Stored>
__global__ void __launch_bounds__(kThreads) rowwise_kernel(
    const __grid_constant__ RowArguments<ComputeType<Stored>, ArityOf<Schedule>> args) {
  const ThreadGroup group(args.width);
  const int64_t row_batch = args.chunks == 1 ? group.index() : group.index() / args.chunks;
  const auto chunk_index = static_cast<int>(group.index() - row_batch * args.chunks);
  GS_UNROLL(1)
  for (int64_t turn = 0; turn < args.rows_per_group; ++turn) {
    RowWork<Schedule, Stored>(args, group, row_batch, chunk_index, turn)
        .run(typename Schedule::Sweeps());
  }
}

// Chooses the chunks and the size of a group, and launches. It is not inlined, so that all kernels
// of one arity share its code.
template <class Stored, class T, class Counts>
[[gnu::noinline]] void launch_rows(void (*kernel)(RowArguments<T, Counts>), const RowwiseTask& task,
                                   const RowwisePlan& plan, int64_t slots, size_t sweeps) {
  // Rows are cut only if they are too few to fill the GPU, or too long to be summed accurately.
  constexpr int64_t kLeastChunk = int64_t{32} * kThreads * kLanes<Stored>;
  constexpr int64_t kMostChunks = 1024;
  RowArguments<T, Counts> args(task, plan);
  Array partials;
  if (args.length > kLeastChunk * (args.rows < 512 ? 1 : 32)) {
    args.chunk = divide_up(args.length, kMostChunks * kLeastChunk) * kLeastChunk;
    args.chunks = static_cast<int>(divide_up(args.length, args.chunk));
    partials = Array({slots, args.rows, args.chunks}, task.compute, plan.place());
    args.partials = pointer<T>(partials);
  }
  args.width = group_width<Stored>(args.chunk);
  Device& device = Device::use(plan.place());
  const int64_t groups = divide_up(args.rows, args.rows_per_group) * args.chunks;
  for (; args.sweep < (args.chunks > 1 ? sweeps : 1); ++args.sweep) {
    launch(device, groups * args.width, kernel, args);
  }
}

template <class... Each>
constexpr size_t count_of(rowwise::Sweeps<Each...> /*sweeps*/) {
  return sizeof...(Each);
}

// The kernel that generated code registers for a rowwise schedule.
template <class Schedule>
void by_rows(const RowwiseTask& task) {
  const RowwisePlan plan(task, Schedule::kPerRow, Schedule::kBools);
  visit_float_rows(plan.stored(), [&]<class Stored>(Stored, DType /*dtype*/) {
    launch_rows<Stored>(&rowwise_kernel<Schedule, Stored>, task, plan, Schedule::kSlots,
                        count_of(typename Schedule::Sweeps()));
  });
  plan.finish();
}

}  // namespace gs::cuda
