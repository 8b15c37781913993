// The functions of gradsmith/c_api.h.
#include "runtime/export/interface.h"

#include <cstdio>
#include <cstring>
#include <map>

#include "runtime/autograd/nodes/grad_mode.h"
#include "runtime/base/fork_safe_mutex.h"
#include "runtime/base/message.h"
#include "runtime/base/thread_pool.h"
#include "runtime/dispatch/interceptor.h"
#include "runtime/export/derivatives.h"
#include "runtime/export/values.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/dlpack_types.h"
#include "runtime/tensor/gpu.h"

namespace gs::exports {
namespace {

static_assert(GS_MAX_RANK == kMaxRank);

struct ExportedOp : GsOp {
  const OpInfo* info;
};

// Sets aside whatever a caller that also uses gradsmith has set on this thread.
class CallScope {
 public:
  CallScope(const GsContext& context, Place place)
      : dtype_(context.default_dtype.bits != 0 ? from_dlpack(context.default_dtype)
                                               : DType::Float32),
        place_(place),
        threads_(context.threads > 0 ? context.threads : get_num_threads(), context.parallel_for) {}

 private:
  Suspension interceptors_;
  NoGrad no_grad_;
  DefaultDTypeScope dtype_;
  PlaceScope place_;
  ThreadScope threads_;
};

bool has_axes(const GsValue& value) { return value.kind == GS_TENSOR || value.kind == GS_SHAPE; }

Dims batch_of(const GsCall& call) {
  const std::span values(call.values, call.value_count);
  const auto first = std::ranges::find_if(values, has_axes);
  if (call.batch_rank == 0) return {};
  if (first == values.end() || std::cmp_less(first->tensor.ndim, call.batch_rank)) {
    fail<ValueError>("the tensors must have {} batch axes", call.batch_rank);
  }
  return {first->tensor.shape, first->tensor.shape + call.batch_rank};
}

Place place_of(const OpInfo& op, const GsCall& call, std::span<const DLTensor> outputs) {
  for (size_t i = 0; i < call.value_count; ++i) {
    const GsValue& value = call.values[i];
    if (value.kind == GS_TENSOR && i != seed_position(op))
      return exports::place_of(value.tensor.device);
  }
  return outputs.empty() ? Place() : exports::place_of(outputs[0].device);
}

uint64_t read_seed(const GsValue& value, Example example) {
  if (value.kind == GS_INT) return value.integer;
  if (value.kind == GS_TENSOR) {
    example.place = exports::place_of(value.tensor.device);
    const Array words = example.array_of(value.tensor);
    if (words.dtype() == DType::Int32 && words.numel() == 2) {
      uint64_t seed = 0;
      std::memcpy(&seed, clone(words, DType::Int32, Place()).bytes(), sizeof seed);
      return seed;
    }
  }
  fail<TypeError>("it draws random numbers, so it needs a seed: an int, or a tensor of two int32");
}

void run_forward(const OpInfo& op, const Values& values, std::span<const Array> outputs) {
  for (const Value& value : values) {
    if (const auto* tensor = value.get_if<Tensor>(); tensor && !has_elements(tensor->array())) {
      fail<ValueError>("every tensor must have its elements, and {} has none", value);
    }
  }
  if (op.targets != 0) return static_cast<void>(op.boxed(values));
  ExportCall call(ExportCall::Mode::Run, outputs);
  op.exported->function(call, values);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Array& result = call.results()[i].array();
    if (!result.is_same_as(outputs[i])) copy_array(result, outputs[i]);
  }
}

void run_example(const OpInfo& op, const GsCall& call, std::span<const Step> steps,
                 std::span<const DLTensor> tensors, const Example& example) {
  Values values;
  values.reserve(call.value_count);
  for (size_t i = 0; i < call.value_count; ++i) {
    values.push_back(i == seed_position(op) ? Value() : example.value_of(call.values[i]));
  }
  ArrayList outputs;
  outputs.reserve(tensors.size());
  for (const DLTensor& tensor : tensors) {
    if (outputs.emplace_back(example.array_of(tensor)).geometry().may_overlap_itself()) {
      fail<ValueError>("output {} has elements that share memory", outputs.size() - 1);
    }
  }
  const size_t draws = op.exported->draws;
  const uint64_t seed = draws > 0 ? read_seed(call.values[seed_position(op)], example) : 0;
  if (!steps.empty()) return differentiate(op, std::move(values), seed, steps, outputs);
  const SeededDraws seeded(op, seed);
  run_forward(op, values, outputs);
}

void run(const OpInfo& op, const GsCall& call, std::span<const DLTensor> outputs) {
  const std::vector<Step> steps =
      read_steps(op, {call.steps, call.step_length}, call.value_count, outputs.size());
  Example example{place_of(op, call, outputs), batch_of(call), Dims(call.batch_rank, 0)};
  if (numel_of(example.batch) == 0) return;
  const CallScope scope(call.context, example.place);
  const auto run_all = [&] {
    do {
      run_example(op, call, steps, outputs, example);
    } while (example.advance());
  };
  if (example.place.is_cpu()) return run_all();
  gpu::driver().run_in_order_with(call.context.stream, example.place.index, run_all);
}

void infer(const OpInfo& op, const GsCall& call, GsInference& inference) {
  if (op.targets != 0) fail<ValueError>("an in-place variant has no results to infer");
  read_steps(op, {}, call.value_count, op.outputs.size());
  const Example example{Place(), batch_of(call), Dims(call.batch_rank, 0)};
  const CallScope scope(call.context, example.place);
  Values values;
  values.reserve(op.args.size());
  for (GsValue value : std::span(call.values, op.args.size())) {
    if (has_axes(value)) value.kind = GS_SHAPE;
    values.push_back(example.value_of(value));
  }
  const Recording recording(op, values, 0, inference.wanted,
                            inference.has_stand_ins != 0 ? ExportCall::Mode::SkipKernelAndAssertions
                                                         : ExportCall::Mode::SkipKernel);
  inference.differentiable = recording.differentiable;
  inference.saved = recording.saved;
  inference.result_count = recording.results.size();
  GsResultType* type = inference.results;
  for (const Tensor& result : recording.results) {
    type->dtype = to_dlpack(result.dtype());
    type->ndim = static_cast<int32_t>(result.ndim());
    std::copy(result.shape().begin(), result.shape().end(), type++->shape);
  }
}

GsStatus status_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::Type: return GS_TYPE_ERROR;
    case ErrorKind::Value: return GS_VALUE_ERROR;
    case ErrorKind::Index: return GS_INDEX_ERROR;
    case ErrorKind::Memory: return GS_MEMORY_ERROR;
    case ErrorKind::ZeroDivision: return GS_ZERO_DIVISION_ERROR;
    case ErrorKind::Runtime: break;
  }
  return GS_RUNTIME_ERROR;
}

