// A Python index, split into the part that makes a view and the arrays that then pick from it.
#pragma once

#include "python/native/programs/traced_reads.h"

namespace gs::python {

class Index {
 public:
  // Throws IndexError for what is no index. Its lists and NumPy arrays are copied to the place.
  Index(PyObject* index, Place place);

  // What the ints and slices select, with whole slices in place of the arrays.
  Tensor view_of(const Tensor& x) const;
  // Whether the view would be the whole tensor, so that the arrays can do without it.
  bool keeps_all() const { return keeps_all_; }

  // These are the arguments of `_take`, for the view of `x`.
  const TensorList& arrays() const { return arrays_; }
  Ints axes(const Tensor& x) const;
  bool in_front() const { return groups_ > 1; }

 private:
  void add(PyObject* item);
  // The plain value of a Size or a tensor, which will be `ahead` of the end of the items so far.
  Object followed(PyObject* number, size_t ahead);
  void add_slice(PyObject* slice);
  void add_integer(PyObject* integer);
  void add_array(Tensor array);
  // Beside an array an integer is one too: NumPy moves the picks to the front if any two are apart.
  void note_pick(bool is_pick);

  Place place_;
  Recorder* recorder_;
  std::vector<program::TracedArgument> notes_;
  Ints items_;  // In the encoding of `views::index`.
  TensorList arrays_;
  Ints starts_;  // The first axis of each array in the view, if '...' stood for none.
  size_t arrays_before_ellipsis_ = SIZE_MAX;
  int64_t view_axes_ = 0;
  int64_t named_axes_ = 0;
  int groups_ = 0;
  bool after_pick_ = false;
  bool keeps_all_ = true;
};

}  // namespace gs::python
