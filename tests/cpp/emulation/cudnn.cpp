// Stands in for cuDNN's backend API: descriptors with the checks that it documents, and convolution
// by its definition. Its heuristics first list engines that the back end must not use.
//
// Like the real one, it declines some calls: uneven padding, and bfloat16 on the older device.
// GRADSMITH_EMULATED_CUDNN sets the version that it claims, and 0 makes it absent.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "kernels/devices/cuda/cudnn/library.h"
#include "tests/cpp/emulation/library_calls.h"
#include "tests/cpp/emulation/machine.h"

namespace gs::cuda::cudnn {

struct Context {
  int device;
  cudaStream_t stream;
};

namespace {

using emulation::die;
using emulation::Floats;
using Numbers = std::vector<int64_t>;

struct Engine {
  std::vector<NumericalNote> notes;
  bool is_supported = true;
  int64_t workspace = 1000;
};

// The last two are correct, and the first of those rounds float32 to TF32.
constexpr size_t kTensorCoreEngine = 7;
const std::array<Engine, 9> kEngines{{
    {{CUDNN_NUMERICAL_NOTE_TENSOR_CORE, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC}},
    {{CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS}},
    {{CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION}},
    {{CUDNN_NUMERICAL_NOTE_FFT}},
    {{CUDNN_NUMERICAL_NOTE_WINOGRAD}},
    {{}, false},
    {{}, true, int64_t{1} << 40},
    {{CUDNN_NUMERICAL_NOTE_TENSOR_CORE}},
    {{}, true, 0},
}};

struct Descriptor {
  struct Values {
    AttributeType type;
    Numbers numbers;  // The bits of each value.
  };

  // The values of an attribute, which must have been set with this type.
  const Numbers& all(Attribute name, AttributeType type = CUDNN_TYPE_INT64) const {
    const auto found = attributes.find(name);
    if (found == attributes.end() || found->second.type != type) {
      die("a descriptor of cuDNN lacks an attribute, or has it in another type");
    }
    return found->second.numbers;
  }
  int64_t one(Attribute name, AttributeType type = CUDNN_TYPE_INT64) const {
    return all(name, type).at(0);
  }
  const Descriptor& part(Attribute name) const {
    return *std::bit_cast<const Descriptor*>(one(name, CUDNN_TYPE_BACKEND_DESCRIPTOR));
  }

  DescriptorType type;
  std::map<Attribute, Values> attributes{};
  bool is_final = false;
  // For a configuration or an engine.
  const Descriptor* graph = nullptr;
  size_t engine = 0;
};

Descriptor& as_descriptor(void* raw) { return *static_cast<Descriptor*>(raw); }

// A tensor as five axes, of which the third has size 1 in a 2-D convolution.
struct Tensor {
  explicit Tensor(const Descriptor& tensor)
      : shape(tensor.all(CUDNN_ATTR_TENSOR_DIMENSIONS)),
        strides(tensor.all(CUDNN_ATTR_TENSOR_STRIDES)),
        id(tensor.one(CUDNN_ATTR_TENSOR_UNIQUE_ID)),
        alignment(tensor.one(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT)) {
    const int64_t type = tensor.one(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE);
    values.dtype = type == CUDNN_DATA_FLOAT    ? DType::Float32
                   : type == CUDNN_DATA_DOUBLE ? DType::Float64
                   : type == CUDNN_DATA_HALF   ? DType::Float16
                                               : DType::BFloat16;
    if (shape.size() == 4)
      shape.insert(shape.begin() + 2, 1), strides.insert(strides.begin() + 2, 1);
  }
  bool is_valid() const {
    return shape.size() == 5 && strides.size() == 5 && std::ranges::min(shape) > 0 &&
           std::ranges::min(strides) > 0;
  }
  int64_t extent() const {
    int64_t last = 0;
    for (size_t axis = 0; axis < 5; ++axis) last += (shape[axis] - 1) * strides[axis];
    return last + 1;
  }
  // The offset of a position within a plane.
  int64_t offset(const std::array<int64_t, 3>& at) const {
    return at[0] * strides[2] + at[1] * strides[3] + at[2] * strides[4];
  }
  int64_t plane() const { return shape[2] * shape[3] * shape[4]; }
  std::array<int64_t, 3> position(int64_t i) const {
    return {i / shape[4] / shape[3], i / shape[4] % shape[3], i % shape[4]};
  }

