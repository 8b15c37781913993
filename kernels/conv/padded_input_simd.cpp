// Works out the arrangement of direct convolution's padded input, and copies planes into it.
#include "kernels/conv/padded_input_simd.h"

#include <cstring>

#include "runtime/base/thread_pool.h"

namespace gs::cpu {
namespace {

using math::WindowAxis;

std::array<WindowAxis, 3> axes_of(const math::Windows& windows) {
  return {windows.depth, windows.height, windows.width};
}

// Returns the size of a phase: one element for each window, and those that the last tap reads
// beyond.
int64_t extent_of(const WindowAxis& axis) {
  return axis.count + (axis.size - 1) * axis.dilation / axis.stride;
}

}  // namespace

bool PaddedInput::is_worthwhile(const math::Windows& windows) {
  double growth = 1;
  for (const WindowAxis& axis : axes_of(windows)) {
    growth *= static_cast<double>(extent_of(axis)) / static_cast<double>(axis.count);
  }
  return growth <= 2;
}

PaddedInput::PaddedInput(const math::Windows& windows) : windows_(windows) {
  for (size_t i = 0; i < axes_.size(); ++i) {
    const WindowAxis axis = axes_of(windows)[i];
    axes_[i].extent = extent_of(axis);
    // The remainders repeat once one of them is zero again.
    axes_[i].remainders.push_back(0);
    for (int64_t tap = 1; tap < axis.size && tap * axis.dilation % axis.stride != 0; ++tap) {
      axes_[i].remainders.push_back(tap * axis.dilation % axis.stride);
    }
    phase_size_ *= axes_[i].extent;
    plane_ *= axes_[i].extent * std::ssize(axes_[i].remainders);
  }
  list_rows();
}

void PaddedInput::list_rows() {
  const auto [depth, height, width] = windows_;
  // Gives the positions of a phase that hold input and not padding.
  const auto inside = [](WindowAxis axis, int64_t extent, int64_t remainder) {
    axis.count = extent;
    axis.before -= remainder;
    return axis.windows_reading(0);
  };
  int64_t start = 0;
  for (const int64_t rz : axes_[0].remainders) {
    for (const int64_t ry : axes_[1].remainders) {
      for (const int64_t rx : axes_[2].remainders) {
        const math::Span xs = inside(width, axes_[2].extent, rx);
        const math::Box box{inside(depth, axes_[0].extent, rz), inside(height, axes_[1].extent, ry),
                            xs};
        for (int64_t z = box.depth.begin; z < box.depth.end && xs.size() > 0; ++z) {
          for (int64_t y = box.height.begin; y < box.height.end; ++y) {
            const int64_t row =
                (depth.position(z, 0) + rz) * height.input + height.position(y, 0) + ry;
            rows_.push_back({row * width.input + width.position(xs.begin, 0) + rx,
                             start + window_offset({z, y, xs.begin}), xs.size()});
          }
        }
        start += phase_size_;
      }
    }
  }
}

std::vector<int64_t> PaddedInput::tap_offsets(int64_t planes) const {
  const std::array<WindowAxis, 3> axes = axes_of(windows_);
  const int64_t taps = windows_.taps();
  std::vector<int64_t> offsets(planes * taps);
  for (int64_t tap = 0; tap < taps; ++tap) {
    const math::Point at = windows_.tap(tap);
    std::array<int64_t, 3> steps{at.depth, at.height, at.width};
    int64_t phase = 0;
    for (size_t i = 0; i < axes.size(); ++i) {
      const int64_t phases = std::ssize(axes_[i].remainders);
      phase = phase * phases + steps[i] % phases;
      steps[i] = steps[i] * axes[i].dilation / axes[i].stride;
    }
    offsets[tap] = phase * phase_size_ + window_offset({steps[0], steps[1], steps[2]});
  }
  for (int64_t i = taps; i < planes * taps; ++i) offsets[i] = offsets[i - taps] + plane_;
  return offsets;
}

template <class T>
void PaddedInput::fill_any(const T* from, int64_t planes, T* to) const {
  const int64_t stride = windows_.width.stride;
  parallel_for(planes, kTaskElements / plane_, [&](int64_t begin, int64_t end) {
    for (int64_t plane = begin; plane < end; ++plane) {
      const T* const source = from + plane * windows_.plane();
      T* const target = to + plane * plane_;
      std::memset(target, 0, plane_ * sizeof(T));
      for (const auto [first, offset, length] : rows_) {
        if (stride == 1) {
          copy_row(source + first, length, target + offset);
        } else {
          for (int64_t i = 0; i < length; ++i) target[offset + i] = source[first + i * stride];
        }
      }
    }
  });
}

void PaddedInput::fill(const float* from, int64_t planes, float* to) const {
  fill_any(from, planes, to);
}
void PaddedInput::fill(const double* from, int64_t planes, double* to) const {
  fill_any(from, planes, to);
}

}  // namespace gs::cpu
