// Op descriptors, which hold the facts of a registry entry, and the table of all ops.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/dispatch/value.h"

namespace gs {

enum class ArgType : uint8_t {
  Tensor,
  TensorList,
  Scalar,
  Float,
  Int,
  Bool,
  Str,
  Ints,
  Floats,
  Padding,
  DType
};
enum class Body : uint8_t { Elementwise, Rowwise, Composite, Kernel, View };
enum class Amp : uint8_t { Follow, Low, Fp32, Keep };

// Such an op promotes and broadcasts its inputs together.
constexpr bool is_fused(Body body) { return body == Body::Elementwise || body == Body::Rowwise; }

// The default of an argument, unless that is None. The argument's type says which member holds it.
struct DefaultValue {
  Scalar number;  // Also a bool, or the one int that stands for a list.
  std::string_view text;
  DType dtype{};
  bool is_list = false;
  std::initializer_list<int64_t> ints;
  std::initializer_list<double> floats;
};

inline constexpr size_t kMaxArgs = 64;  // As in codegen/front/signature.py.

struct ArgInfo {
  const char* name;
  ArgType type;
  bool optional = false;
  bool variadic = false;          // Python gives the tensors of this list one by one.
  bool is_training_flag = false;  // An evaluation copy of a program sets it to false.
  // Fused ops check the promoted dtype against OpInfo::dtypes instead, but for those in
  // `conditions`.
  DTypeSet dtypes = kAllDTypes;
  bool has_default = false;
  const DefaultValue* default_value = nullptr;  // Null for None.
};

struct ExportInfo;

struct OpInfo {
  const char* name;
  std::string_view registry;  // The label of the registry that defines the op.
  Body body;
  std::span<const ArgInfo> args;
  std::span<const ArgInfo> outputs;
  DTypeSet dtypes;
  bool computes_in_float;  // Integer inputs give a float result.
  bool keeps_first_dtype;  // The other inputs are cast to it, and do not promote it.
  // Bit k is set if the k-th Tensor or Scalar argument of a fused op is a condition or an
  // integer input, and so takes no part in promotion. `integers` has the bits of the latter.
  uint32_t conditions;
  uint32_t integers = 0;
  uint64_t targets;  // Bit k is set if the op overwrites its k-th argument.
  bool differentiable;
  bool flat;               // It has gradients, and they are all zero.
  bool validates = false;  // It only checks the values of its first argument, and returns a copy.
  // It is a composite with a `backward`, so its gradient is not that of the ops that it calls.
  bool hides_body = false;
  // Each element of a result follows from the same element of the broadcast inputs alone.
  bool is_pointwise = false;
  // Bit k is set if a user's entry gives `none` as the gradient of its k-th argument. The library's
  // entries say that only where the derivative is zero, or is meant to be.
  uint64_t missing_gradients = 0;
  Amp amp;
  const char* shard;    // The rule by which it keeps distributed tensors sharded, or "".
  const char* aliases;  // Its other names in Python, with spaces between them.
  const char* entry;    // The YAML text.
  // Runs the op past all interceptors. Use gs::call to go through them.
  Values (*boxed)(const Values& args);
  const ExportInfo* exported = nullptr;  // Set if it was compiled for the C interface.
};

// Adds ops to the table when the shared library that holds them is loaded.
struct OpRegistration {
  OpRegistration(std::initializer_list<const OpInfo*> ops);
};

inline constexpr std::string_view kLibraryRegistry = "gs";

// Null if there is no such op. In-place variants have descriptors of their own ("relu_").
const OpInfo* find_op(std::string_view name, std::string_view registry = kLibraryRegistry);
// Those of that name in any registry.
std::vector<const OpInfo*> ops_named(std::string_view name);
// Sorted by name.
std::vector<const OpInfo*> all_ops(std::string_view registry = kLibraryRegistry);

// Throws TypeError if a required tensor is missing or its dtype is not accepted.
void check_input(const OpInfo& op, size_t index, const Tensor& tensor);
void check_input(const OpInfo& op, size_t index, const TensorList& tensors);

}  // namespace gs