  Numbers shape;
  Numbers strides;
  int64_t id;
  int64_t alignment;
  Floats values{};
};

// One of the three operations. `tensors` are x, the weight and y, of which it writes `written`.
struct Operation {
  struct Names {
    Attribute alpha, beta, windows, x, weight, y;
    size_t written;
  };

  static Names names_of(DescriptorType type) {
    if (type == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR) {
      return {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
              2};
    }
    if (type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR) {
      return {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
              0};
    }
    return {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
            1};
  }

  explicit Operation(const Descriptor& operation)
      : Operation(operation, names_of(operation.type)) {}
  Operation(const Descriptor& operation, const Names& names)
      : tensors{Tensor(operation.part(names.x)), Tensor(operation.part(names.weight)),
                Tensor(operation.part(names.y))},
        written(names.written) {
    const Descriptor& windows = operation.part(names.windows);
    const bool is_double = dtype() == DType::Float64;
    if (windows.one(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE) !=
            CUDNN_CROSS_CORRELATION ||
        windows.one(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE) !=
            (is_double ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT)) {
      die("only a cross-correlation with wide sums is emulated");
    }
    const auto per_axis = [&](Attribute name, int64_t absent) {
      Numbers found = windows.all(name);
      if (std::ssize(found) != windows.one(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS)) {
        die("a convolution needs a number for each spatial axis");
      }
      found.insert(found.begin(), 3 - found.size(), absent);
      return found;
    };
    stride = per_axis(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, 1);
    dilation = per_axis(CUDNN_ATTR_CONVOLUTION_DILATIONS, 1);
    before = per_axis(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, 0);
    after = per_axis(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, 0);
    const auto factor = [&](Attribute name) {
      const int64_t bits = operation.one(name, is_double ? CUDNN_TYPE_DOUBLE : CUDNN_TYPE_FLOAT);
      return Floats{&bits, compute_dtype(dtype())}.read(0);
    };
    alpha = factor(names.alpha);
    beta = factor(names.beta);
  }

  DType dtype() const { return tensors[0].values.dtype; }
  int64_t groups() const { return tensors[0].shape[1] / tensors[1].shape[1]; }

  bool is_valid() const {
    const auto& [x, weight, y] = tensors;
    bool valid = x.shape[0] == y.shape[0] && weight.shape[0] == y.shape[1] &&
                 x.shape[1] % weight.shape[1] == 0 && y.shape[1] % groups() == 0 &&
                 weight.values.dtype == dtype() && y.values.dtype == dtype();
    for (size_t i = 0; i < 3; ++i) {
      const int64_t room =
          x.shape[i + 2] + before[i] + after[i] - (weight.shape[i + 2] - 1) * dilation[i] - 1;
      valid &= room >= 0 && room / stride[i] + 1 == y.shape[i + 2];
    }
    return valid;
  }
  bool is_supported(int device) const {
    return before == after && (dtype() != DType::BFloat16 || emulation::major_of(device) >= 8);
  }

