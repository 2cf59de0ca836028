#pragma once

#include "core/file_lock.hpp"
#include "core/results.hpp"
#include "launcher/output/row_sink.hpp"

namespace ranksweep {

/// A result file and its journal, which no other sweep may use while this exists.
class ResultFile {
 public:
  /// Throws if another sweep has them.
  explicit ResultFile(fs::path path);
  ResultFile(const ResultFile&) = delete;
  ResultFile& operator=(const ResultFile&) = delete;
  ~ResultFile();

  const fs::path& path() const { return path_; }
  /// With the rows that only reached the journal.
  Results load() const;
  bool has_content() const;
  /// Whether it is the result file of a sweep that has found nothing, as a dry run writes it.
  bool holds_only_a_plan() const;
  /// Copies it to the first of FILE.1, FILE.2 and so on that is free. Returns the note
  /// that says so.
  std::string back_up() const;

  /// The line of the journal that records these rows of `results`.
  static std::string journal_line(const Results& results, CaseRows rows);
  void append_to_journal(std::string_view lines) const;
  void clear_journal() const;

 private:
  bool has_journal() const;

  fs::path path_;
  fs::path journal_;
  /// On the journal, since the file itself is replaced at each save.
  std::optional<FileLock> lock_;
};

}  // namespace ranksweep
