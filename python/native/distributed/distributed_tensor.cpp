#include "python/native/distributed/distributed_tensor.h"

#include <algorithm>

#include "generated/ops_for_bindings.h"
#include "python/native/base/errors.h"
#include "python/native/base/provided.h"
#include "python/native/base/values.h"
#include "python/native/tensor/tensor_object.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/autograd/writes/setters.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/interceptor.h"
#include "runtime/program/undo_log.h"

namespace gs::python {
namespace {

thread_local constinit bool is_local = false;

const Tensor& checked(PyObject* object) {
  if (!is_tensor(object)) fail<TypeError>("takes a tensor, got {}", describe(object));
  return unwrap(object);
}

// Any argument but a tensor or a number is only compared between the ranks, so its text will do.
Object object_for(const Value& value) {
  if (const auto* tensor = value.get_if<Tensor>()) return Object(to_python(*tensor));
  if (const auto* tensors = value.get_if<TensorList>()) return Object(to_python(*tensors));
  if (const auto* number = value.get_if<Scalar>()) return Object(to_python(*number));
  if (value.is_none()) return Object::share(Py_None);
  return Object(to_python(std::string_view(to_string(value))));
}

Object list_of(const Values& values) {
  Object list(PyList_New(0));
  for (const Value& value : values) check(PyList_Append(list.get(), object_for(value).get()));
  return list;
}

void take_tensors(const Object& list, Values& values) {
  for (Py_ssize_t i = 0; i < std::ssize(values); ++i) {
    const Object item(PySequence_GetItem(list.get(), i));
    if (values[i].get_if<TensorList>() != nullptr) {
      values[i] = read<TensorList>(item.get(), "tensors");
    } else if (values[i].get_if<Tensor>() != nullptr) {
      values[i] = item.get() == Py_None ? Tensor() : checked(item.get());
    }
  }
}

DistributedLayout* stored_layout(const Tensor& tensor) {
  const AutogradMeta* const meta = tensor.defined() ? autograd_of(tensor) : nullptr;
  return meta != nullptr && meta->rare ? static_cast<DistributedLayout*>(meta->rare->layout.get())
                                       : nullptr;
}

void store_layout(const Tensor& tensor, Ref<Callback> layout) {
  ensure_autograd(tensor).ensure_rare().layout = std::move(layout);
}

void count_write(const char* op, const Tensor& target) {
  const DistributedLayout* const layout = stored_layout(target);
  if (layout == nullptr || target.numel() > 0 || numel_of(layout->shape()) == 0) return;
  target.array().storage().note_write({op, current_line()});
}

Object derived(const DistributedLayout& layout, const char* how) {
  return Object(PyObject_CallMethod(layout.description(), "derived", "s", how));
}

// The interceptor that runs an op on local parts. Python redistributes its arguments beforehand,
// and gives its results their layouts afterwards.
class Redistribution final : public Interceptor {
 public:
  Values intercept(const OpInfo& op, Values args, const Continuation& next) override {
    if (!has_distributed(tensors_in(args))) return proceed(op, std::move(args), next);
    const TensorList targets = program::targets_of(op, args);
    const LocalScope local_scope;
    const Object call = prepare(op, args);
    Values results = proceed(op, std::move(args), next);
    for (const Tensor& target : targets) count_write(op.name, target);
    const Suspension unseen;
    take_tensors(Object(PyObject_CallMethod(call.get(), "finish", "(O)", list_of(results).get())),
                 results);
    return results;
  }

  // There is only one process-wide interceptor, which may already be the op log. This one wraps it.
  void install() { inner_ = gs::detail::process_interceptor.exchange(this); }
  void remove() { set_process_interceptor(inner_); }

 private:
  static Object prepare(const OpInfo& op, Values& args) {
    const Suspension unseen;
    const Object names(PyList_New(0));
    for (const ArgInfo& arg : op.args) {
      check(PyList_Append(names.get(), Object(to_python(arg.name)).get()));
    }
    const char* const rule = op.is_pointwise ? "elementwise" : op.shard;
    Object call(PyObject_CallFunction(provided("Call").get(), "ssOKO", op.name, rule, names.get(),
                                      static_cast<unsigned long long>(op.targets),
                                      list_of(args).get()));
    take_tensors(call.attribute("arguments"), args);
    return call;
  }

  Values proceed(const OpInfo& op, Values args, const Continuation& next) const {
    return inner_ != nullptr ? inner_->intercept(op, std::move(args), next) : next(std::move(args));
  }

