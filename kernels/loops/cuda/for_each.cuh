// The CUDA loop that calls a job once for each index, with one thread for each.
#pragma once

#include <variant>

#include "kernels/devices/cuda/launch.cuh"

namespace gs::cuda {

template <class Job>
__global__ void for_each_kernel(Job job, int64_t count) {
  if (const int64_t i = thread_position(); i < count) job(i);
}

// Launches the functor that the std::variant `job` holds, for each index below `count`.
template <class Jobs>
void for_each_index(const Jobs& job, int64_t count, int64_t /*cost*/, Place place) {
  std::visit(
      [&]<class Job>(const Job& each) {
        launch(Device::use(place), count, for_each_kernel<Job>, each, count);
      },
      job);
}

}  // namespace gs::cuda
