#include "runtime/program/serialization/bundle.h"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "runtime/base/message.h"
#include "runtime/files/tensor_file.h"
#include "runtime/program/serialization/json.h"

namespace gs::program {
namespace {

constexpr uint64_t kMaxJsonBytes = uint64_t{1} << 30;

std::string content_of(const std::string& path) {
  const auto source = files::open_source(path);
  const uint64_t size = source->size().value_or(0);
  if (size > kMaxJsonBytes) fail<ValueError>("{} is too large for a program", path);
  std::string text(size, 0);
  source->read(0, std::as_writable_bytes(std::span(text)));
  try {
    const std::string_view content = open_envelope(text);
    check_depth(content);
    return std::string(content);
  } catch (const ValueError& error) {
    fail<ValueError>("{}: {}", path, error.what());
  }
}

std::string id_in(const std::string& content, const std::string& path) try {
  return nlohmann::json::parse(content).at("save_id").get<std::string>();
} catch (const nlohmann::json::exception&) {
  fail<ValueError>("{} was not written by jit.save or static.save", path);
}

std::optional<files::TensorFile> tensors_of(const std::string& prefix, const std::string& id) {
  const std::string path = prefix + ".safetensors";
  std::error_code unresolved;
  // If the path is a symbolic link, a pending ".new" file lies beside the link's target.
  const std::string target = std::filesystem::weakly_canonical(path, unresolved).string();
  for (const std::string& beside : {target, path}) {
    try {
      files::TensorFile waiting(beside + ".new");
      if (waiting.metadata("save_id") == id) return waiting;
    } catch (const ValueError&) {  // NOLINT(bugprone-empty-catch): there seldom is one.
    }
  }
  files::TensorFile file(path);
  if (file.metadata("save_id") == id) return file;
  return std::nullopt;
}

}  // namespace

Bundle open_bundle(const std::string& prefix, Place place) {
  const std::string path = prefix + ".json";
  Bundle bundle;
  // A save may finish between the reads of the two files, so they repeat until the JSON stays the
  // same.
  for (std::string content; (content = content_of(path)) != bundle.content;) {
    bundle.content = content;
    const std::optional<files::TensorFile> file = tensors_of(prefix, id_in(content, path));
    if (!file) continue;
    for (const std::string& name : file->names()) bundle.tensors[name] = file->read(name, place);
    return bundle;
  }
  fail<ValueError>("{}.safetensors is not the file that was saved with {}", prefix, path);
}

}  // namespace gs::program
