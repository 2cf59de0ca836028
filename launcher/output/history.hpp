#pragma once

#include <optional>
#include <string>

#include "core/files.hpp"

namespace ranksweep {

/// The folder in which runs without --json keep their files.
class History {
 public:
  static constexpr std::size_t most_runs = 100;
  static constexpr std::uintmax_t most_bytes = 1 << 30;

  explicit History(const fs::path& cache_directory) : folder_(cache_directory / "history") {}

  /// The newest file of a run with this description, which runs that can resume each other share.
  std::optional<fs::path> find(const std::string& description) const;
  /// The name for a new run's file. It displaces the oldest runs.
  fs::path add(const std::string& description) const;

 private:
  fs::path folder_;
};

}  // namespace ranksweep
