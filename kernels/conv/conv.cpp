// Convolution and its two gradients by im2col and GEMM, for every device. The work is cut into
// chunks, so that the columns take little memory. For each group:
//
//   convolve           y = weight im2col(x)
//   conv_input_grad    x = col2im(weight^T y)
//   conv_weight_grad   weight = y im2col(x)^T
#include "kernels/conv/conv.h"

#include <algorithm>
#include <array>
#include <optional>

#include "kernels/conv/direct.h"
#include "kernels/conv/shapes.h"
#include "kernels/matmul/matmul.h"
#include "kernels/view/views.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/copy.h"

namespace gs::portable::kernels {
namespace {

using math::Span;
using math::WindowAxis;
using math::Windows;

constinit const Kernel<ColumnKernel> kIm2col(kIm2colKey);
constinit const Kernel<ColumnKernel> kCol2im(kCol2imKey);
constinit const Kernel<MatmulKernel> kMatmul(kMatmulKey);
constinit const Kernel<DirectKernel> kConvolve(kConvolveKey);
constinit const Kernel<DirectKernel> kInputGrad(kInputGradKey);
constinit const Kernel<DirectKernel> kWeightGrad(kWeightGradKey);

// The number of elements in a chunk's columns: a core's share of the cache, or enough to fill a
// GPU.
constexpr int64_t kCpuChunk = int64_t{1} << 17;
constexpr int64_t kGpuChunk = int64_t{1} << 26;
// If one sample's columns would have more elements than this, it is cut into boxes with half as
// many.
constexpr int64_t kMostCpuColumns = int64_t{1} << 21;
constexpr int64_t kMostGpuColumns = 2 * kGpuChunk;
// A GEMM with fewer columns spends most of its time reading the weight.
constexpr int64_t kLeastColumns = 256;
// The weight's gradient is accumulated in up to this many partial sums. Their number does not
// depend on the thread count, so neither does the result.
constexpr int64_t kMostPartialSums = 16;
constexpr int64_t kMostPartialElements = int64_t{1} << 24;  // The limit for all of them together.

// Reshapes a contiguous array.
Array shaped(const Array& array, const Dims& shape) {
  Geometry geometry = Geometry::contiguous(shape);
  geometry.offset = array.geometry().offset;
  return array.with_geometry(geometry);
}

// Slices the first axis.
Array part(const Array& array, int64_t begin, int64_t end) {
  return array.with_geometry(views::sliced(array.geometry(), 0, begin, end, 1));
}

// Swaps the first two axes.
Array swapped(const Array& array) {
  return array.with_geometry(views::move_axes(array.geometry(), 0, 1));
}

// The work of one GEMM: a range of samples, and the same box of windows in each.
struct Chunk {
  Span samples;
  std::array<Span, 3> box;
  Windows windows;  // Only the windows of the box, positioned in the whole input plane.

