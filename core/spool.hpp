#pragma once

#include <string>
#include <string_view>

#include "core/files.hpp"

namespace ranksweep {

/// The name by which the user's other processes on this host can open one of our descriptors.
fs::path path_of_descriptor(int descriptor);

/// Owns a descriptor, which closes on exec.
class Descriptor {
 public:
  /// Throws if the file cannot be opened.
  Descriptor(const fs::path& path, int flags);
  /// A new file in memory, which has no name on any disk and ends with its last user.
  Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int number() const { return number_; }
  fs::path path() const { return path_of_descriptor(number_); }
  /// Writes all of `bytes`, or throws.
  void write(std::string_view bytes) const;

 private:
  int number_;
};

/// A file in memory that other processes append to, and one process takes from. Unlike a pipe it
/// never blocks a writer, and what was written outlives a writer that is killed.
class Spool {
 public:
  /// Opens another process's spool, to take from it.
  explicit Spool(const fs::path& path);
  Spool();

  const Descriptor& file() const { return file_; }
  /// Everything since the last call. Its memory is given back.
  std::string take();
  /// The same up to the last newline. The rest is left for later.
  std::string take_lines();
  /// How many bytes `take` has returned in all.
  std::int64_t taken() const { return taken_; }

 private:
  Descriptor file_;
  std::int64_t taken_ = 0;
  std::string unfinished_line_;
};

/// Any bytes as text without spaces, and back. Bad text gives the bytes before the fault.
std::string to_base64(std::string_view bytes);
std::string from_base64(std::string_view text);

}  // namespace ranksweep
