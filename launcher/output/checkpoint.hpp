#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/file_lock.hpp"
#include "core/files.hpp"
#include "core/results.hpp"
#include "launcher/output/console.hpp"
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

/// What must be equal for results to belong in one file. Hosts need not: a job may get other nodes.
TextByName conditions_of(const Environment& environment, TextByName settings);
/// The same for the history, but without the build, the versions and the devices. So --resume finds
/// a run that differs in those, and says why it refuses that.
std::string description_of(const Environment& environment, TextByName settings);
/// A phrase for each.
std::vector<std::string> changes_between(const TextByName& earlier, const TextByName& now);

/// Where a command keeps what it measures.
struct OutputPlace {
  std::optional<fs::path> json;
  /// Takes the file if there is no `json`. With neither, nothing is kept.
  std::optional<History> history;
  bool resumes = false;
  /// A dry run may resume a file of the history, but adds none to it.
  bool is_dry_run = false;
};

/// The file that a command writes again after each step.
class Checkpoint {
 public:
  using Writer = std::function<void(std::ostream&)>;

  /// Unless it resumes, what the file held is backed up at the first save. `description` finds the
  /// file in the history.
  Checkpoint(const OutputPlace& place, const std::string& description, Console& console);

  bool has_earlier_run() const { return has_earlier_run_; }
  /// Absent for a stream too, which cannot be resumed.
  const std::optional<ResultFile>& file() const { return file_; }
  /// Throws, naming the difference, unless the earlier run had the same conditions.
  void require_same(const TextByName& earlier, const TextByName& now) const;
  /// A stream gets only the last.
  void save(const Writer& write, bool is_last);

  /// Names a file in the history once more, since the first note may have scrolled away.
  void note_place_in_history() const;

  // The steps of `save`, for `ResultStore`, which also keeps a journal.
  bool needs_backup() const { return needs_backup_; }
  void set_needs_backup(bool needs) { needs_backup_ = needs; }
  /// Makes the backup if one is needed.
  void prepare_to_write();
  void write_to_stream(const Writer& write) const;

 private:
  Console& console_;
  std::optional<fs::path> stream_;
  std::optional<ResultFile> file_;
  bool has_earlier_run_ = false;
  bool needs_backup_ = false;
  bool is_in_history_ = false;
  bool has_written_ = false;
};

}  // namespace ranksweep