  // The number of columns.
  int64_t width() const { return samples.size() * windows.count(); }
  Array of_input(const Array& input) const { return part(input, samples.begin, samples.end); }
  // Returns the chunk's part of the output, as [channels, samples, box...].
  Array of_output(const Array& output) const {
    Geometry geometry = of_input(output).geometry();
    for (size_t axis = 2; axis < output.ndim(); ++axis) {
      const Span span = box[axis + box.size() - output.ndim()];
      geometry = views::sliced(geometry, axis, span.begin, span.end, 1);
    }
    return swapped(output.with_geometry(geometry));
  }
};

// Cuts a convolution into chunks. The samples are cut into runs, and each run is one chunk. If a
// single sample's columns are too large, its windows are cut into boxes, and each box is a chunk.
class Chunks {
 public:
  Chunks(const Dims& input, const Dims& weight, const Ints& stride, const Padding& padding,
         const Ints& dilation, int64_t groups, const Array& out)
      : windows_(
            shapes::sliding_windows(input, shapes::spatial(weight), stride, padding, dilation)),
        samples_(input[0]),
        groups_(groups),
        filters_(weight[0] / groups),
        filter_size_(weight[1] * windows_.taps()),
        dtype_(compute_dtype(out.dtype())),
        place_(out.place()),
        factors_(!place_.is_cpu() && is_half(out.dtype()) ? out.dtype() : dtype_) {
    const int64_t height = std::max<int64_t>(checked_numel({groups, filter_size_}), 1);
    const int64_t fitting = (place_.is_cpu() ? kMostCpuColumns : kMostGpuColumns) / height;
    // This many columns take no more memory than the weight, so a chunk may always have them.
    const int64_t least = std::clamp<int64_t>(filters_, 1, kLeastColumns);
    const int64_t widest = std::max(fitting, least);
    const int64_t count = windows_.count();
    run_length_ = std::max({(place_.is_cpu() ? kCpuChunk : kGpuChunk) / height / count,
                            std::min(kLeastColumns, widest) / count, int64_t{1}});
    int64_t room = count <= widest ? count : std::max(fitting / 2, least);
    for (size_t i = box_.size(); i-- > 0;) {
      const int64_t length = (windows_.*kAxes[i]).count;
      box_[i] = std::clamp<int64_t>(room, 1, length);
      room /= length;
      boxes_ *= parts_along(i);
    }
  }

  // Tries the CPU's direct kernel, and returns whether it did the work.
  bool run_directly(const Kernel<DirectKernel>& kernel, const Array& first, const Array& second,
                    const Array& bias, const Array& out) const {
    return place_.is_cpu() && kernel.on(place_)({windows_, samples_, groups_,
                                                 filter_size_ / windows_.taps(), filters_},
                                                first, second, bias, out);
  }

  // Whether the convolution is one product for each sample, of the weight and the sample as it is.
  // The CPU's product needs some width to fill its tiles, and otherwise does better on im2col's
  // columns, which join the samples.
  bool is_pointwise() const {
    const auto maps_alike = [](const WindowAxis& axis) {
      return axis.size == 1 && axis.stride == 1 && axis.before == 0 && axis.count == axis.input;
    };
    return place_.is_cpu() && groups_ == 1 && (windows_.count() >= 32 || samples_ == 1) &&
           maps_alike(windows_.depth) && maps_alike(windows_.height) && maps_alike(windows_.width);
  }
  // Computes `out = weight planes + start` for such a convolution, or that with the transpose.
  void multiply_planes(const Array& weight, bool transposes, const Array& planes,
                       const Array& start, const Array& out) const {
    const auto by_channel = [&](const Array& each) {
      return shaped(each, {samples_, each.shape()[1], windows_.count()});
    };
    const Staged result(out, out.dtype());
    kMatmul.on(place_)(shaped(dense(weight, weight.dtype()), weight_shape()),
                       by_channel(dense(planes, planes.dtype())), start, transposes, false,
                       by_channel(result.array()));
    result.finish();
  }

  // The dtype of sums, and that of the GEMM's factors. A GPU keeps those in half precision, for its
  // tensor cores.
  DType dtype() const { return dtype_; }
  DType factors() const { return factors_; }
  int64_t runs() const { return (samples_ + run_length_ - 1) / run_length_; }
  int64_t boxes() const { return boxes_; }
  int64_t count() const { return runs() * boxes_; }
  // Returns a chunk. The boxes of one run have consecutive indices.
  Chunk operator[](int64_t index) const {
    Chunk chunk{{}, {}, windows_};
    for (size_t i = box_.size(); i-- > 0; index /= parts_along(i)) {
      WindowAxis& axis = chunk.windows.*kAxes[i];
      const int64_t begin = index % parts_along(i) * box_[i];
      axis.count = std::min(box_[i], axis.count - begin);
      axis.before -= begin * axis.stride;
      chunk.box[i] = {begin, begin + axis.count};
    }
    chunk.samples = {index * run_length_, std::min(samples_, (index + 1) * run_length_)};
    return chunk;
  }

