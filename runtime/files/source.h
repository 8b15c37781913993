// Where the bytes of a stored file come from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

namespace gs::files {

class Source {
 public:
  explicit Source(std::string name) : name_(std::move(name)) {}
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  // What messages call it.
  const std::string& name() const { return name_; }
  // A stream has none. It is read in order, on the caller's thread and under the host's lock.
  // Anything else may be read by any number of threads at once.
  virtual std::optional<uint64_t> size() const = 0;
  // Fills all of `into`, or throws.
  virtual void read(uint64_t offset, std::span<std::byte> into) = 0;

  [[noreturn]] void fail_damaged(const std::string& reason) const;
  [[noreturn]] void fail_truncated() const;

 private:
  std::string name_;
};

// These throw ValueError for anything but a regular file that can be read.
std::unique_ptr<Source> open_source(const std::string& path);
// The descriptor stays the caller's.
std::unique_ptr<Source> open_source(int descriptor, std::string name);

}  // namespace gs::files
