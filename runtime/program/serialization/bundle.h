// A bundle is a saved model's pair of files: PREFIX.json with its programs, and PREFIX.safetensors
// with its tensors.
#pragma once

#include <map>
#include <string>

#include "runtime/tensor/tensor.h"

namespace gs::program {

struct Bundle {
  std::string content;  // The JSON text, without its envelope.
  std::map<std::string, Tensor> tensors;
};

// Reads both files, or throws a ValueError that names the faulty one.
//
// A save writes PREFIX.safetensors.new, replaces the JSON, and then renames the first file. Both
// carry the save's id. So even after an interrupted save, one of the two names holds the tensors
// that match the JSON.
Bundle open_bundle(const std::string& prefix, Place place);

}  // namespace gs::program
