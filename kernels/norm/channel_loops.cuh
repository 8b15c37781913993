// The CUDA loops over an array of [samples, channels, positions] in which each channel has
// constants or sums of its own. They read the array as it lies, with its channels first or last.
//
// A unit of work is one chunk of the positions of one channel of one sample. A job has:
//   Channel                           what a thread keeps for one channel
//   begin(sample, channel, first)     makes that, given the thread's first element
//   step(Channel&, x, gradient)       takes one element, and returns the result for it if any
// A job that reduces also has `Partial`, `end(channel, count)`, `combine(a, b)` and `partials`, to
// which each unit's result goes.
#pragma once

#include "kernels/loops/cuda/groups.cuh"

namespace gs::cuda {

struct ChannelLayout {
  // The index of a unit among the partial results.
  __device__ int64_t unit(int64_t sample, int64_t channel, int64_t chunk) const {
    return (sample * channels + channel) * chunks + chunk;
  }
  int64_t units() const { return samples * channels * chunks; }

  bool channels_last;
  int64_t samples;
  int64_t channels;
  int64_t positions;
  int64_t chunk_length;
  int64_t chunks;
};

// The arrays that a loop reads and writes. All have one layout and dtype. `gradient` is read only
// by a job with `kReadsGradient`, and `out` is written only by one that does not reduce.
template <class Stored>
struct ChannelArrays {
  const Stored* x;
  const Stored* gradient;
  Stored* out;
};

template <class Job>
concept Reducing = requires {
  typename Job::Partial;
};

// Takes one vector through a job. There is a channel for each lane, or one for all.
template <class Job, class Stored, size_t Channels>
__device__ __forceinline__ void step_vector(const Job& job, const ChannelArrays<Stored>& arrays,
                                            int64_t at, int count,
                                            std::array<typename Job::Channel, Channels>& channels) {
  using Vector = AlignedVector<Stored, kLanes<Stored>>;
  Vector values = Vector::load_first(arrays.x + at, count);
  Vector given{};
  if constexpr (Job::kReadsGradient) given = Vector::load_first(arrays.gradient + at, count);
  GS_UNROLL(64)
  for (int lane = 0; lane < kLanes<Stored>; ++lane) {
    if (lane >= count) continue;
    const auto x = converted<float>(values.lanes[lane]);
    const auto gradient = converted<float>(given.lanes[lane]);
    if constexpr (Reducing<Job>) {
      job.step(channels[lane % Channels], x, gradient);
    } else {
      values.lanes[lane] = converted<Stored>(job.step(channels[lane % Channels], x, gradient));
    }
  }
  if constexpr (!Reducing<Job>) values.store_first(arrays.out + at, count);
}

// A group of `width` threads takes each unit, whose elements lie side by side.
template <class Job, class Stored>
__global__ void __launch_bounds__(kThreads)
    channels_first_kernel(Job job, ChannelLayout layout, ChannelArrays<Stored> arrays, int width) {
  constexpr int kWidth = kLanes<Stored>;
  const ThreadGroup group(width);
  const int64_t plane = layout.chunks == 1 ? group.index() : group.index() / layout.chunks;
  const int64_t sample = plane / layout.channels;
  const int64_t begin = (group.index() - plane * layout.chunks) * layout.chunk_length;
  const int64_t left = sample < layout.samples ? layout.positions - begin : 0;
  const int64_t start = plane * layout.positions + begin;
  const int length = static_cast<int>(left < layout.chunk_length ? left : layout.chunk_length);
  const int first = group.member() * kWidth;
  std::array<typename Job::Channel, 1> channel{};
  if (first < length) {
    channel[0] = job.begin(sample, plane - sample * layout.channels,
                           converted<float>(arrays.x[start + first]));
  }
  [[maybe_unused]] int taken = 0;
  GS_UNROLL(1)
  for (int at = first; at < length; at += width * kWidth) {
    const int count = length - at < kWidth ? length - at : kWidth;
    step_vector(job, arrays, start + at, count, channel);
    taken += count;
  }
  if constexpr (Reducing<Job>) {
    const auto partial = group.combined<Job>(job.end(channel[0], taken));
    if (length > 0 && group.member() == 0) job.partials[group.index()] = partial;
  }
}

// A thread takes one vector of neighbouring channels through the positions of a chunk.
template <class Job, class Stored>
__global__ void __launch_bounds__(kThreads)
    channels_last_kernel(Job job, ChannelLayout layout, ChannelArrays<Stored> arrays) {
  constexpr int kWidth = kLanes<Stored>;
  const int64_t vectors = divide_up(layout.channels, kWidth);
  const int64_t of_sample = thread_position() / vectors;
  const int64_t first = (thread_position() - of_sample * vectors) * kWidth;
  const int64_t sample = of_sample / layout.chunks;
  if (sample >= layout.samples) return;
  const int64_t chunk = of_sample - sample * layout.chunks;
  const int64_t left = layout.positions - chunk * layout.chunk_length;
  const int length = static_cast<int>(left < layout.chunk_length ? left : layout.chunk_length);
  const int count = layout.channels - first < kWidth ? int(layout.channels - first) : kWidth;
  int64_t at = (sample * layout.positions + chunk * layout.chunk_length) * layout.channels + first;
  std::array<typename Job::Channel, kWidth> channels{};
  GS_UNROLL(64)
  for (int lane = 0; lane < kWidth; ++lane) {
    if (lane >= count) continue;
    channels[lane] = job.begin(sample, first + lane, converted<float>(arrays.x[at + lane]));
  }
  GS_UNROLL(1)
  for (int i = 0; i < length; ++i, at += layout.channels) {
    step_vector(job, arrays, at, count, channels);
  }
  if constexpr (Reducing<Job>) {
    GS_UNROLL(64)
    for (int lane = 0; lane < kWidth; ++lane) {
      if (lane >= count) continue;
      job.partials[layout.unit(sample, first + lane, chunk)] = job.end(channels[lane], length);
    }
  }
}

// Chooses the chunks for a shape. No thread takes more than 64 elements of one channel, which keeps
// its sums precise. With `merges_samples`, the samples of a channels-last array count as one.
inline ChannelLayout channel_layout(const Dims& shape, bool channels_last, bool merges_samples) {
  // With its channels last, a smaller array gets shorter chunks, to have threads for the whole GPU.
  constexpr int64_t kElementsPerRow = int64_t{1} << 21;
  ChannelLayout layout{channels_last, shape[0], shape[1], shape[2], int64_t{32} * kThreads, 0};
  if (channels_last) {
    layout.chunk_length = std::clamp<int64_t>(numel_of(shape) / kElementsPerRow, 16, 64);
    if (merges_samples) layout.positions *= std::exchange(layout.samples, 1);
  }
  layout.chunk_length = std::min(layout.chunk_length, layout.positions);
  layout.chunks = divide_up(layout.positions, layout.chunk_length);
  return layout;
}

// Runs a job on dense arrays of half precision or float32. Those that it does not use may be
// undefined.
template <class Job>
void for_each_channel(const Job& job, const ChannelLayout& layout, const Array& x,
                      const Array& gradient, const Array& out) {
  Device& device = Device::use(x.place());
  const auto run = [&]<class Stored>(Stored) {
    const ChannelArrays<Stored> arrays{pointer<Stored>(x),
                                       gradient.defined() ? pointer<Stored>(gradient) : nullptr,
                                       out.defined() ? pointer<Stored>(out) : nullptr};
    if (layout.channels_last) {
      const int64_t vectors = divide_up(layout.channels, kLanes<Stored>);
      return launch(device, layout.samples * layout.chunks * vectors,
                    channels_last_kernel<Job, Stored>, job, layout, arrays);
    }
    const int width = group_width<Stored>(layout.chunk_length);
    launch(device, layout.units() * width, channels_first_kernel<Job, Stored>, job, layout, arrays,
           width);
  };
  if (x.dtype() == DType::Float32) return run(float{});
  x.dtype() == DType::Float16 ? run(Float16{}) : run(BFloat16{});
}

}  // namespace gs::cuda
