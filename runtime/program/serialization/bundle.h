// PREFIX.json, which has programs, with the PREFIX.safetensors that was saved with it.
#pragma once

#include <map>
#include <string>

#include "runtime/tensor/tensor.h"

namespace gs::program {

struct Bundle {
  std::string content;  // JSON.
  std::map<std::string, Tensor> tensors;
};

// A save writes the tensors to PREFIX.safetensors.new, replaces the JSON, and then renames the
// first. Both carry the save's id, so one of the two names always has the JSON's own tensors.
// Throws a ValueError that names the file.
Bundle open_bundle(const std::string& prefix, Place place);

}  // namespace gs::program
