#pragma once

#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace ranksweep {

namespace fs = std::filesystem;

/// Throws "cannot ACTION PATH: " and the text of errno.
[[noreturn]] void throw_file_error(std::string_view action, const fs::path& path);

/// Where a chain of symbolic links ends, even if nothing is there yet.
fs::path behind_links(fs::path path);

std::ifstream open_for_reading(const fs::path& path);
std::string read_file(const fs::path& path);
/// Reads it in pieces, since an executable may be large, and every rank asks.
std::string digest_of_file(const fs::path& path);
/// For a library: one that is built anew keeps its path and its version.
std::string path_with_digest(const fs::path& path);
/// Empty when the file cannot be read.
std::string read_file_if_present(const fs::path& path);

/// Writes aside, syncs and renames: readers and a full disk see the old file or the whole new one.
/// The new file has the mode of the old.
void replace_file(const fs::path& path, const std::function<void(std::ostream&)>& write);
void replace_file(const fs::path& path, std::string_view content);
/// Throws unless `replace_file` would work. Leaves the file as it is.
void require_replaceable(const fs::path& path);

/// Whether `path` names no file that could be replaced, but `-`, an open descriptor such as
/// /dev/stdout, a pipe, or a device such as /dev/null.
bool is_stream(const fs::path& path);
bool is_standard_output(const fs::path& path);
/// For a path that the user gave: replaces a file, or writes to a stream from where it stands.
void write_output(const fs::path& path, const std::function<void(std::ostream&)>& write);
/// Throws unless `write_output` would work.
void require_output(const fs::path& path);

enum class Durability { buffered, synced };
void append_to_file(const fs::path& path, std::string_view text, Durability durability);

/// Where temporary files go: TMPDIR, or else /tmp, or /dev/shm where /tmp cannot be written.
fs::path temporary_folder();

/// A new directory in `parent`, removed with its contents on destruction.
class TemporaryDirectory {
 public:
  explicit TemporaryDirectory(const fs::path& parent);
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace ranksweep
