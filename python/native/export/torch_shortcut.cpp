#include "python/native/export/torch_shortcut.h"

#include <algorithm>
#include <vector>

#include "python/native/export/reader.h"

namespace gs::binding {
namespace {

// The fields of a `Shortcut`.
enum Field : uint8_t {
  kTarget,
  kTypes,
  kModels,
  kObstacles,
  kApplyNode,
  kPlans,
  kExchange,
  kModeCount,
  kTensorTypes,
  kEmptyLike,
  kIsGradEnabled,
  kDefaultDType,
  kThreadCount,
  kParallelFor,
};
// The fields of a plan, which is the tuple of all that follows from a call's signature. `kSpecs`
// has the values of its derivative, with a Spec for each tensor. For each result, `kLike` has the
// position of the argument to allocate it like, or -1.
enum PlanField : uint8_t { kShortcut, kDType, kSpecs, kDifferentiable, kSaved, kLike };

bool is_true(const Owned& object) { return unless_error(PyObject_IsTrue(object.get())) != 0; }
bool has_bit(uint64_t bits, size_t position) { return (bits >> position & 1) != 0; }
size_t size_of(PyObject* tuple) { return unless_error(PyTuple_Size(tuple)); }

bool fits_int64(PyObject* number) {
  int overflow = 0;
  PyLong_AsLongLongAndOverflow(number, &overflow);
  return overflow == 0;
}

bool has_type_in(PyObject* object, PyObject* types) {
  auto* const type = reinterpret_cast<PyObject*>(Py_TYPE(object));
  for (size_t i = 0; i < size_of(types); ++i) {
    if (item(types, i) == type) return true;
  }
  return false;
}

Owned tuple_of(std::span<PyObject* const> items) {
  Owned tuple = own(PyTuple_New(std::ssize(items)));
  for (Py_ssize_t i = 0; i < std::ssize(items); ++i) {
    PyTuple_SetItem(tuple.get(), i, Py_NewRef(items[i]));
  }
  return tuple;
}

// One call, as its values are added.
class Attempt {
 public:
  explicit Attempt(PyObject* shortcut)
      : shortcut_(shortcut),
        reader_(field(kTarget)),
        exchange_(address_of<const DLPackExchangeAPI*>(field(kExchange))) {
    objects_.reserve(kUsualCount);
    values_.reserve(kUsualCount);
  }

  PyObject* field(Field which) const { return item(shortcut_, which); }
  Owned result_of(Field function) const { return own(PyObject_CallNoArgs(field(function))); }
  // An empty list, in memory that lasts as long as the attempt.
  template <class T = PyObject*>
  std::pmr::vector<T> list() {
    return std::pmr::vector<T>(reader_.memory());
  }
  Reader& reader() { return reader_; }
  std::span<PyObject* const> objects() const { return objects_; }
  const GsValue& value(size_t position) const { return values_[position]; }

  bool meets_obstacle() const {
    if (is_true(result_of(kModeCount))) return true;
    for (size_t i = 0; i < size_of(field(kObstacles)); ++i) {
      if (is_true(own(PyObject_CallNoArgs(item(field(kObstacles), i))))) return true;
    }
    return false;
  }

  // Returns false unless the elements of a tensor can be read as they lie in memory. A wrapper of
  // `vmap` and a sparse tensor have no address, and a lazy zero has a null one.
  bool read(PyObject* object, DLTensor& tensor) const {
    if (exchange_->dltensor_from_py_object_no_sync(object, &tensor) != 0)
      return PyErr_Clear(), false;
    const DLDeviceType device = tensor.device.device_type;
    return (tensor.data != nullptr || numel_of(tensor) == 0) &&
           (device == kDLCPU || device == kDLCUDA);
  }

  void add_other(PyObject* object) {
    values_.push_back(reader_.value(objects_.emplace_back(object), false));
  }