  // Runs tasks on the thread pool for the CPU, where a single task can still use every thread. For
  // a GPU, it runs them in order, since they only queue kernels.
  template <class Task>
  void run(int64_t tasks, const Task& task) const {
    if (place_.is_cpu()) return parallel_tasks(tasks, task);
    for (int64_t i = 0; i < tasks; ++i) task(i);
  }

  // The weight, the columns and the output are each a batch with one matrix for each group.
  Dims weight_shape() const { return {groups_, filters_, filter_size_}; }
  Array new_columns(const Chunk& chunk, DType dtype) const {
    return {{groups_, filter_size_, chunk.width()}, dtype, place_};
  }
  Array columns(const Array& input, const Chunk& chunk) const {
    Array result = new_columns(chunk, factors_);
    kIm2col.on(place_)(dense(chunk.of_input(input), factors_), chunk.windows, result);
    return result;
  }
  // Views a contiguous `Chunk::of_output` as the matrices of the GEMM.
  Array rows(const Array& by_channel, const Chunk& chunk) const {
    return shaped(by_channel, {groups_, filters_, chunk.width()});
  }
  Array rows_of(const Array& output, const Chunk& chunk) const {
    return rows(dense(chunk.of_output(output), factors_), chunk);
  }
  // Every box reads the whole of its samples, so with several boxes the input is converted once,
  // here.
  Array prepared(const Array& input) const { return boxes_ > 1 ? dense(input, factors_) : input; }

 private:
  static constexpr std::array kAxes{&Windows::depth, &Windows::height, &Windows::width};

  int64_t parts_along(size_t i) const {
    return ((windows_.*kAxes[i]).count + box_[i] - 1) / box_[i];
  }

