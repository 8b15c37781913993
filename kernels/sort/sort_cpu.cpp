// Sorts and searches on the CPU. A sort is a radix sort of keys, and a few ranks of many are first
// narrowed down by histograms.
#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "kernels/loops/axis_split.h"
#include "kernels/loops/cpu/for_each.h"
#include "kernels/sort/sort.h"

namespace gs::cpu::kernels {
namespace {

// Below this many items, clearing the histograms costs more than comparing.
constexpr int64_t kLeastRadixSorted = 40;

// `math::sort_key` without branches, and with a float32's 32 bits.
template <class T>
uint64_t key_of(T value) {
  if constexpr (std::integral<T>) {
    return math::sort_key(value);
  } else {
    using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    constexpr int kSign = 8 * sizeof(T) - 1;
    const auto bits = std::bit_cast<Bits>(value + T(0));
    return (bits ^ ((0 - (bits >> kSign)) | Bits{1} << kSign)) | (0 - Bits{value != value});
  }
}

// The bits in which some keys differ: `(key - least) >> shift` has `bits` of them.
struct KeyRange {
  explicit KeyRange(std::span<const uint64_t> keys) {
    uint64_t most = 0;
    uint64_t differing = 0;
    for (const uint64_t key : keys) {
      least = std::min(least, key);
      most = std::max(most, key);
      differing |= key ^ keys[0];
    }
    shift = differing == 0 ? 0 : std::countr_zero(differing);
    bits = static_cast<int>(std::bit_width((most - least) >> shift));
  }
  // Keeps at most `kept` of the highest bits, and returns whether it dropped any.
  bool keep(int kept) {
    const int dropped = std::max(bits - kept, 0);
    shift += dropped;
    bits -= dropped;
    return dropped > 0;
  }
  uint64_t operator()(uint64_t key) const { return (key - least) >> shift; }

  uint64_t least = UINT64_MAX;
  int shift;
  int bits;
};

// Sorts rows, one after another, in the same memory.
class RowSorter {
 public:
  explicit RowSorter(int64_t length) : memory_({4, length}, DType::Int64), length_(length) {}

  // Writes the indices of the ranks from `first` up to `end`.
  template <class T>
  void sort(const T* values, uint64_t flip, int64_t first, int64_t end, int64_t* out) {
    count_ = length_;
    for (int64_t i = 0; i < count_; ++i) keys()[i] = key_of(values[i]) ^ flip;
    const int64_t wanted = end - first;
    if (end * 16 <= count_) keep_smallest(end);
    while (count_ > 2 * wanted + kLeastRadixSorted) {
      const int64_t before = count_;
      first -= discard_outside(first, first + wanted);
      if (count_ > before - before / 8) break;
    }
    const uint64_t* const order = sorted_positions() + first;
    for (int64_t i = 0; i < wanted; ++i) {
      out[i] = static_cast<int64_t>(count_ == length_ ? order[i] : indices()[order[i]]);
    }
  }

 private:
  uint64_t* part(int64_t which) const { return memory_.data<uint64_t>() + which * length_; }
  uint64_t* keys() const { return part(0); }
  // Once some keys have been discarded, these are the others' indices in the row.
  uint64_t* indices() const { return part(1); }
  int digit_bits() const { return count_ < 4096 ? 8 : 11; }

  // Keeps at least the `wanted` smallest keys, and usually few more. It deals the keys into groups,
  // and that many of the groups' minima bound them.
  void keep_smallest(int64_t wanted) {
    uint64_t* const key = keys();
    uint64_t* const minima = part(2);
    const int64_t count = count_;
    const int64_t groups = 3 * wanted;
    std::copy_n(key, groups, minima);
    for (int64_t first = groups; first + groups <= count; first += groups) {
      for (int64_t i = 0; i < groups; ++i) minima[i] = std::min(minima[i], key[first + i]);
    }
    std::nth_element(minima, minima + wanted - 1, minima + groups);
    const uint64_t bound = minima[wanted - 1];
    uint64_t* const index = indices();
    int64_t kept = 0;
    for (int64_t i = 0; i < count; ++i) {
      if (key[i] > bound) continue;
      key[kept] = key[i];
      index[kept++] = i;
    }
    count_ = kept;
  }

