// The memory layout of DLPack 1.1, through which libraries hand each other arrays.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gs::dlpack {

enum class DeviceType : int32_t { Cpu = 1, Cuda = 2, PinnedHost = 3 };

enum class TypeCode : uint8_t {
  Signed = 0,
  Unsigned = 1,
  Float = 2,
  BFloat = 4,
  Complex = 5,
  Bool = 6,
  Float8E4M3FN = 10,
  Float8E5M2 = 12,
};

struct ElementType {
  TypeCode code;
  uint8_t bits;
  uint16_t lanes = 1;

  bool operator==(const ElementType&) const = default;
};

struct Layout {
  void* data;
  DeviceType device_type;
  int32_t device_index;
  int32_t rank;
  ElementType element;
  int64_t* shape;
  int64_t* strides;  // In elements. Null means row-major.
  uint64_t byte_offset;
};

// A parcel is a layout and a way to give its memory back. Whoever takes one out of its capsule
// renames the capsule, and later calls `deleter` once, from any thread.
struct LegacyParcel {
  static constexpr const char* kFresh = "dltensor";
  static constexpr const char* kTaken = "used_dltensor";

  Layout layout;
  void* context;
  void (*deleter)(LegacyParcel* self);
};

struct Parcel {
  static constexpr const char* kFresh = "dltensor_versioned";
  static constexpr const char* kTaken = "used_dltensor_versioned";
  static constexpr uint32_t kMajor = 1;
  static constexpr uint64_t kReadOnly = 1;
  static constexpr uint64_t kCopied = 2;

  uint32_t major = kMajor;
  uint32_t minor = 1;
  void* context;
  void (*deleter)(Parcel* self);
  uint64_t flags;
  Layout layout;
};

static_assert(sizeof(Layout) == 48 && sizeof(LegacyParcel) == 64 && sizeof(Parcel) == 80);

}  // namespace gs::dlpack
