// Describes a convolution to cuDNN's backend API, chooses an engine for it, and runs that.
//
// The engines are tried in the order of cuDNN's heuristics, and never timed. So a shape gets the
// same kernel, and the same result, in every run on one GPU with one version of cuDNN.
#include "kernels/devices/cuda/cudnn/convolution.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "kernels/devices/cuda/cudnn/library.h"
#include "kernels/devices/cuda/workspace.h"
#include "runtime/base/log.h"
#include "runtime/base/message.h"

namespace gs::cuda::cudnn {
namespace {

// The numbers by which a plan and a call know `x`, the weight and `y`.
constexpr std::array<int64_t, 3> kIds{1, 2, 3};
// A model whose shapes keep changing would otherwise fill the host's memory with plans.
constexpr size_t kMostPlans = 4096;

// A call of cuDNN that did not succeed.
struct Failure {
  std::string text() const {
    return message("{} failed: {}", call, library()->cudnnGetErrorString(status));
  }
  bool is_refusal() const {
    return status >= CUDNN_STATUS_BAD_PARAM && status < CUDNN_STATUS_NOT_SUPPORTED + 1000;
  }

  Status status;
  const char* call;
};

void expect_success(Status status, const char* call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  static_cast<void>(cudaGetLastError());
  // A lack of memory says nothing about an engine, so it must not change which one is chosen.
  if (status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
      status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) {
    throw MemoryError(Failure{status, call}.text());
  }
  throw Failure{status, call};
}

// Owns one of cuDNN's descriptors.
class Descriptor {
 public:
  explicit Descriptor(DescriptorType type) {
    void* made = nullptr;
    expect_success(library()->cudnnBackendCreateDescriptor(type, &made),
                   "cudnnBackendCreateDescriptor");
    raw_.reset(made);
  }

  void* raw() const { return raw_.get(); }

  void set(Attribute name, AttributeType type, int64_t count, const void* values) const {
    expect_success(library()->cudnnBackendSetAttribute(raw(), name, type, count, values),
                   "cudnnBackendSetAttribute");
  }
  void set(Attribute name, AttributeType type, const auto& value) const {
    set(name, type, 1, &value);
  }
  void set(Attribute name, const Descriptor& other) const {
    set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, other.raw());
  }
  void finalize() const {
    expect_success(library()->cudnnBackendFinalize(raw()), "cudnnBackendFinalize");
  }
  // Writes up to `room` values, and returns how many the attribute has. If they are descriptors,
  // `values` must already hold ones of that type, which cuDNN fills in.
  int64_t get(Attribute name, AttributeType type, int64_t room, void* values) const {
    int64_t count = 0;
    expect_success(library()->cudnnBackendGetAttribute(raw(), name, type, room, &count, values),
                   "cudnnBackendGetAttribute");
    return count;
  }

 private:
  struct Destroy {
    void operator()(void* raw) const { library()->cudnnBackendDestroyDescriptor(raw); }
  };

  std::unique_ptr<void, Destroy> raw_;
};

DataType data_type(DType dtype) {
  if (dtype == DType::Float16) return CUDNN_DATA_HALF;
  if (dtype == DType::BFloat16) return CUDNN_DATA_BFLOAT16;
  return dtype == DType::Float32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
}

// The sizes are always in the order [batch, channels, positions...]. cuDNN tells the layout from
// the strides, so even an axis of size 1 gets the stride that it has in that layout.
Descriptor describe_tensor(const Convolution& c, const Convolution::Shape& shape, int64_t id) {
  const int64_t rank = c.axes + 2;
  Convolution::Shape strides{};
  int64_t step = c.channels_last ? shape[1] : 1;
  for (int64_t axis = rank - 1; axis >= 2; step *= shape[axis--]) strides[axis] = step;
  strides[1] = c.channels_last ? 1 : step;
  strides[0] = c.channels_last ? step : step * shape[1];

  Descriptor tensor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  tensor.set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, data_type(c.dtype));
  tensor.set(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, rank, shape.data());
  tensor.set(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, rank, strides.data());
  tensor.set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id);
  tensor.set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, kAlignment);
  tensor.finalize();
  return tensor;
}

Descriptor describe_windows(const Convolution& c) {
  Descriptor windows(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  windows.set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
              data_type(compute_dtype(c.dtype)));
  windows.set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
              CUDNN_CROSS_CORRELATION);
  windows.set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, c.axes);
  windows.set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, c.axes, c.before.data());
  windows.set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, c.axes, c.after.data());
  windows.set(CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, c.axes, c.dilation.data());
  windows.set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, c.axes, c.stride.data());
  windows.finalize();
  return windows;
}

