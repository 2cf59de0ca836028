#pragma once

#include <functional>
#include <optional>

#include "launcher/output/console.hpp"
#include "launcher/output/history.hpp"
#include "launcher/output/result_file.hpp"

namespace ranksweep {

/// What must be equal for figures to belong in one file. Hosts need not: a job may get other nodes.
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
