// A Python index, split as in NumPy: the basic part (ints, slices, None and '...') gives a view,
// and the advanced part (arrays and tensors) then selects elements of that view.
#pragma once

#include "python/native/programs/traced_reads.h"

namespace gs::python {

class Index {
 public:
  // Throws IndexError for an invalid index. Lists and NumPy arrays in it are copied to `place`.
  Index(PyObject* index, Place place);

  // The view that the basic part selects. Each array counts as `:` here.
  Tensor view_of(const Tensor& x) const;
  // Whether that view would be the whole tensor, so that it need not be made.
  bool keeps_all() const { return keeps_all_; }

  // These are the arguments of `_take`, for the view of `x`.
  const TensorList& arrays() const { return arrays_; }
  Ints axes(const Tensor& x) const;
  bool in_front() const { return advanced_runs_ > 1; }

 private:
  void add(PyObject* item);
  // While tracing, replaces a symbolic size or an integer tensor with its value, and notes that
  // it goes to `items_[items_.size() + ahead]`. Any other object is returned unchanged.
  Object traced_value(PyObject* number, size_t ahead);
  void add_slice(PyObject* slice);
  void add_integer(PyObject* integer);
  void add_array(Tensor array);
  // Counts the runs of adjacent advanced items, among which NumPy includes ints. With several runs,
  // as in `x[a, :, b]`, the selected axes go to the front of the result.
  void count_item(bool is_advanced);

  Place place_;
  Recorder* recorder_;
  std::vector<program::TracedArgument> notes_;
  Ints items_;  // In the encoding of `views::index`.
  TensorList arrays_;
  Ints starts_;  // Each array's first axis in the view, counting no axes for '...'.
  size_t arrays_before_ellipsis_ = SIZE_MAX;
  int64_t view_axes_ = 0;
  int64_t indexed_axes_ = 0;
  int advanced_runs_ = 0;
  bool after_advanced_ = false;
  bool keeps_all_ = true;
};

}  // namespace gs::python
