// The composite behind `einsum`. It contracts two operands at a time with a matrix product, and
// greedily takes the pair with the smallest result first.
#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "generated/ops_for_composites.h"
#include "kernels/copy/as_dtype.h"
#include "runtime/base/message.h"

namespace gs::composites {
namespace {

// One character for each axis. A named axis has its letter, and the axes of "..." have the codes n,
// ..., 2, 1, so that they line up from the end as in broadcasting.
using Labels = std::string;
using Sizes = std::array<int64_t, 128>;  // The size of each label.

// An operand or an intermediate result, with the labels of its axes.
struct Term {
  Tensor tensor;
  Labels labels;
};

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

template <class Test>
Labels filtered(Labels labels, const Test& test) {
  std::erase_if(labels, [&](char label) { return !test(label); });
  return labels;
}

Labels ellipsis_labels(size_t count) {
  Labels labels;
  for (size_t i = count; i > 0; --i) labels += static_cast<char>(i);
  return labels;
}

size_t count_letters(std::string_view text) {
  const size_t dots = text.find("...");
  for (size_t i = 0; i < text.size(); ++i) {
    const bool is_letter = (text[i] >= 'a' && text[i] <= 'z') || (text[i] >= 'A' && text[i] <= 'Z');
    if (!is_letter && (i < dots || i >= dots + 3)) {
      fail<ValueError>("each part of the equation is letters and at most one '...', got '{}'",
                       text);
    }
  }
  return text.size() - (dots == std::string_view::npos ? 0 : 3);
}

Labels expand_ellipsis(Labels text, size_t ellipsis_rank) {
  const size_t dots = text.find("...");
  return dots == Labels::npos ? text : text.replace(dots, 3, ellipsis_labels(ellipsis_rank));
}

std::vector<Term> read_terms(const std::string& inputs, const TensorList& operands) {
  const auto count = static_cast<size_t>(std::count(inputs.begin(), inputs.end(), ',')) + 1;
  if (count != operands.size()) {
    fail<ValueError>("the equation names {} operands, got {}", count, operands.size());
  }
  std::vector<Term> terms;
  size_t start = 0;
  for (const Tensor& operand : operands) {
    const std::string text = inputs.substr(start, inputs.find(',', start) - start);
    start += text.size() + 1;
    const size_t letters = count_letters(text);
    if (letters == text.size() ? letters != operand.ndim() : letters > operand.ndim()) {
      fail<ValueError>("'{}' does not fit an operand of shape {}", text, operand.shape());
    }
    terms.push_back({operand, expand_ellipsis(text, operand.ndim() - letters)});
  }
  return terms;
}

// Returns the labels of the result. With no "->", they are those of "...", and then the letters
// that occur once, in alphabetical order.
Labels read_output(const std::optional<std::string>& text, const std::vector<Term>& terms) {
  Labels all;
  for (const Term& term : terms) all += term.labels;
  size_t ellipsis_rank = 0;
  while (has(all, static_cast<char>(ellipsis_rank + 1))) ++ellipsis_rank;
  if (!text) {
    Labels once = filtered(
        all, [&](char c) { return c >= 'A' && std::count(all.begin(), all.end(), c) == 1; });
    std::sort(once.begin(), once.end());
    return ellipsis_labels(ellipsis_rank) + once;
  }
  count_letters(*text);
  Labels output = expand_ellipsis(*text, ellipsis_rank);
  for (const char label : output) {
    if (!has(all, label) || std::count(output.begin(), output.end(), label) > 1) {
      fail<ValueError>("the result's '{}' must stand there once, and in an operand", label);
    }
  }
  return output;
}

Sizes read_sizes(const std::vector<Term>& terms) {
  Sizes sizes;
  sizes.fill(1);
  for (const Term& term : terms) {
    for (size_t axis = 0; axis < term.labels.size(); ++axis) {
      const char label = term.labels[axis];
      const int64_t size = term.tensor.shape()[axis];
      const int64_t own = term.tensor.shape()[term.labels.find(label)];
      int64_t& known = sizes[label];
      if (size != own || (size != known && size != 1 && known != 1)) {
        fail<ValueError>("'{}' has the sizes {} and {}", label < 'A' ? "..." : Labels(1, label),
                         size != own ? own : known, size);
      }
      if (size != 1) known = size;
    }
  }
  return sizes;
}

// Takes the diagonal for each label that a term repeats, and drops the axes that are only
// broadcast.
Term simplified(Term term, const Sizes& sizes) {
  for (size_t axis = 0; axis < term.labels.size();) {
    const char label = term.labels[axis];
    const auto at = static_cast<int64_t>(axis);
    if (const size_t twin = term.labels.find(label, axis + 1); twin != Labels::npos) {
      term.tensor = ops::diagonal(term.tensor, 0, at, static_cast<int64_t>(twin));
      term.labels.erase(twin, 1).erase(axis, 1) += label;
    } else if (term.tensor.shape()[axis] != sizes[label]) {
      term.tensor = ops::squeeze(term.tensor, at);
      term.labels.erase(axis, 1);
    } else {
      ++axis;
    }
  }
  return term;
}

Ints positions(const Labels& wanted, const Labels& labels) {
  Ints found;
  for (const char label : wanted) found.push_back(static_cast<int64_t>(labels.find(label)));
  return found;
}

Dims shape_of(const Labels& labels, const Sizes& sizes) {
  Dims shape;
  for (const char label : labels) shape.push_back(sizes[label]);
  return shape;
}

// Sums over the axes whose labels are not needed.
Term summed_to(const Term& term, const Labels& needed) {
  const Labels spare = filtered(term.labels, [&](char c) { return !has(needed, c); });
  if (spare.empty()) return term;
  return {ops::_sum(term.tensor, positions(spare, term.labels), false),
          filtered(term.labels, [&](char c) { return has(needed, c); })};
}

// Multiplies two terms, and sums over every label that is not needed, with one batched product.
Term contracted(Term a, Term b, const Labels& needed, const Sizes& sizes) {
  a = summed_to(a, needed + b.labels);
  b = summed_to(b, needed + a.labels);
  const Labels batch =
      filtered(a.labels, [&](char c) { return has(b.labels, c) && has(needed, c); });
  const Labels inner = filtered(a.labels, [&](char c) { return !has(needed, c); });
  const Labels rows = filtered(a.labels, [&](char c) { return !has(b.labels, c); });
  const Labels columns = filtered(b.labels, [&](char c) { return !has(a.labels, c); });
  const auto matrices = [&](const Term& term, const Labels& down, const Labels& across) {
    Dims shape = shape_of(batch, sizes);
    shape.push_back(numel_of(shape_of(down, sizes)));
    shape.push_back(numel_of(shape_of(across, sizes)));
    return ops::reshape(ops::transpose(term.tensor, positions(batch + down + across, term.labels)),
                        shape);
  };
  const Tensor left = matrices(a, rows, inner);
  const Tensor right = matrices(b, inner, columns);
  const Tensor product =
      inner.empty() ? ops::multiply(left, right) : ops::_matmul(left, right, {}, false, false);
  const Labels labels = batch + rows + columns;
  return {ops::reshape(product, shape_of(labels, sizes)), labels};
}

void contract_best_pair(std::vector<Term>& terms, const Labels& output, const Sizes& sizes) {
  struct Choice {
    size_t first;
    size_t second;
    Labels needed;
    double size;
  };
  std::optional<Choice> best;
  for (size_t second = 1; second < terms.size(); ++second) {
    for (size_t first = 0; first < second; ++first) {
      Choice choice{first, second, output, 1};
      for (size_t i = 0; i < terms.size(); ++i) {
        if (i != first && i != second) choice.needed += terms[i].labels;
      }
      const Labels& own = terms[first].labels;
      for (const char label :
           own + filtered(terms[second].labels, [&](char c) { return !has(own, c); })) {
        if (has(choice.needed, label)) choice.size *= static_cast<double>(sizes[label]);
      }
      if (!best || choice.size < best->size) best = choice;
    }
  }
  terms[best->first] = contracted(terms[best->first], terms[best->second], best->needed, sizes);
  terms.erase(terms.begin() + static_cast<ptrdiff_t>(best->second));
}

}  // namespace

Tensor einsum(std::string_view equation, const TensorList& operands) {
  constexpr size_t kMostOperands = 64;
  if (operands.size() > kMostOperands)
    fail<ValueError>("takes at most {} operands, got {}", kMostOperands, operands.size());
  std::string text(equation);
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  std::vector<Term> terms = read_terms(text.substr(0, arrow), operands);
  const Labels output = read_output(
      arrow == std::string::npos ? std::nullopt : std::optional(text.substr(arrow + 2)), terms);
  const Sizes sizes = read_sizes(terms);
  DType dtype = operands[0].dtype();
  for (const Tensor& operand : operands) dtype = promote_types(dtype, operand.dtype());
  for (Term& term : terms)
    term = simplified({as_dtype(term.tensor, compute_dtype(dtype)), term.labels}, sizes);
  while (terms.size() > 1) contract_best_pair(terms, output, sizes);
  const Term last = summed_to(terms[0], output);
  const Tensor result =
      as_dtype(ops::transpose(last.tensor, positions(output, last.labels)), dtype);
  return result.array().shares_storage(operands[0].array()) ? ops::assign(result) : result;
}

}  // namespace gs::composites
