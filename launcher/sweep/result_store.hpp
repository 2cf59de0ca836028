#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "core/files.hpp"
#include "core/results.hpp"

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
  bool resume();
  /// Saves, in place of anything that an earlier run left.
  void begin();

  void note_change(std::size_t row);
  /// Makes the noted changes durable.
  void flush();
  void save();

 private:
  fs::path journal_path() const { return path_->string() + ".journal"; }

  std::optional<fs::path> path_;
  Results& results_;
  bool is_resumed_ = false;
  std::vector<std::size_t> changed_;
  bool is_saved_ = false;
  std::chrono::steady_clock::time_point next_save_;
};

}  // namespace ranksweep
