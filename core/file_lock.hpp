#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "core/files.hpp"

namespace ranksweep {

/// Tries for an exclusive lock on a file or folder. The kernel frees it however its holder ends.
class FileLock {
 public:
  // NFS locks only a file that is open for writing.
  explicit FileLock(const fs::path& path)
      : descriptor_(open(path.c_str(), (fs::is_directory(path) ? O_RDONLY : O_WRONLY) | O_CLOEXEC)),
        error_(flock(descriptor_, LOCK_EX | LOCK_NB) == 0 ? 0 : errno) {}
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock() { close(descriptor_); }

  /// Both are false on a file system that has no locks.
  bool is_held() const { return error_ == 0; }
  bool is_refused() const { return error_ == EWOULDBLOCK; }

  /// Whether `path` still names the file that was opened.
  bool is_on(const fs::path& path) const {
    struct stat opened {};
    struct stat named {};
    return fstat(descriptor_, &opened) == 0 && stat(path.c_str(), &named) == 0 &&
           opened.st_ino == named.st_ino;
  }

 private:
  int descriptor_;
  int error_;
};

}  // namespace ranksweep
