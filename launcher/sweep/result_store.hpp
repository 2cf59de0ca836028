#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "core/files.hpp"
#include "core/results.hpp"
#include "launcher/console.hpp"

namespace ranksweep {

/// Keeps a sweep's results on disk. Changed rows are appended to FILE.journal at once; the whole
/// FILE is replaced only as often as that stays a small part of the time. Without a path, it does
/// nothing.
class ResultStore {
 public:
  ResultStore(std::optional<fs::path> path, Results& results)
      : path_(std::move(path)), results_(results) {}

  /// Takes over the rows of an earlier run. False if there is no file; throws, naming the
  /// difference, if it is from another plan or build.
  bool resume(Console& console);
  /// Saves, in place of anything that an earlier run left.
  void begin();

  /// The rows of one call are kept together or not at all, so that samples stay paired.
  void note_changes(const std::vector<std::size_t>& rows);
  /// Makes the noted changes durable.
  void flush();
  void save();

 private:
  fs::path journal_path() const { return path_->string() + ".journal"; }

  std::optional<fs::path> path_;
  Results& results_;
  bool is_resumed_ = false;
  std::string unwritten_lines_;
  bool is_saved_ = false;
  std::chrono::steady_clock::time_point next_save_;
};

}  // namespace ranksweep