  Windows windows_;
  int64_t samples_;
  int64_t groups_;
  int64_t filters_;               // The filters in one group.
  int64_t filter_size_;           // The weights in one filter.
  int64_t run_length_;            // The samples in one run.
  std::array<int64_t, 3> box_{};  // The windows in a box, along each axis.
  int64_t boxes_ = 1;
  DType dtype_;
  Place place_;
  DType factors_;
};

}  // namespace

void convolve(const Array& x, const Array& weight, const Array& bias, const Ints& stride,
              const Padding& padding, const Ints& dilation, int64_t groups, const Array& out) {
  if (out.numel() == 0) return;
  const Chunks chunks(x.shape(), weight.shape(), stride, padding, dilation, groups, out);
  const Array start =
      bias.defined() ? shaped(dense(bias, chunks.factors()), {groups, bias.numel() / groups, 1})
                     : bias;
  if (x.numel() == 0) {
    if (!bias.defined()) return fill_array(out, 0);
    Dims shape(out.ndim() - 1, 1);
    shape[0] = bias.numel();
    return copy_array(shaped(start, shape), out);
  }
  if (chunks.is_pointwise()) return chunks.multiply_planes(weight, false, x, start, out);
  if (chunks.run_directly(kConvolve, x, weight, start, out)) return;
  const Array filters = shaped(dense(weight, chunks.factors()), chunks.weight_shape());
  const Array input = chunks.prepared(x);
  chunks.run(chunks.count(), [&](int64_t index) {
    const Chunk chunk = chunks[index];
    const Staged result(chunk.of_output(out), chunks.factors());
    kMatmul.on(out.place())(filters, chunks.columns(input, chunk), start, false, false,
                            chunks.rows(result.array(), chunk));
    result.finish();
  });
}

void conv_input_grad(const Array& y, const Array& weight, const std::optional<Ints>& /*size*/,
                     const Ints& /*extra*/, const Ints& stride, const Padding& padding,
                     const Ints& dilation, int64_t groups, const Array& out) {
  if (out.numel() == 0 || y.numel() == 0) return fill_array(out, 0);
  const Chunks chunks(out.shape(), weight.shape(), stride, padding, dilation, groups, out);
  if (chunks.is_pointwise()) return chunks.multiply_planes(weight, true, y, {}, out);
  if (chunks.run_directly(kInputGrad, y, weight, {}, out)) return;
  const Array filters = shaped(dense(weight, chunks.factors()), chunks.weight_shape());
  // The boxes of a sample add into the same planes, so one task does them in order.
  chunks.run(chunks.runs(), [&](int64_t run) {
    const int64_t first = run * chunks.boxes();
    const Staged planes(chunks[first].of_input(out), chunks.dtype());
    fill_array(planes.array(), 0);
    for (int64_t index = first; index < first + chunks.boxes(); ++index) {
      const Chunk chunk = chunks[index];
      const Array columns = chunks.new_columns(chunk, chunks.dtype());
      kMatmul.on(out.place())(filters, chunks.rows_of(y, chunk), {}, true, false, columns);
      kCol2im.on(out.place())(planes.array(), chunk.windows, columns);
    }
    planes.finish();
  });
}

void conv_weight_grad(const Array& x, const Array& y, const Ints& /*size*/, const Ints& stride,
                      const Padding& padding, const Ints& dilation, int64_t groups,
                      const Array& out) {
  if (x.numel() == 0 || y.numel() == 0) return fill_array(out, 0);
  const Chunks chunks(x.shape(), out.shape(), stride, padding, dilation, groups, out);
  if (chunks.run_directly(kWeightGrad, x, y, {}, out)) return;
  MatmulKernel* const multiply = kMatmul.on(out.place());
  // Adding up a partial sum costs as much as a narrow GEMM, so each covers at least two chunks.
  const int64_t most =
      out.place().is_cpu() ? std::min(kMostPartialSums, kMostPartialElements / out.numel()) : 1;
  const int64_t partials = std::max<int64_t>(std::min(chunks.count() / 2, most), 1);
  const Staged result(out, chunks.dtype());
  const Array sums = partials == 1 ? shaped(result.array(), {1, out.numel()})
                                   : Array({partials, out.numel()}, chunks.dtype());
  const Array input = chunks.prepared(x);
  chunks.run(partials, [&](int64_t partial) {
    const Array sum = shaped(part(sums, partial, partial + 1), chunks.weight_shape());
    for (int64_t index = partial; index < chunks.count(); index += partials) {
      const Chunk chunk = chunks[index];
      multiply(chunks.rows_of(y, chunk), chunks.columns(input, chunk),
               index == partial ? Array() : sum, false, true, sum);
    }
  });
  if (partials > 1) {
    const Array ones({1, partials}, chunks.dtype());
    fill_array(ones, 1);
    multiply(ones, sums, {}, false, false, shaped(result.array(), {1, out.numel()}));
  }
  result.finish();
}

void unfold(const Array& x, const Ints& size, const Ints& stride, const Padding& padding,
            const Ints& dilation, const Array& out) {
  if (x.numel() == 0) return fill_array(out, 0);
  const Windows windows = shapes::sliding_windows(x.shape(), size, stride, padding, dilation);
  const Staged result(swapped(out), compute_dtype(out.dtype()));
  kIm2col.on(out.place())(dense(x, result.array().dtype()), windows, result.array());
  result.finish();
}

void fold(const Array& columns, const Ints& /*input*/, const Ints& size, const Ints& stride,
          const Padding& padding, const Ints& dilation, const Array& out) {
  if (out.numel() == 0) return;
  const Windows windows = shapes::sliding_windows(out.shape(), size, stride, padding, dilation);
  const Staged result(out, compute_dtype(out.dtype()));
  fill_array(result.array(), 0);
  kCol2im.on(out.place())(result.array(), windows, dense(swapped(columns), result.array().dtype()));
  result.finish();
}

}  // namespace gs::portable::kernels
