#pragma once

#include <string>

#include "core/files.hpp"

namespace ranksweep {

/// The folder in which runs without --json keep their files.
class History {
 public:
  static constexpr std::size_t most_runs = 100;
  static constexpr std::uintmax_t most_bytes = 1 << 30;

  explicit History(const fs::path& cache_directory) : folder_(cache_directory / "history") {}

  /// The file for a run. Runs that can resume each other have the same `description`; with
  /// `resumes`, it is the newest file of such a run, if there is one. A new file displaces the
  /// oldest ones.
  fs::path file_for(const std::string& description, bool resumes) const;

 private:
  fs::path folder_;
};

}  // namespace ranksweep
