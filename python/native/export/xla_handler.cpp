// The handlers through which XLA runs a registry's ops. A call's attributes are the op's name, and
// the words of gradsmith/_frameworks/encoding.py.
//
// This is compiled with a user's ops. The linker gives its three symbols their labelled names.
#include <bit>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "gradsmith/c_api.h"
#include "xla/ffi/api/ffi.h"

extern "C" const GsOp* user_find(const char* name);

namespace {

namespace ffi = xla::ffi;

using Words = ffi::Span<const int64_t>;

DLDataType element_of(ffi::DataType type) {
  using enum ffi::DataType;
  const auto bits = static_cast<uint8_t>(8 * ffi::ByteWidth(type));
  switch (type) {
    case PRED: return {kDLBool, bits, 1};
    case S8:
    case S16:
    case S32:
    case S64: return {kDLInt, bits, 1};
    case U8: return {kDLUInt, bits, 1};
    case F8E4M3FN: return {kDLFloat8_e4m3fn, bits, 1};
    case F8E5M2: return {kDLFloat8_e5m2, bits, 1};
    case BF16: return {kDLBfloat, bits, 1};
    case F16:
    case F32:
    case F64: return {kDLFloat, bits, 1};
    default: return {kDLOpaqueHandle, bits, 1};  // The op refuses it.
  }
}

DLTensor tensor_of(const ffi::AnyBuffer& buffer, DLDevice device) {
  return {.data = buffer.untyped_data(),
          .device = device,
          .ndim = static_cast<int32_t>(buffer.dimensions().size()),
          .dtype = element_of(buffer.element_type()),
          .shape = const_cast<int64_t*>(buffer.dimensions().begin())};
}

// Reads the words of a call, and holds the texts and lists that its values point to.
class Decoder {
 public:
  explicit Decoder(Words words) : next_(words.begin()), end_(words.end()) {}

  bool is_done() const { return next_ == end_; }
  int64_t word() { return *next_++; }
  DLDataType dtype() { return std::bit_cast<DLDataType>(static_cast<uint32_t>(word())); }
  Words counted() {
    const auto count = static_cast<size_t>(word());
    return {std::exchange(next_, next_ + count), count};
  }

  // A GS_TENSOR comes back without its tensor.
  GsValue value() {
    GsValue found{static_cast<GsKind>(word())};
    switch (found.kind) {
      case GS_BOOL:
      case GS_INT: found.integer = word(); break;
      case GS_FLOAT: found.real = real(); break;
      case GS_TEXT: {
        const Words bytes = counted();
        point_to(texts_.emplace_back(bytes.begin(), bytes.end()), found);
        break;
      }
      case GS_INTS: point_to(counted(), found); break;
      case GS_FLOATS:
        for (double& each : lists_.emplace_back(word())) each = real();
        point_to(lists_.back(), found);
        break;
      case GS_DTYPE: found.tensor.dtype = dtype(); break;
      case GS_SHAPE: {
        found.tensor.dtype = dtype();
        const Words shape = counted();
        found.tensor.ndim = static_cast<int32_t>(shape.size());
        found.tensor.shape = const_cast<int64_t*>(shape.begin());
        break;
      }
      case GS_NONE:
      case GS_TENSOR: break;
    }
    return found;
  }

 private:
  double real() {
    const auto low = static_cast<uint64_t>(word());
    return std::bit_cast<double>(low | static_cast<uint64_t>(word()) << 32);
  }
  static void point_to(const auto& items, GsValue& value) {
    value.items = std::to_address(items.begin());
    value.count = items.size();
  }

  const int64_t* next_;
  const int64_t* end_;
  std::deque<std::string> texts_;
  std::deque<std::vector<double>> lists_;
};

ffi::Error run(GsContext context, DLDevice device, const ffi::RemainingArgs& operands,
               const ffi::RemainingRets& results, std::string_view name, Words words) {
  const GsOp* const op = user_find(std::string(name).c_str());
  if (op == nullptr) return ffi::Error::InvalidArgument("there is no op " + std::string(name));
  Decoder decoder(words);
  context.default_dtype = decoder.dtype();
  const auto batch_rank = static_cast<size_t>(decoder.word());
  const Words steps = decoder.counted();
  std::vector<GsValue> values;
  for (size_t operand = 0; !decoder.is_done();) {
    GsValue& value = values.emplace_back(decoder.value());
    if (value.kind != GS_TENSOR) continue;
    const auto buffer = operands.get<ffi::AnyBuffer>(operand++);
    if (buffer.has_error()) return buffer.error();
    value.tensor = tensor_of(*buffer, device);
  }
  std::vector<DLTensor> outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    auto buffer = results.get<ffi::AnyBuffer>(i);
    if (buffer.has_error()) return buffer.error();
    outputs.push_back(tensor_of(**buffer, device));
  }
  const GsCall call{values.data(), values.size(), steps.begin(), steps.size(), batch_rank, context};
  GsError error;
  if (op->run(op, &call, outputs.data(), outputs.size(), &error) == GS_OK) return {};
  return ffi::Error::InvalidArgument(error.text);
}

ffi::Error run_on_cpu(ffi::ThreadPool pool, ffi::RemainingArgs operands, ffi::RemainingRets results,
                      std::string_view name, Words words) {
  // The threads are our own, since a task of XLA's pool must not wait for others of that pool.
  const GsContext context{.threads = static_cast<int32_t>(pool.num_threads())};
  return run(context, {kDLCPU, 0}, operands, results, name, words);
}

ffi::Error run_on_gpu(void* stream, int32_t device, ffi::RemainingArgs operands,
                      ffi::RemainingRets results, std::string_view name, Words words) {
  return run({.stream = stream}, {kDLCUDA, device}, operands, results, name, words);
}

auto with_call(auto binding) {
  return std::move(binding)
      .RemainingArgs()
      .RemainingRets()
      .template Attr<std::string_view>("op")
      .template Attr<Words>("words");
}

}  // namespace

XLA_FFI_DEFINE_HANDLER_SYMBOL(user_xla_cpu, run_on_cpu,
                              with_call(ffi::Ffi::Bind().Ctx<ffi::ThreadPool>()));
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    user_xla_cuda, run_on_gpu,
    with_call(ffi::Ffi::Bind().Ctx<ffi::PlatformStream<void*>>().Ctx<ffi::DeviceOrdinal>()));