  // Each term of the convolution ties one element of each tensor together, and adds the product of
  // two to the third.
  void run(bool as_tf32) const {
    const auto& [x, weight, y] = tensors;
    std::array<std::vector<double>, 3> all;
    for (size_t i = 0; i < 3; ++i) {
      all[i].resize(tensors[i].extent());
      for (int64_t at = 0; i != written && at < tensors[i].extent(); ++at) {
        all[i][at] = tensors[i].values.read(at, as_tf32);
      }
    }
    const size_t first = (written + 1) % 3;
    const size_t second = (written + 2) % 3;
    const int64_t per_group = y.shape[1] / groups();
    for (int64_t pair = 0; pair < y.plane() * weight.plane(); ++pair) {
      const auto window = y.position(pair / weight.plane());
      const auto tap = weight.position(pair % weight.plane());
      std::array<int64_t, 3> read{};
      bool is_inside = true;
      for (size_t i = 0; i < 3; ++i) {
        read[i] = window[i] * stride[i] + tap[i] * dilation[i] - before[i];
        is_inside &= read[i] >= 0 && read[i] < x.shape[i + 2];
      }
      for (int64_t plane = 0; is_inside && plane < y.shape[0] * y.shape[1]; ++plane) {
        const int64_t sample = plane / y.shape[1];
        const int64_t filter = plane % y.shape[1];
        std::array<int64_t, 3> at{sample * x.strides[0] +
                                      filter / per_group * weight.shape[1] * x.strides[1] +
                                      x.offset(read),
                                  filter * weight.strides[0] + weight.offset(tap),
                                  sample * y.strides[0] + filter * y.strides[1] + y.offset(window)};
        for (int64_t c = weight.shape[1]; c > 0;
             --c, at[0] += x.strides[1], at[1] += weight.strides[1]) {
          all[written][at[written]] += all[first][at[first]] * all[second][at[second]];
        }
      }
    }
    const Floats& out = tensors[written].values;
    for (int64_t at = 0; at < tensors[written].extent(); ++at) {
      out.write(at, alpha * all[written][at] + (beta == 0 ? 0 : beta * out.read(at)));
    }
  }

  std::array<Tensor, 3> tensors;
  size_t written;
  Numbers stride, dilation, before, after;
  double alpha = 0;
  double beta = 0;
};

Operation operation_of(const Descriptor& graph) {
  return Operation(graph.part(CUDNN_ATTR_OPERATIONGRAPH_OPS));
}

Status set_attribute(void* raw, Attribute name, AttributeType type, int64_t count,
                     const void* values) {
  const bool is_wide = type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_DOUBLE ||
                       type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_HANDLE ||
                       type == CUDNN_TYPE_BACKEND_DESCRIPTOR;
  const size_t size = is_wide ? 8 : 4;
  Numbers numbers(count);
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(&numbers[i], static_cast<const std::byte*>(values) + i * size, size);
    if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR &&
        !std::bit_cast<Descriptor*>(numbers[i])->is_final) {
      die("a descriptor of cuDNN was used before it was finalized");
    }
  }
  if (as_descriptor(raw).is_final) die("a descriptor of cuDNN was changed after it was finalized");
  as_descriptor(raw).attributes[name] = {type, numbers};
  return CUDNN_STATUS_SUCCESS;
}

Status finalize(void* raw) {
  Descriptor& own = as_descriptor(raw);
  own.is_final = true;
  // The back end would silently take a bad parameter for a refusal, so these end the process.
  if (own.type == CUDNN_BACKEND_TENSOR_DESCRIPTOR && !Tensor(own).is_valid()) {
    die("cuDNN needs a tensor of 4 or 5 axes, with positive sizes and strides");
  }
  if (own.type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR && !operation_of(own).is_valid()) {
    die("the tensors of a convolution do not fit each other");
  }
  if (own.type != CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) return CUDNN_STATUS_SUCCESS;
  const Descriptor& configuration = own.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
  const auto* const handle =
      std::bit_cast<Handle>(own.one(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE));
  own.graph = configuration.graph;
  own.engine = configuration.engine;
  own.is_final =
      kEngines[own.engine].is_supported && operation_of(*own.graph).is_supported(handle->device);
  return own.is_final ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED;
}