  bool add_tensor(PyObject* object) {
    static PyObject* const kIsNeg = interned("is_neg");
    DLTensor& tensor = values_.emplace_back(GsValue{GS_TENSOR}).tensor;
    objects_.push_back(object);
    if (!has_type_in(object, field(kTensorTypes)) || !read(object, tensor)) return false;
    if (first_tensor_ == nullptr) first_tensor_ = object, device_ = tensor.device;
    return !is_true(method_result(object, kIsNeg));
  }

  // Adds an op's arguments and its seed, which is None.
  bool add_arguments(PyObject* list) {
    if (meets_obstacle()) return false;
    for (size_t i = 0; i < size_of(field(kTypes)); ++i) {
      PyObject* const object = checked(PyList_GetItem(list, static_cast<Py_ssize_t>(i)));
      if (!has_type_in(object, item(field(kTypes), i))) return false;
      if (PyLong_CheckExact(object) && !fits_int64(object)) return false;
      if (!has_type_in(object, field(kTensorTypes))) {
        add_other(object);
      } else if (!add_tensor(object)) {
        return false;
      }
    }
    add_other(Py_None);
    return first_tensor_ != nullptr;
  }

  // A bit for each value that autograd must follow.
  uint64_t wanted() const {
    static PyObject* const kRequiresGrad = interned("requires_grad");
    uint64_t bits = 0;
    for (size_t i = 0; i < values_.size(); ++i) {
      if (values_[i].kind == GS_TENSOR && is_true(attribute(objects_[i], kRequiresGrad))) {
        bits |= uint64_t{1} << i;
      }
    }
    return bits != 0 && is_true(result_of(kIsGradEnabled)) ? bits : 0;
  }

  GsCall call(PyObject* default_dtype) const {
    return {.values = values_.data(),
            .value_count = values_.size(),
            .context = {.default_dtype = reader_.dtype(default_dtype)}};
  }

  // The bytes of all but the tensors' elements and strides.
  Owned signature(PyObject* default_dtype, uint64_t wanted) {
    std::pmr::vector<int64_t> words(
        {std::bit_cast<int64_t>(default_dtype), std::bit_cast<int64_t>(wanted)}, reader_.memory());
    words.reserve(8 * values_.size());
    for (const GsValue& each : values_) {
      const DLTensor& tensor = each.tensor;
      words.insert(words.end(), {each.kind, each.integer, std::bit_cast<int64_t>(each.real),
                                 std::bit_cast<int32_t>(tensor.dtype),
                                 tensor.ndim + static_cast<int64_t>(each.count)});
      words.insert(words.end(), tensor.shape, tensor.shape + tensor.ndim);
      for (size_t i = 0; i < each.count; ++i) {
        words.push_back(each.kind == GS_TEXT ? static_cast<const char*>(each.items)[i]
                                             : static_cast<const int64_t*>(each.items)[i]);
      }
    }
    const std::span bytes = std::as_bytes(std::span(words));
    return own(
        PyBytes_FromStringAndSize(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes)));
  }

  // Allocates an output, whose axes lie in memory as those of `model` do, if that is not null.
  PyObject* allocate(PyObject* spec, PyObject* model, bool has_its_dtype) {
    static PyObject* const kNewEmpty = interned("new_empty");
    if (model != nullptr && has_its_dtype) {
      return keep(own(PyObject_CallFunctionObjArgs(field(kEmptyLike), model, nullptr)));
    }
    const Owned function =
        model != nullptr ? own(Py_NewRef(field(kEmptyLike))) : attribute(first_tensor_, kNewEmpty);
    const Owned args = own(PyTuple_Pack(1, model != nullptr ? model : item(spec, 0)));
    const Owned keywords = own(Py_BuildValue("{sO}", "dtype", item(spec, 1)));
    return keep(own(PyObject_Call(function.get(), args.get(), keywords.get())));
  }

  // Returns false if a transform has wrapped the outputs.
  bool run(GsCall call, std::span<PyObject* const> outputs) {
    const std::span tensors = reader_.array<DLTensor>(outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!read(outputs[i], tensors[i])) return false;
    }
    call.context.threads = static_cast<int32_t>(int_of(result_of(kThreadCount).get()));
    call.context.parallel_for = address_of<decltype(GsContext::parallel_for)>(field(kParallelFor));
    if (device_.device_type == kDLCUDA) {
      if (exchange_->current_work_stream(kDLCUDA, device_.device_id, &call.context.stream) != 0) {
        throw PythonError();
      }
    }
    reader_.run(call, tensors);
    return true;
  }

