// Opens cuDNN. The system's loader looks for it on this library's run path, which meson.build sets.
#include "kernels/devices/cuda/cudnn/library.h"

#include <dlfcn.h>

#include <optional>

#include "runtime/base/log.h"
#include "runtime/base/message.h"

namespace gs::cuda::cudnn {
namespace {

std::optional<Library> open_library() {
  void* const opened = dlopen("libcudnn.so.9", RTLD_NOW | RTLD_LOCAL);
  const auto find = [&]<class Function>(Function*& function, const char* name) {
    return (function = reinterpret_cast<Function*>(dlsym(opened, name))) != nullptr;
  };
  Library found{};
  if (opened != nullptr && find(found.cudnnGetVersion, "cudnnGetVersion") &&
      find(found.cudnnGetErrorString, "cudnnGetErrorString") &&
      find(found.cudnnCreate, "cudnnCreate") && find(found.cudnnSetStream, "cudnnSetStream") &&
      find(found.cudnnBackendCreateDescriptor, "cudnnBackendCreateDescriptor") &&
      find(found.cudnnBackendDestroyDescriptor, "cudnnBackendDestroyDescriptor") &&
      find(found.cudnnBackendSetAttribute, "cudnnBackendSetAttribute") &&
      find(found.cudnnBackendGetAttribute, "cudnnBackendGetAttribute") &&
      find(found.cudnnBackendFinalize, "cudnnBackendFinalize") &&
      find(found.cudnnBackendExecute, "cudnnBackendExecute")) {
    return found;
  }
  log::info(message("convolutions run without cuDNN: {}", dlerror()));
  return std::nullopt;
}

}  // namespace

const Library* library() {
  static const std::optional<Library> opened = open_library();
  return opened ? &*opened : nullptr;
}

}  // namespace gs::cuda::cudnn