// cuDNN's names for one of the three operations and its attributes.
struct OperationNames {
  DescriptorType type;
  Attribute x, weight, y, windows, alpha, beta;
};

// They are in the order of `Computes`.
constexpr std::array<OperationNames, 3> kOperations{{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
}};

// The graph of one operation, with the descriptors that it refers to.
struct Graph {
  Graph(Handle handle, const Convolution& c)
      : x(describe_tensor(c, c.x, kIds[0])),
        weight(describe_tensor(c, c.weight, kIds[1])),
        y(describe_tensor(c, c.y, kIds[2])),
        windows(describe_windows(c)),
        operation(kOperations[static_cast<size_t>(c.computes)].type),
        graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR) {
    const OperationNames& names = kOperations[static_cast<size_t>(c.computes)];
    operation.set(names.x, x);
    operation.set(names.weight, weight);
    operation.set(names.y, y);
    operation.set(names.windows, windows);
    const auto set_factor = [&](Attribute name, double value) {
      c.dtype == DType::Float64 ? operation.set(name, CUDNN_TYPE_DOUBLE, value)
                                : operation.set(name, CUDNN_TYPE_FLOAT, static_cast<float>(value));
    };
    set_factor(names.alpha, 1);
    set_factor(names.beta, c.accumulates ? 1 : 0);
    operation.finalize();
    graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation);
    graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle);
    graph.finalize();
  }

  Descriptor x, weight, y, windows, operation, graph;
};

// Whether a note rules an engine out. FFT and Winograd's method are less precise than a direct sum,
// and spread an infinity to outputs whose windows do not hold it.
bool rules_out(NumericalNote note, const Convolution& c) {
  if (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE) return c.dtype == DType::Float32 && !c.allows_tf32;
  return note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC ||
         note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
         note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION ||
         note == CUDNN_NUMERICAL_NOTE_FFT || note == CUDNN_NUMERICAL_NOTE_WINOGRAD;
}

// These two know the faults of some releases, which no note reveals. From 9.8 to 9.14, a 3-D
// convolution in half precision can be wrong unless its channels are last. PyTorch avoids it too.
bool is_wrong_in_this_release(const Convolution& c) {
  const size_t version = library()->cudnnGetVersion();
  return version >= 90800 && version < 91500 && c.axes == 3 && is_half(c.dtype) && !c.channels_last;
}
// In 9.23, forward engine 5 is not deterministic, and PyTorch skips it too.
bool is_faulty_in_this_release(const Descriptor& engine, const Convolution& c) {
  if (library()->cudnnGetVersion() / 100 != 923 || c.computes != Computes::Output) return false;
  int64_t index = 0;
  engine.get(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1, &index);
  return index == 5;
}

// An engine may transpose all of its operands into its workspace, and pad their channels to a
// multiple of 8. A need far beyond that is likely to run out of memory, where a later engine would
// not.
int64_t workspace_limit(const Convolution& c) {
  int64_t elements = 0;
  for (Convolution::Shape shape : {c.x, c.weight, c.y}) {
    shape[1] = (shape[1] + 7) / 8 * 8;
    elements += numel_of(Dims(shape.begin(), shape.begin() + c.axes + 2));
  }
  return std::max(int64_t{256} << 20, 4 * elements * item_size(c.dtype));
}

// An execution plan, with all that it was made from. The members are destroyed from the last.
struct Plan {
  std::shared_ptr<const Graph> graph;
  std::shared_ptr<const Descriptor> heuristics;
  Descriptor configuration;
  Descriptor engine{CUDNN_BACKEND_ENGINE_DESCRIPTOR};
  Descriptor execution{CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR};
  int64_t workspace = 0;
};

// Completes a plan from its configuration, and returns whether that suits us and cuDNN.
bool complete(Plan& plan, Handle handle, const Convolution& c) try {
  void* engine = plan.engine.raw();
  plan.configuration.get(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &engine);
  std::array<NumericalNote, 64> notes{};
  const int64_t count = plan.engine.get(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                        notes.size(), notes.data());
  if (std::any_of(notes.begin(), notes.begin() + std::min(count, std::ssize(notes)),
                  [&](NumericalNote note) { return rules_out(note, c); }) ||
      is_faulty_in_this_release(plan.engine, c)) {
    return false;
  }
  plan.execution.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, plan.configuration);
  plan.execution.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle);
  plan.execution.finalize();
  plan.execution.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
                     &plan.workspace);
  return plan.workspace <= workspace_limit(c);
} catch (const Failure&) {
  return false;  // The heuristics may list an engine that does not support the graph after all.
}