  // Holds a reference until the attempt ends.
  PyObject* keep(Owned object) { return kept_.emplace_back(std::move(object)).get(); }

 private:
  static constexpr size_t kUsualCount = 8;

  PyObject* shortcut_;
  Reader reader_;
  const DLPackExchangeAPI* exchange_;
  std::pmr::vector<PyObject*> objects_{reader_.memory()};
  std::pmr::vector<GsValue> values_{reader_.memory()};
  std::pmr::vector<Owned> kept_{reader_.memory()};
  PyObject* first_tensor_ = nullptr;
  DLDevice device_{};
};

int64_t model_for(Attempt& attempt, size_t result, const GsResultType& type) {
  for (const int64_t position :
       attempt.reader().each(item(attempt.field(kModels), result), int_of)) {
    const DLTensor& model = attempt.value(position).tensor;
    if (attempt.value(position).kind == GS_TENSOR &&
        std::equal(type.shape, type.shape + type.ndim, model.shape, model.shape + model.ndim)) {
      return position;
    }
  }
  return -1;
}

Owned make_plan(Attempt& attempt, PyObject* shortcut, PyObject* dtype, uint64_t wanted) {
  GsInference inference{.wanted = wanted};
  attempt.reader().infer(attempt.call(dtype), inference);
  auto specs = attempt.list();
  auto models = attempt.list();
  for (PyObject* const object : attempt.objects()) {
    const GsValue& value = attempt.value(specs.size());
    const std::span shape(value.tensor.shape, value.tensor.ndim);
    const bool is_tensor = value.kind == GS_TENSOR;
    specs.push_back(is_tensor ? attempt.keep(attempt.reader().spec(shape, value.tensor.dtype))
                              : object);
  }
  for (const GsResultType& type : std::span(inference.results, inference.result_count)) {
    specs.push_back(attempt.keep(attempt.reader().spec(type)));
    models.push_back(
        attempt.keep(own(PyLong_FromLongLong(model_for(attempt, models.size(), type)))));
  }
  return own(Py_BuildValue("OOOKKO", shortcut, dtype, tuple_of(specs).get(),
                           inference.differentiable, inference.saved, tuple_of(models).get()));
}

// A training loop makes the same few calls again and again, so their plans are kept.
Owned find_plan(Attempt& attempt, PyObject* shortcut) {
  constexpr Py_ssize_t kMostPlans = 64;
  const Owned dtype = attempt.result_of(kDefaultDType);
  const uint64_t wanted = attempt.wanted();
  const Owned key = attempt.signature(dtype.get(), wanted);
  PyObject* const plans = attempt.field(kPlans);
  if (PyObject* const known = PyDict_GetItem(plans, key.get())) return own(Py_NewRef(known));
  Owned plan = make_plan(attempt, shortcut, dtype.get(), wanted);
  if (PyDict_Size(plans) >= kMostPlans) PyDict_Clear(plans);
  unless_error(PyDict_SetItem(plans, key.get(), plan.get()));
  return plan;
}

// Calls the node's `apply` with (plan, saved tensors, results, constant results) and the values.
PyObject* attach_node(Attempt& attempt, PyObject* plan, std::span<PyObject* const> results) {
  const uint64_t differentiable = int_of(item(plan, kDifferentiable));
  const uint64_t saved_bits = int_of(item(plan, kSaved));
  const std::span values = attempt.objects();
  auto saved = attempt.list();
  auto constants = attempt.list();
  for (size_t i = 0; i < values.size() + results.size(); ++i) {
    const bool is_result = i >= values.size();
    PyObject* const object = is_result ? results[i - values.size()] : values[i];
    if (has_bit(saved_bits, i)) saved.push_back(object);
    if (is_result && !has_bit(differentiable, i)) constants.push_back(object);
  }
  const Owned record = own(PyTuple_Pack(4, plan, tuple_of(saved).get(), tuple_of(results).get(),
                                        tuple_of(constants).get()));
  auto args = attempt.list();
  args.push_back(record.get());
  args.insert(args.end(), values.begin(), values.end());
  return checked(PyObject_CallObject(attempt.field(kApplyNode), tuple_of(args).get()));
}

}  // namespace

