// The elementwise and rowwise kernels that may get a task with `sums` set. They run such a task as
// a loop nest of the same functors. Generated code registers them only for the gradients of ops
// with several tensors, since each takes two more kernels to compile.
#pragma once

#include "kernels/loops/cuda/nest.cuh"
#include "kernels/loops/cuda/rowwise.cuh"
#include "kernels/loops/nest_builder.h"

namespace gs::cuda {
namespace detail {

// What a step of a row schedule becomes in a nest.
template <class Step>
struct AsStage {
  using Functor = nest::NoFunctor;
  static void add(NestBuilder& /*nest*/, bool /*per_row*/) {}
};

template <class Applied, size_t... Reads, size_t... Writes>
struct AsStage<rowwise::Map<Applied, rowwise::Slots<Reads...>, rowwise::Slots<Writes...>>> {
  using Functor = Applied;
  static void add(NestBuilder& nest, bool per_row) {
    nest.add_map(per_row, std::array<uint8_t, sizeof...(Reads)>{Reads...},
                 std::array<uint8_t, sizeof...(Writes)>{Writes...});
  }
};

template <class Op, size_t From, size_t To>
void add_reduction(NestBuilder& nest, rowwise::Reduce<Op, From, To> /*step*/) {
  static_assert(!std::same_as<Op, Prod>, "a nest cannot reduce by products");
  nest.add_reduction(std::same_as<Op, Sum>   ? nest::Combine::Sum
                     : std::same_as<Op, Max> ? nest::Combine::Max
                                             : nest::Combine::Min,
                     From, To);
}

// Adds the stages of the sweeps, and returns the kernels. `Done` are the earlier sweeps' functors.
template <class... Done>
NestKernels add_sweeps(NestBuilder& /*nest*/, rowwise::Sweeps<> /*sweeps*/) {
  return kernels_of<false>(nest::Functors<Done..., nest::NoFunctor>());
}

template <class... Done, class OfRow, class OfElements, class... Reductions, class... Later>
NestKernels add_sweeps(
    NestBuilder& nest,
    rowwise::Sweeps<rowwise::Sweep<OfRow, OfElements, Reductions...>, Later...> /*sweeps*/) {
  AsStage<OfRow>::add(nest, true);
  AsStage<OfElements>::add(nest, false);
  (add_reduction(nest, Reductions()), ...);
  return add_sweeps<Done..., typename AsStage<OfRow>::Functor,
                    typename AsStage<OfElements>::Functor>(nest, rowwise::Sweeps<Later...>());
}

}  // namespace detail

template <class Functor>
void summing_elementwise(const ElementwiseTask& task) {
  if (!task.sums) return elementwise<Functor>(task);
  run_nest(task, kernels_of<false>(nest::Functors<Functor>()));
}

template <class Schedule>
void summing_by_rows(const RowwiseTask& task) {
  if (!task.sums) return by_rows<Schedule>(task);
  NestBuilder nest(task, Schedule::kSlots, Schedule::kPerRow);
  const NestKernels kernels = detail::add_sweeps(nest, typename Schedule::Sweeps());
  run_nest(nest.task(), nest.schedule(), kernels);
}

}  // namespace gs::cuda
