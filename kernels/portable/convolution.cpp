// Convolution and its two transposes as matrix products, a few samples at a time, on every device.
#include "kernels/portable/convolution.h"

#include <algorithm>
#include <optional>

#include "kernels/cpu/direct.h"
#include "kernels/shapes/views.h"
#include "kernels/shapes/windows.h"
#include "runtime/core/copy.h"
#include "runtime/core/thread_pool.h"

namespace gs::portable::kernels {
namespace {

using math::Windows;

constinit const Kernel<ColumnKernel> kToColumns(kToColumnsKey);
constinit const Kernel<ColumnKernel> kFromColumns(kFromColumnsKey);
constinit const Kernel<ProductKernel> kProduct(kProductKey);
constinit const Kernel<cpu::DirectKernel> kConvolve(cpu::kConvolveKey);
constinit const Kernel<cpu::DirectKernel> kConvolveBack(cpu::kConvolveBackKey);
constinit const Kernel<cpu::DirectKernel> kCorrelate(cpu::kCorrelateKey);

// The elements of a chunk's columns: a core's share of the cache, or enough to fill a GPU.
constexpr int64_t kCpuChunk = int64_t{1} << 17;
constexpr int64_t kGpuChunk = int64_t{1} << 26;
// A narrower product spends its time on reading the weight.
constexpr int64_t kLeastColumns = 256;
// Partial sums of a weight's gradient. The thread count does not change their number, nor the sum.
constexpr int64_t kLanes = 16;

// Of a contiguous array.
Array shaped(const Array& array, const Dims& shape) {
  Geometry geometry = Geometry::contiguous(shape);
  geometry.offset = array.geometry().offset;
  return array.with_geometry(geometry);
}

Array part(const Array& array, int64_t begin, int64_t end) {
  return array.with_geometry(views::sliced(array.geometry(), 0, begin, end, 1));
}

Array swapped(const Array& array) {
  return array.with_geometry(views::move_axes(array.geometry(), 0, 1));
}

// The convolution from an input of one shape to an output of another, cut into chunks of samples.
class Chunks {
 public:
  Chunks(const Dims& input, const Dims& weight, const Ints& stride, const Padding& padding,
         const Ints& dilation, int64_t groups, const Array& out)
      : windows_(
            shapes::sliding_windows(input, shapes::spatial(weight), stride, padding, dilation)),
        samples_(input[0]),
        groups_(groups),
        filters_(weight[0] / groups),
        depth_(weight[1] * windows_.taps()),
        dtype_(compute_dtype(out.dtype())),
        place_(out.place()) {
    const int64_t each = std::max<int64_t>(checked_numel({groups, depth_, windows_.count()}), 1);
    size_ = std::max({(place_.is_cpu() ? kCpuChunk : kGpuChunk) / each,
                      kLeastColumns / windows_.count(), int64_t{1}});
  }

  // Whether the CPU could do without columns, and has done so.
  bool run_directly(const Kernel<cpu::DirectKernel>& kernel, const Array& first,
                    const Array& second, const Array& bias, const Array& out) const {
    return place_.is_cpu() &&
           kernel.on(place_)({windows_, samples_, groups_, depth_ / windows_.taps(), filters_},
                             first, second, bias, out);
  }

  DType dtype() const { return dtype_; }
  int64_t count() const { return (samples_ + size_ - 1) / size_; }
  // A chunk's samples.
  Array of(const Array& batch, int64_t chunk) const {
    return part(batch, chunk * size_, (chunk + 1) * size_);
  }

  // A task that is alone has the pool to itself. A GPU's are only queued.
  template <class Task>
  void run(int64_t tasks, const Task& task) const {
    if (place_.is_cpu()) return parallel_tasks(tasks, task);
    for (int64_t i = 0; i < tasks; ++i) task(i);
  }

  // The three factors are batches of one matrix for each group.
  Dims weight_shape() const { return {groups_, filters_, depth_}; }
  Array new_columns(int64_t samples) const {
    return {{groups_, depth_, samples * windows_.count()}, dtype_, place_};
  }
  Array columns(const Array& planes) const {
    Array result = new_columns(planes.shape()[0]);
    kToColumns.on(place_)(dense(planes, dtype_), windows_, result);
    return result;
  }
  void add_up(const Array& columns, const Array& planes) const {
    const Staged result(planes, dtype_);
    kFromColumns.on(place_)(result.array(), windows_, columns);
    result.finish();
  }
  // From output that has its channels first and is contiguous.
  Array rows(const Array& by_channel) const {
    return shaped(by_channel, {groups_, filters_, by_channel.shape()[1] * windows_.count()});
  }