// Calls `body` with the op's descriptor, and turns an exception into a status and a text.
GsStatus reporting(const GsOp* op, GsError* error, const auto& body) {
  const OpInfo& info = *static_cast<const ExportedOp*>(op)->info;
  try {
    body(info);
    return GS_OK;
  } catch (Error& failure) {
    failure.attribute_to(info.name);
    std::snprintf(error->text, sizeof error->text, "%s", failure.what());
    return status_of(failure.kind());
  } catch (const std::exception& failure) {
    std::snprintf(error->text, sizeof error->text, "%s: %s", info.name, failure.what());
    const bool lacks_memory = dynamic_cast<const std::bad_alloc*>(&failure) != nullptr;
    return lacks_memory ? GS_MEMORY_ERROR : GS_RUNTIME_ERROR;
  }
}

constexpr GsOp kFunctions{
    .infer =
        [](const GsOp* op, const GsCall* call, GsInference* inference, GsError* error) {
          return reporting(op, error, [&](const OpInfo& info) { infer(info, *call, *inference); });
        },
    .run =
        [](const GsOp* op, const GsCall* call, const DLTensor* outputs, size_t count,
           GsError* error) {
          return reporting(op, error, [&](const OpInfo& info) {
            run(info, *call, {outputs, count});
          });
        },
};

}  // namespace

const GsOp* find(const char* registry, const char* name) {
  static constinit ForkSafeMutex mutex;
  static auto* const found = new std::map<const OpInfo*, ExportedOp>;
  const OpInfo* const info = find_op(name, registry);
  if (info == nullptr || info->exported == nullptr) return nullptr;
  const std::lock_guard lock(mutex);
  return &found->try_emplace(info, ExportedOp{kFunctions, info}).first->second;
}

}  // namespace gs::exports