  Interceptor* inner_ = nullptr;
};

Redistribution& redistribution() {
  static auto* const instance = new Redistribution;
  return *instance;
}

template <class... Tensors>
Object call_with(const char* name, const Tensors&... tensors) {
  const LocalScope local_scope;
  const Suspension unseen;
  return Object(PyObject_CallFunctionObjArgs(provided(name).get(),
                                             Object(to_python(tensors)).get()..., nullptr));
}

// This is out of line to keep `to_global` small, since every indexed assignment calls that.
[[gnu::noinline]] Tensor gathered(const Tensor& tensor) {
  if (layout_of(tensor) == nullptr) return tensor;
  return checked(call_with("as_plain", tensor).get());
}

}  // namespace

DistributedLayout::DistributedLayout(PyObject* description, Dims global_shape)
    : description_(Object::share(description)), shape_(std::move(global_shape)) {
  if (count_++ == 0) redistribution().install();
}

DistributedLayout::~DistributedLayout() {
  if (--count_ == 0) redistribution().remove();
}

void DistributedLayout::change(PyObject* description, Dims global_shape) {
  description_ = Object::share(description);
  shape_ = std::move(global_shape);
}

LocalScope::LocalScope() : outer_(std::exchange(is_local, true)) {}

LocalScope::~LocalScope() { is_local = outer_; }

DistributedLayout* detail::find_layout(const Tensor& tensor) {
  return is_local ? nullptr : stored_layout(tensor);
}

void note_distributed_write(const char* op, const Tensor& target) {
  count_write(op, target);
  if (DistributedLayout* const layout = stored_layout(target)) {
    layout->change(derived(*layout, op).get(), layout->shape());
  }
}

void agree_on_outputs(const TensorList& outputs) {
  if (has_distributed(outputs)) call_with("agree_on_outputs", outputs);
}

bool has_distributed(const TensorList& tensors) {
  return DistributedLayout::is_in_use() &&
         std::any_of(tensors.begin(), tensors.end(), detail::find_layout);
}

Tensor to_global(const Tensor& tensor) {
  return DistributedLayout::is_in_use() ? gathered(tensor) : tensor;
}

Tensor local_part(const Tensor& value, const Tensor& like) {
  if (layout_of(like) == nullptr || !value.defined()) return to_global(value);
  return checked(call_with("part_for", value, like).get());
}

Tensor with_layout(const Tensor& local, DistributedLayout* layout) {
  if (layout == nullptr || !local.defined()) return local;
  const LocalScope local_scope;
  const Suspension unseen;
  const GradMode keeps_history(true);
  Tensor view = ops::_index(local, {});
  store_layout(view, make_ref<DistributedLayout>(derived(*layout, "a gradient or copy").get(),
                                                 layout->shape()));
  return view;
}

void set_layout(const Tensor& tensor, DistributedLayout* layout) {
  if (layout != nullptr) {
    store_layout(tensor, make_ref<DistributedLayout>(layout->description(), layout->shape()));
  } else if (stored_layout(tensor) != nullptr) {
    store_layout(tensor, {});
  }
}

void set_tensor_and_layout(const Tensor& target, const Tensor& source, std::optional<Place> place) {
  if ((layout_of(target) == nullptr) != (layout_of(source) == nullptr)) {
    fail<TypeError>("only one of the two tensors is distributed; set_value takes both kinds");
  }
  if (layout_of(target) == nullptr) return set_tensor(target, source, place);
  const auto old = Ref<DistributedLayout>::share(layout_of(target));
  const auto given = Ref<DistributedLayout>::share(layout_of(source));
  const bool keeps_hooks = is_leaf(target);
  if (check(PyObject_RichCompareBool(old->description(), given->description(), Py_NE)) != 0) {
    // Under another layout, a local part of the same shape would hold other elements. Setting an
    // empty tensor first changes the shape on every rank, which separates a leaf from its `grad`
    // and its older graphs.
    set_tensor(target, Tensor(Array(Dims{0}, source.dtype())));
  }
  set_tensor(target, source, place);
  if (!keeps_hooks) return set_layout(target, given.get());
  old->change(given->description(), given->shape());
  store_layout(target, Ref<Callback>::share(old.get()));
}

PyObject* get_layout(PyObject* tensor) {
  const DistributedLayout* const layout = stored_layout(checked(tensor));
  return Py_NewRef(layout != nullptr ? layout->description() : Py_None);
}

void attach_layout(PyObject* tensor, PyObject* description, PyObject* shape) {
  const Dims sizes = read<Ints>(shape, "shape");
  if (DistributedLayout* const own = stored_layout(checked(tensor)))
    return own->change(description, sizes);
  store_layout(checked(tensor), make_ref<DistributedLayout>(description, sizes));
}

PyObject* call_locally(PyObject* function) {
  const LocalScope local_scope;
  const Suspension unseen;
  return PyObject_CallNoArgs(function);
}

void protect_if_shared(PyObject* tensor, PyObject* others) {
  Array& array = checked(tensor).impl()->array;
  for (const Tensor& other : read<TensorList>(others, "others")) {
    if (!other.defined() || !array.shares_storage(other.array())) continue;
    array = Array(Ref<Storage>::share(&array.storage()), array.geometry(), array.dtype(), true);
  }
}

}  // namespace gs::python