  // Keeps the keys whose leading digit is that of a wanted rank. Returns how many smaller ones
  // went.
  int64_t discard_outside(int64_t first, int64_t end) {
    KeyRange digit({keys(), keys() + count_});
    digit.keep(digit_bits());
    counts_.assign(size_t{1} << digit.bits, 0);
    uint64_t* const key = keys();
    uint64_t* const index = indices();
    const int64_t count = count_;
    for (int64_t i = 0; i < count; ++i) ++counts_[digit(key[i])];
    uint64_t low = 0;
    int64_t below = 0;
    while (below + counts_[low] <= first) below += counts_[low++];
    uint64_t high = low;
    for (int64_t through = below + counts_[low]; through < end;) through += counts_[++high];
    const bool is_whole = count == length_;
    int64_t kept = 0;
    for (int64_t i = 0; i < count; ++i) {
      const uint64_t each = key[i];
      key[kept] = each;
      index[kept] = is_whole ? i : index[i];
      kept += digit(each) - low <= high - low ? 1 : 0;
    }
    count_ = kept;
    return below;
  }

  // Returns the positions of the keys in stable order. An item is a key's leading bits above its
  // position, so that sorting moves single words. The few items that tie in those bits are then
  // compared in full.
  const uint64_t* sorted_positions() {
    const int64_t count = count_;
    const uint64_t* const key = keys();
    const int position_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(count)));
    KeyRange prefix({key, key + count});
    const bool is_partial = prefix.keep(std::min(64 - position_bits, 3 * digit_bits()));
    uint64_t* items = part(2);
    for (int64_t i = 0; i < count; ++i) items[i] = prefix(key[i]) << position_bits | i;
    if (count < kLeastRadixSorted) {
      std::sort(items, items + count);
    } else {
      items = radix_sort(items, part(3), position_bits, prefix.bits);
    }
    const uint64_t mask = (uint64_t{1} << position_bits) - 1;
    for (int64_t begin = 0, end = 1; is_partial && begin < count; begin = end++) {
      while (end < count && (items[end] ^ items[begin]) <= mask) ++end;
      if (end - begin == 1) continue;
      const auto is_less = [&](uint64_t a, uint64_t b) {
        return std::pair(key[a & mask], a) < std::pair(key[b & mask], b);
      };
      if (!std::is_sorted(items + begin, items + end, is_less)) {
        std::sort(items + begin, items + end, is_less);
      }
    }
    for (int64_t i = 0; i < count; ++i) items[i] &= mask;
    return items;
  }

  // Sorts by `bits` bits from bit `shift` on, and returns whichever buffer then holds the items.
  uint64_t* radix_sort(uint64_t* items, uint64_t* spare, int shift, int bits) {
    const int64_t count = count_;
    const int passes = (bits + digit_bits() - 1) / digit_bits();
    const int width = passes == 0 ? 0 : (bits + passes - 1) / passes;
    const uint64_t mask = (uint64_t{1} << width) - 1;
    for (int pass = 0; pass < passes; ++pass, shift += width, std::swap(items, spare)) {
      counts_.assign(mask + 1, 0);
      int64_t* const next = counts_.data();
      for (int64_t i = 0; i < count; ++i) ++next[items[i] >> shift & mask];
      std::exclusive_scan(next, next + mask + 1, next, int64_t{0});
      for (int64_t i = 0; i < count; ++i) spare[next[items[i] >> shift & mask]++] = items[i];
    }
    return items;
  }

  Array memory_;
  std::vector<int64_t> counts_;
  int64_t length_;
  int64_t count_ = 0;  // The keys that are left.
};

const KernelRegistration registration(DeviceKind::Cpu, {{kSearchKey, for_each_index<SearchJob>}});

}  // namespace

void sort_indices(const Array& x, int64_t axis, int64_t count, bool descending, int64_t first,
                  const Array& out) {
  if (out.numel() == 0) return;
  const AxisSet axes = normalize_axes(Ints(axis), x.ndim());
  const AxisSplit split(x.shape(), axes, true);
  const Array input = split.input(x, compute_dtype(x.dtype()));
  const Staged result = AxisSplit(out.shape(), axes, true).output(out, DType::Int64);
  const int64_t length = split.length();
  visit_compute(x.dtype(), [&]<class T>(T) {
    parallel_for(split.outer(), kTaskElements / 2 / length, [&](int64_t begin, int64_t end) {
      RowSorter sorter(length);
      for (int64_t row = begin; row < end; ++row) {
        sorter.sort(input.data<T>() + row * length, descending ? UINT64_MAX : 0, first,
                    first + count, result.data<int64_t>() + row * count);
      }
    });
  });
  result.finish();
}

}  // namespace gs::cpu::kernels
