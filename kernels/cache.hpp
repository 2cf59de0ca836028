#pragma once

#include <future>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "kernels/compiler.hpp"

namespace ranksweep {

/// Compiled kernels on disk, one file each. Any number of processes may share it.
class KernelCache {
 public:
  explicit KernelCache(const fs::path& root) : directory_(fs::absolute(root) / "kernels") {}

  /// $XDG_CACHE_HOME/ranksweep, or ~/.cache/ranksweep. Without a home folder that can be written,
  /// it is a private folder among the temporary files.
  static fs::path default_root();

  struct Entry {
    fs::path path;
    bool was_compiled;
  };

  /// Compiles unless there is an intact entry. Throws with the compiler's log. Of the calls with
  /// one key, on any threads, only the first does the work, and the others share its outcome.
  Entry obtain(const Compiler& compiler, const CompileJob& job) const;

  /// The compiled code in an entry; nothing if it is missing or damaged.
  static std::optional<std::string> read(const fs::path& entry);

  // For a rank, whose host may not share the launcher's cache.
  /// Whether the entry is there, intact and to be trusted.
  static bool has(const fs::path& entry);
  /// Stores a copy of another host's entry, if this host allows that.
  static bool store(const fs::path& entry, std::string_view content);

  struct Size {
    std::size_t entries = 0;
    std::uintmax_t bytes = 0;
  };

  Size size() const;
  /// Removes its own files and nothing else.
  void clear() const;
  const fs::path& directory() const { return directory_; }

 private:
  std::vector<fs::path> own_files() const;
  Entry read_or_compile(const fs::path& path, const Compiler& compiler,
                        const CompileJob& job) const;

  fs::path directory_;
  mutable std::mutex mutex_;
  mutable std::map<fs::path, std::shared_future<Entry>> outcomes_;
};

}  // namespace ranksweep
