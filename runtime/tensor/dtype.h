// Element types, sets of them, and the promotion rules.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace gs {

// The dtypes are ordered by kind (bool, integer, float) and then by size. Promotion relies on that.
enum class DType : uint8_t {
  Bool,
  Int8,
  UInt8,
  Int16,
  Int32,
  Int64,
  Float8E4M3FN,
  Float8E5M2,
  Float16,
  BFloat16,
  Float32,
  Float64,
};
inline constexpr size_t kDTypeCount = 12;

enum class Kind : uint8_t { Bool, Integer, Float };

constexpr bool is_float(DType dtype) { return dtype >= DType::Float8E4M3FN; }
constexpr bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }
constexpr bool is_float8(DType dtype) {
  return dtype == DType::Float8E4M3FN || dtype == DType::Float8E5M2;
}
constexpr Kind kind_of(DType dtype) {
  if (is_float(dtype)) return Kind::Float;
  return dtype == DType::Bool ? Kind::Bool : Kind::Integer;
}

inline constexpr std::array<uint8_t, kDTypeCount> kItemSizes{1, 1, 1, 2, 4, 8, 1, 1, 2, 2, 4, 8};
constexpr int64_t item_size(DType dtype) { return kItemSizes[static_cast<size_t>(dtype)]; }

// The type that kernels calculate in: float32, float64 or int64.
constexpr DType compute_dtype(DType dtype) {
  if (!is_float(dtype)) return DType::Int64;
  return dtype == DType::Float64 ? DType::Float64 : DType::Float32;
}

// A set of dtypes, such as those that an op accepts.
class DTypeSet {
 public:
  constexpr DTypeSet(std::initializer_list<DType> members) {
    for (const DType dtype : members) bits_ |= bit(dtype);
  }
  static constexpr DTypeSet between(DType first, DType last) {
    DTypeSet set{};
    set.bits_ = 2 * bit(last) - bit(first);
    return set;
  }
  constexpr bool contains(DType dtype) const { return (bits_ & bit(dtype)) != 0; }

 private:
  static constexpr uint32_t bit(DType dtype) { return 1U << static_cast<unsigned>(dtype); }
  uint32_t bits_ = 0;
};

inline constexpr DTypeSet kAllDTypes = DTypeSet::between(DType::Bool, DType::Float64);
inline constexpr DTypeSet kNumbers = DTypeSet::between(DType::Int8, DType::Float64);
inline constexpr DTypeSet kIntegers = DTypeSet::between(DType::Int8, DType::Int64);
inline constexpr DTypeSet kFloats = DTypeSet::between(DType::Float8E4M3FN, DType::Float64);

std::string to_string(DType dtype);
std::string to_string(DTypeSet set);
std::optional<DType> parse_dtype(std::string_view name);

// The common dtype of two tensors. Throws TypeError when float8 meets another dtype.
DType promote_types(DType a, DType b);

// The dtype of Python floats and of creation ops that are given none.
DType default_dtype();
void set_default_dtype(DType dtype);
DType default_dtype(Kind kind);

// Overrides the default dtype on this thread.
class DefaultDTypeScope {
 public:
  explicit DefaultDTypeScope(DType dtype);
  DefaultDTypeScope(const DefaultDTypeScope&) = delete;
  DefaultDTypeScope& operator=(const DefaultDTypeScope&) = delete;
  ~DefaultDTypeScope();

 private:
  std::optional<DType> outer_;
};

}  // namespace gs