PyObject* try_forward(PyObject* const* args) {
  Attempt attempt(args[0]);
  if (!attempt.add_arguments(args[1])) return Py_NewRef(Py_None);
  PyObject* const plan = attempt.keep(find_plan(attempt, args[0]));
  PyObject* const specs = item(plan, kSpecs);
  const std::span values = attempt.objects();
  auto results = attempt.list();
  for (const int64_t like : attempt.reader().each(item(plan, kLike), int_of)) {
    PyObject* const spec = item(specs, values.size() + results.size());
    const bool has_its_dtype = like >= 0 && item(spec, 1) == item(item(specs, like), 1);
    results.push_back(attempt.allocate(spec, like >= 0 ? values[like] : nullptr, has_its_dtype));
  }
  if (!attempt.run(attempt.call(item(plan, kDType)), results)) return Py_NewRef(Py_None);
  if (int_of(item(plan, kDifferentiable)) == 0) return tuple_of(results).release();
  return attach_node(attempt, plan, results);
}

PyObject* try_in_place(PyObject* const* args) {
  Attempt attempt(args[0]);
  if (!attempt.add_arguments(args[1]) || attempt.wanted() != 0) return Py_NewRef(Py_None);
  attempt.run(attempt.call(attempt.result_of(kDefaultDType).get()), {});
  return Py_NewRef(Py_True);
}

PyObject* try_backward(PyObject* const* args) {
  PyObject* const plan = args[0];
  Attempt attempt(item(plan, kShortcut));
  // Any other obstacle shows in the tensors, or has no interest in this call.
  if (is_true(attempt.result_of(kModeCount)) || is_true(attempt.result_of(kIsGradEnabled))) {
    return Py_NewRef(Py_None);
  }
  PyObject* const specs = item(plan, kSpecs);
  const size_t first_result = size_of(specs) - size_of(args[2]);
  const uint64_t differentiable = int_of(item(plan, kDifferentiable));
  const uint64_t saved = int_of(item(plan, kSaved));
  for (size_t i = 0, next = 0; i < size_of(specs); ++i) {
    if (!has_bit(saved, i)) {
      attempt.add_other(i < first_result ? item(specs, i) : Py_None);
    } else if (!attempt.add_tensor(item(args[1], next++))) {
      return Py_NewRef(Py_None);
    }
  }
  auto step = attempt.list<int64_t>();
  step = {GS_REVERSE, 0};
  for (size_t k = 0; k < size_of(args[2]); ++k) {
    if (item(args[2], k) == Py_None || !has_bit(differentiable, first_result + k)) continue;
    if (!attempt.add_tensor(item(args[2], k))) return Py_NewRef(Py_None);
    step.push_back(static_cast<int64_t>(k));
    ++step[1];
  }
  auto outputs = attempt.list();
  auto gradients = attempt.list();
  gradients.assign(1 + first_result, Py_None);
  if (step[1] == 0) return tuple_of(gradients).release();
  step.push_back(std::popcount(differentiable & ((uint64_t{1} << first_result) - 1)));
  for (size_t i = 0; i < first_result; ++i) {
    if (!has_bit(differentiable, i)) continue;
    PyObject* const model = has_bit(saved, i) ? attempt.objects()[i] : nullptr;
    outputs.push_back(gradients[1 + i] = attempt.allocate(item(specs, i), model, true));
    step.push_back(static_cast<int64_t>(i));
  }
  GsCall call = attempt.call(item(plan, kDType));
  call.steps = step.data();
  call.step_length = step.size();
  return attempt.run(call, outputs) ? tuple_of(gradients).release() : Py_NewRef(Py_None);
}

}  // namespace gs::binding
