#include "runtime/tensor/dtype.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "runtime/base/message.h"

namespace gs {
namespace {

constexpr std::array<std::string_view, kDTypeCount> kNames{
    "bool",          "int8",        "uint8",   "int16",    "int32",   "int64",
    "float8_e4m3fn", "float8_e5m2", "float16", "bfloat16", "float32", "float64"};

std::atomic<DType> default_float{DType::Float32};
thread_local constinit std::optional<DType> scoped_float [[gnu::tls_model("initial-exec")]];

}  // namespace

std::string to_string(DType dtype) { return std::string(kNames[static_cast<size_t>(dtype)]); }

std::string to_string(DTypeSet set) {
  std::string text;
  for (size_t i = 0; i < kDTypeCount; ++i) {
    if (!set.contains(static_cast<DType>(i))) continue;
    if (!text.empty()) text += ", ";
    text += kNames[i];
  }
  return text;
}

std::optional<DType> parse_dtype(std::string_view name) {
  const auto* found = std::find(kNames.begin(), kNames.end(), name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<DType>(found - kNames.begin());
}

DType promote_types(DType a, DType b) {
  if (a == b) return a;
  if (is_float8(a) || is_float8(b)) {
    fail<TypeError>("{} and {} have no common dtype, as float8 never promotes: cast one", a, b);
  }
  const auto [low, high] = std::minmax(a, b);
  if (low == DType::Int8 && high == DType::UInt8) return DType::Int16;
  if (low == DType::Float16 && high == DType::BFloat16) return DType::Float32;
  return high;
}

DType default_dtype() {
  return scoped_float ? *scoped_float : default_float.load(std::memory_order_relaxed);
}

DefaultDTypeScope::DefaultDTypeScope(DType dtype) : outer_(std::exchange(scoped_float, dtype)) {}

DefaultDTypeScope::~DefaultDTypeScope() { scoped_float = outer_; }

void set_default_dtype(DType dtype) {
  if (!is_float(dtype) || is_float8(dtype)) {
    fail<TypeError>("the default dtype must be float16, bfloat16, float32 or float64, got {}",
                    dtype);
  }
  default_float.store(dtype, std::memory_order_relaxed);
}

DType default_dtype(Kind kind) {
  if (kind == Kind::Float) return default_dtype();
  return kind == Kind::Bool ? DType::Bool : DType::Int64;
}

}  // namespace gs