Status get_attribute(void* raw, Attribute name, AttributeType /*type*/, int64_t room,
                     int64_t* count, void* values) {
  const Descriptor& own = as_descriptor(raw);
  if (!own.is_final) die("a descriptor of cuDNN was read before it was finalized");
  const auto fill_in = [&](int64_t i, DescriptorType type, const Descriptor* graph, size_t engine) {
    Descriptor& made = as_descriptor(static_cast<void**>(values)[i]);
    if (made.type != type) die("cuDNN was given a descriptor of the wrong type to fill in");
    made = {type, {}, true, graph, engine};
  };
  *count = 1;
  if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
    // Only the fallback list has the last engine.
    const bool falls_back =
        own.one(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE) == CUDNN_HEUR_MODE_FALLBACK;
    *count = falls_back ? 1 : std::ssize(kEngines) - 1;
    for (int64_t i = 0; i < std::min(room, *count); ++i) {
      fill_in(i, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
              &own.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH),
              falls_back ? kEngines.size() - 1 : i);
    }
  } else if (name == CUDNN_ATTR_ENGINECFG_ENGINE) {
    fill_in(0, CUDNN_BACKEND_ENGINE_DESCRIPTOR, own.graph, own.engine);
  } else if (name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE) {
    const std::vector<NumericalNote>& notes = kEngines[own.engine].notes;
    *count = std::ssize(notes);
    std::copy_n(notes.begin(), std::min(room, *count), static_cast<NumericalNote*>(values));
  } else if (name == CUDNN_ATTR_ENGINE_GLOBAL_INDEX) {
    *static_cast<int64_t*>(values) = own.engine == kTensorCoreEngine ? 5 : 0;
  } else if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) {
    *static_cast<int64_t*>(values) = kEngines[own.engine].workspace;
  } else {
    die("that attribute of cuDNN is not emulated");
  }
  return CUDNN_STATUS_SUCCESS;
}

Status execute(Handle handle, void* raw_plan, void* raw_pack) {
  const Descriptor& plan = as_descriptor(raw_plan);
  const Descriptor& pack = as_descriptor(raw_pack);
  if (!plan.is_final || !pack.is_final || handle->device != emulation::current_device) {
    die("cuDNN needs a finalized plan and pack, and its handle's device to be current");
  }
  if (plan.engine < kTensorCoreEngine)
    die("the back end chose an engine of cuDNN that it must not");
  Operation operation = operation_of(*plan.graph);
  const Numbers& ids = pack.all(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const Numbers& pointers = pack.all(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR);
  const auto expect_room = [](int64_t address, int64_t bytes, int64_t alignment) {
    if (bytes > 0 && (address % alignment != 0 ||
                      !emulation::is_device_range(std::bit_cast<const void*>(address), bytes))) {
      die("cuDNN was given memory that is misaligned or too small");
    }
  };
  for (Tensor& tensor : operation.tensors) {
    const int64_t address = pointers.at(std::ranges::find(ids, tensor.id) - ids.begin());
    expect_room(address, tensor.extent() * item_size(operation.dtype()), tensor.alignment);
    tensor.values.data = std::bit_cast<const void*>(address);
  }
  expect_room(pack.one(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR),
              kEngines[plan.engine].workspace, 128);
  emulation::count_call("convolution", operation.dtype());
  const bool as_tf32 = plan.engine == kTensorCoreEngine && operation.dtype() == DType::Float32;
  return emulation::enqueue(handle->stream, [=] { operation.run(as_tf32); }) == cudaSuccess
             ? CUDNN_STATUS_SUCCESS
             : CUDNN_STATUS_EXECUTION_FAILED;
}

size_t version() {
  static const char* const setting = std::getenv("GRADSMITH_EMULATED_CUDNN");
  return setting != nullptr ? std::strtoull(setting, nullptr, 10) : 91900;
}

constexpr Library kLibrary{
    .cudnnGetVersion = version,
    .cudnnGetErrorString = [](Status) { return "an emulated cuDNN error"; },
    .cudnnCreate =
        [](Handle* handle) {
          *handle = new Context{emulation::current_device, nullptr};
          return CUDNN_STATUS_SUCCESS;
        },
    .cudnnSetStream =
        [](Handle handle, cudaStream_t stream) {
          handle->stream = stream;
          return CUDNN_STATUS_SUCCESS;
        },
    .cudnnBackendCreateDescriptor =
        [](DescriptorType type, void** made) {
          *made = new Descriptor{type};
          return CUDNN_STATUS_SUCCESS;
        },
    .cudnnBackendDestroyDescriptor =
        [](void* raw) {
          delete &as_descriptor(raw);
          return CUDNN_STATUS_SUCCESS;
        },
    .cudnnBackendSetAttribute = set_attribute,
    .cudnnBackendGetAttribute = get_attribute,
    .cudnnBackendFinalize = finalize,
    .cudnnBackendExecute = execute,
};

}  // namespace

const Library* library() { return version() == 0 ? nullptr : &kLibrary; }

}  // namespace gs::cuda::cudnn
