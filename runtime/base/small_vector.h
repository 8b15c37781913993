// A vector that keeps its first N elements inline.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <new>
#include <type_traits>
#include <utility>

#include "runtime/base/object_pool.h"

namespace gs {

template <class T, uint32_t N>
class SmallVector {
 public:
  using value_type = T;

  SmallVector() noexcept : data_(inline_data()) {}
  SmallVector(size_t count, const T& value) : SmallVector() {
    reserve(count);
    for (size_t i = 0; i < count; ++i) push_back(value);
  }
  SmallVector(const T* first, const T* last) : SmallVector() { append(first, last); }
  SmallVector(std::initializer_list<T> items) : SmallVector(items.begin(), items.end()) {}
  SmallVector(const SmallVector& other) : SmallVector(other.begin(), other.end()) {}
  SmallVector(SmallVector&& other) noexcept : SmallVector() { take(other); }
  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) {
      clear();
      append(other.begin(), other.end());
    }
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      reset();
      take(other);
    }
    return *this;
  }
  ~SmallVector() { reset(); }

  size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  T* data() noexcept { return data_; }
  const T* data() const noexcept { return data_; }
  T* begin() noexcept { return data_; }
  T* end() noexcept { return data_ + size_; }
  const T* begin() const noexcept { return data_; }
  const T* end() const noexcept { return data_ + size_; }
  T& operator[](size_t i) noexcept { return data_[i]; }
  const T& operator[](size_t i) const noexcept { return data_[i]; }
  T& back() noexcept { return data_[size_ - 1]; }
  const T& back() const noexcept { return data_[size_ - 1]; }

  void reserve(size_t capacity) {
    if (capacity > capacity_) grow(capacity);
  }
  // The arguments must not refer into this vector.
  template <class... Args>
  T& emplace_back(Args&&... args) {
    if (size_ == capacity_) [[unlikely]]
      grow(std::max<size_t>(size_t{capacity_} * 2, 2));
    T* item = ::new (data_ + size_) T(std::forward<Args>(args)...);
    ++size_;
    return *item;
  }
  void push_back(T value) { emplace_back(std::move(value)); }
  void pop_back() noexcept { data_[--size_].~T(); }
  void append(const T* first, const T* last) {
    const size_t size = size_ + static_cast<size_t>(last - first);
    if (size > capacity_) [[unlikely]]
      grow(std::max(size, size_t{capacity_} * 2));
    if constexpr (std::is_trivially_copyable_v<T>) {
      for (T* item = data_ + size_; first != last; ++first) ::new (item++) T(*first);
      size_ = static_cast<uint32_t>(size);
    } else {
      for (; first != last; ++first) emplace_back(*first);
    }
  }
  void clear() noexcept {
    if constexpr (std::is_trivially_destructible_v<T>) size_ = 0;
    while (size_ > 0) pop_back();
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    if (a.size_ != b.size_) return false;
    for (uint32_t i = 0; i < a.size_; ++i) {
      if (a[i] != b[i]) return false;
    }
    return true;
  }

 private:
  static constexpr size_t kItemBytes = sizeof(T);  // NOLINT(bugprone-sizeof-expression)

  T* inline_data() noexcept { return reinterpret_cast<T*>(inline_.data()); }

  void reset() noexcept {
    clear();
    if (capacity_ > N) pool::release(data_, capacity_ * kItemBytes);
    data_ = inline_data();
    capacity_ = N;
  }

  void take(SmallVector& other) noexcept {
    if (other.capacity_ > N) {
      data_ = std::exchange(other.data_, other.inline_data());
      capacity_ = std::exchange(other.capacity_, N);
      size_ = std::exchange(other.size_, 0);
      return;
    }
    T* item = inline_data();
    for (T& each : other) ::new (item++) T(std::move(each));
    size_ = other.size_;
    other.clear();
  }

  [[gnu::noinline]] void grow(size_t capacity) {
    if (capacity > UINT32_MAX) throw std::bad_alloc();
    T* items = static_cast<T*>(pool::allocate(capacity * kItemBytes));
    const uint32_t size = size_;
    for (uint32_t i = 0; i < size; ++i) ::new (items + i) T(std::move(data_[i]));
    reset();
    data_ = items;
    size_ = size;
    capacity_ = static_cast<uint32_t>(capacity);
  }

  T* data_;
  uint32_t size_ = 0;
  uint32_t capacity_ = N;
  alignas(T) std::array<std::byte, N * kItemBytes> inline_;
};

}  // namespace gs
