#include "runtime/files/source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "runtime/base/message.h"

namespace gs::files {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

// The file is read and not mapped. With a mapping, a file that shrinks or a disk that fails would
// end the process with a signal.
class RegularFile final : public Source {
 public:
  // Takes ownership of `descriptor`, which may be the -1 of a failed `open`.
  RegularFile(std::string&& name, int descriptor)
      : Source(std::move(name)), descriptor_(descriptor) {
    if (descriptor < 0) fail<ValueError>("cannot open {}: {}", this->name(), last_error());
    struct stat status {};
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
      close(descriptor);
      fail<ValueError>("{} is not a regular file", this->name());
    }
    size_ = status.st_size;
  }
  ~RegularFile() override { close(descriptor_); }

  std::optional<uint64_t> size() const override { return size_; }

  void read(uint64_t offset, std::span<std::byte> into) override {
    while (!into.empty()) {
      const ssize_t count =
          pread(descriptor_, into.data(), into.size(), static_cast<off_t>(offset));
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) fail<RuntimeError>("cannot read {}: {}", name(), last_error());
      if (count == 0) fail_truncated();
      offset += count;
      into = into.subspan(count);
    }
  }

 private:
  int descriptor_;
  uint64_t size_ = 0;
};

}  // namespace

void Source::fail_damaged(const std::string& reason) const {
  fail<ValueError>("{} is damaged: {}", name_, reason);
}

void Source::fail_truncated() const { fail_damaged("it is truncated"); }

std::unique_ptr<Source> open_source(const std::string& path) {
  std::string name = message("'{}'", path);
  // Opening a named pipe would otherwise wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  return std::make_unique<RegularFile>(std::move(name), descriptor);
}

std::unique_ptr<Source> open_source(int descriptor, std::string name) {
  return std::make_unique<RegularFile>(std::move(name), fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
}

}  // namespace gs::files