 private:
  Windows windows_;
  int64_t samples_;
  int64_t groups_;
  int64_t filters_;  // In one group.
  int64_t depth_;    // The elements of one filter.
  int64_t size_;
  DType dtype_;
  Place place_;
};

}  // namespace

void convolve(const Array& x, const Array& weight, const Array& bias, const Ints& stride,
              const Padding& padding, const Ints& dilation, int64_t groups, const Array& out) {
  if (out.numel() == 0) return;
  const Chunks chunks(x.shape(), weight.shape(), stride, padding, dilation, groups, out);
  const Array start = bias.defined()
                          ? shaped(dense(bias, chunks.dtype()), {groups, bias.numel() / groups, 1})
                          : bias;
  if (x.numel() == 0) {
    if (!bias.defined()) return fill_array(out, 0);
    Dims shape(out.ndim() - 1, 1);
    shape[0] = bias.numel();
    return copy_array(shaped(start, shape), out);
  }
  if (chunks.run_directly(kConvolve, x, weight, start, out)) return;
  const Array filters = shaped(dense(weight, chunks.dtype()), chunks.weight_shape());
  chunks.run(chunks.count(), [&](int64_t chunk) {
    const Staged result(swapped(chunks.of(out, chunk)), chunks.dtype());
    kProduct.on(out.place())(filters, chunks.columns(chunks.of(x, chunk)), start, false, false,
                             chunks.rows(result.array()));
    result.finish();
  });
}

void convolve_back(const Array& y, const Array& weight, const std::optional<Ints>& /*size*/,
                   const Ints& /*extra*/, const Ints& stride, const Padding& padding,
                   const Ints& dilation, int64_t groups, const Array& out) {
  if (out.numel() == 0 || y.numel() == 0) return fill_array(out, 0);
  const Chunks chunks(out.shape(), weight.shape(), stride, padding, dilation, groups, out);
  if (chunks.run_directly(kConvolveBack, y, weight, {}, out)) return;
  const Array filters = shaped(dense(weight, chunks.dtype()), chunks.weight_shape());
  chunks.run(chunks.count(), [&](int64_t chunk) {
    const Array planes = chunks.of(out, chunk);
    const Array rows = chunks.rows(dense(swapped(chunks.of(y, chunk)), chunks.dtype()));
    const Array columns = chunks.new_columns(planes.shape()[0]);
    kProduct.on(out.place())(filters, rows, {}, true, false, columns);
    chunks.add_up(columns, planes);
  });
}

void correlate(const Array& x, const Array& y, const Ints& /*size*/, const Ints& stride,
               const Padding& padding, const Ints& dilation, int64_t groups, const Array& out) {
  if (x.numel() == 0 || y.numel() == 0) return fill_array(out, 0);
  const Chunks chunks(x.shape(), out.shape(), stride, padding, dilation, groups, out);
  if (chunks.run_directly(kCorrelate, x, y, {}, out)) return;
  ProductKernel* const multiply = kProduct.on(out.place());
  // Adding up a lane costs as much as a narrow product, so each has at least two chunks.
  const int64_t lanes =
      out.place().is_cpu() ? std::clamp<int64_t>(chunks.count() / 2, 1, kLanes) : 1;
  const Staged result(out, chunks.dtype());
  const Array sums = lanes == 1 ? shaped(result.array(), {1, out.numel()})
                                : Array({lanes, out.numel()}, chunks.dtype());
  chunks.run(lanes, [&](int64_t lane) {
    const Array sum = shaped(part(sums, lane, lane + 1), chunks.weight_shape());
    for (int64_t chunk = lane; chunk < chunks.count(); chunk += lanes) {
      const Array rows = chunks.rows(dense(swapped(chunks.of(y, chunk)), chunks.dtype()));
      multiply(rows, chunks.columns(chunks.of(x, chunk)), chunk == lane ? Array() : sum, false,
               true, sum);
    }
  });
  if (lanes > 1) {
    const Array ones({1, lanes}, chunks.dtype());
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
  kToColumns.on(out.place())(dense(x, result.array().dtype()), windows, result.array());
  result.finish();
}

void fold(const Array& columns, const Ints& /*input*/, const Ints& size, const Ints& stride,
          const Padding& padding, const Ints& dilation, const Array& out) {
  if (out.numel() == 0) return;
  const Windows windows = shapes::sliding_windows(out.shape(), size, stride, padding, dilation);
  const Staged result(out, compute_dtype(out.dtype()));
  kFromColumns.on(out.place())(result.array(), windows,
                               dense(swapped(columns), result.array().dtype()));
  result.finish();
}

}  // namespace gs::portable::kernels
