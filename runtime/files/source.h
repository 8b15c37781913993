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

// A file or a stream that can be read at an offset.
class Source {
 public:
  explicit Source(std::string name) : name_(std::move(name)) {}
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  // The name that error messages use.
  const std::string& name() const { return name_; }
  // The size in bytes, or nullopt for a stream. A stream is read in order, on the caller's thread
  // and under the interpreter's lock. Any other source may be read by several threads at once.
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
// This duplicates the descriptor, so the caller still has to close its own.
std::unique_ptr<Source> open_source(int descriptor, std::string name);

}  // namespace gs::files