std::optional<Plan> find_plan(Handle handle, const Convolution& c,
                              const std::shared_ptr<const Graph>& graph, HeuristicMode mode) try {
  const auto heuristics = std::make_shared<const Descriptor>(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristics->set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph->graph);
  heuristics->set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
  heuristics->finalize();
  const auto results = [&](int64_t room, void* values) {
    return heuristics->get(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, room,
                           values);
  };
  std::vector<Descriptor> configurations;
  std::vector<void*> raw;
  for (int64_t i = results(0, nullptr); i > 0; --i) {
    raw.push_back(configurations.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).raw());
  }
  const int64_t found = raw.empty() ? 0 : results(std::ssize(raw), raw.data());
  for (int64_t i = 0; i < std::min(found, std::ssize(raw)); ++i) {
    Plan plan{graph, heuristics, std::move(configurations[i])};
    if (complete(plan, handle, c)) return plan;
  }
  return std::nullopt;
} catch (const Failure& failure) {
  log::info(failure.text());
  return std::nullopt;
}

std::optional<Plan> find_plan(Handle handle, const Convolution& c) try {
  if (is_wrong_in_this_release(c)) return std::nullopt;
  const auto graph = std::make_shared<const Graph>(handle, c);
  // The quick mode lists nothing for some dilations, and the last has few engines for tensor cores.
  for (const HeuristicMode mode :
       {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_B, CUDNN_HEUR_MODE_FALLBACK}) {
    if (std::optional<Plan> plan = find_plan(handle, c, graph, mode)) return plan;
  }
  log::info("cuDNN has no suitable engine for a convolution, which runs without it");
  return std::nullopt;
} catch (const Failure& failure) {
  const std::string text = "a convolution runs without cuDNN, because " + failure.text();
  failure.is_refusal() ? log::info(text) : log::warn(text);
  return std::nullopt;
}

// A GPU's handle and plans. It must be made while that GPU is current, and used under the mutex.
struct Planner {
  explicit Planner(Device& device) {
    if (library() == nullptr || library()->cudnnCreate(&handle) == CUDNN_STATUS_SUCCESS) return;
    // cuDNN allocates outside our memory pool, which may be holding all free memory.
    static_cast<void>(cudaGetLastError());
    device.allocator().empty_cache();
    if (const Status status = library()->cudnnCreate(&handle); status != CUDNN_STATUS_SUCCESS) {
      static_cast<void>(cudaGetLastError());
      handle = nullptr;
      log::warn("convolutions run without cuDNN, because " + Failure{status, "cudnnCreate"}.text());
    }
  }

  // Returns an empty plan for a convolution that cuDNN has declined.
  std::optional<Plan>& plan_for(const Convolution& c) {
    if (const auto known = plans.find(c); known != plans.end()) return known->second;
    if (plans.size() == kMostPlans) plans.clear();
    return plans.emplace(c, handle != nullptr ? find_plan(handle, c) : std::nullopt).first->second;
  }

  Handle handle = nullptr;  // It is null if cuDNN is absent or does not start.
  std::map<Convolution, std::optional<Plan>> plans;
  std::mutex mutex;
};

Planner& planner_for(Device& device) {
  static constinit std::mutex mutex;
  static auto* const planners = new std::map<int, Planner>;
  const std::lock_guard lock(mutex);
  return planners->try_emplace(device.index(), device).first->second;
}

}  // namespace

bool accepts(Device& device, const Convolution& convolution) {
  Planner& planner = planner_for(device);
  const std::lock_guard lock(planner.mutex);
  try {
    return planner.plan_for(convolution).has_value();
  } catch (const MemoryError&) {
    device.allocator().empty_cache();
    return planner.plan_for(convolution).has_value();
  }
}

bool run(Device& device, const Convolution& convolution, void* x, void* weight, void* y) {
  Planner& planner = planner_for(device);
  auto* const stream = device.stream();
  const std::lock_guard lock(planner.mutex);
  std::optional<Plan>& plan = planner.plan_for(convolution);
  if (!plan) return false;
  const Workspace workspace(device, plan->workspace);
  const std::array pointers{x, weight, y};
  try {
    const Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, 3, pointers.data());
    pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, 3, kIds.data());
    pack.set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace.data());
    pack.finalize();
    expect_success(library()->cudnnSetStream(planner.handle, stream), "cudnnSetStream");
    expect_success(
        library()->cudnnBackendExecute(planner.handle, plan->execution.raw(), pack.raw()),
        "cudnnBackendExecute");
  } catch (const Failure& failure) {
    if (!failure.is_refusal()) throw RuntimeError(failure.text());
    log::warn("a convolution runs without cuDNN, because " + failure.text());
    plan.reset();
  }
  return plan.has_value();
}

}  // namespace gs::cuda::cudnn
