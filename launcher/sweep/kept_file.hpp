#pragma once

#include <functional>
#include <optional>

#include "launcher/console.hpp"
#include "launcher/sweep/result_file.hpp"

namespace ranksweep {

/// What must be equal for figures to belong in one file. Hosts need not: a job may get other nodes.
TextByName conditions_of(const Environment& environment, TextByName settings);
/// A phrase for each.
std::vector<std::string> changes_between(const TextByName& earlier, const TextByName& now);

/// The --json of a command that writes it again after each step. Without a path it does nothing.
class KeptFile {
 public:
  using Writer = std::function<void(std::ostream&)>;

  /// Unless it `resumes`, what the file held is kept aside at the first save.
  KeptFile(const std::optional<fs::path>& path, bool resumes, Console& console);

  bool has_earlier_run() const { return has_earlier_run_; }
  /// Absent for a stream too, which cannot be resumed.
  const std::optional<ResultFile>& file() const { return file_; }
  /// Throws, naming the difference, unless the earlier run had the same conditions.
  void require_same(const TextByName& earlier, const TextByName& now) const;
  /// A stream gets only the last.
  void save(const Writer& write, bool is_last);

  // For one who writes the file in a way of their own.
  /// Whether what the file holds must be kept aside before it is written.
  bool spares_earlier_file() const { return spares_earlier_file_; }
  void spare_if_worth_keeping() { spares_earlier_file_ = file_->is_worth_keeping(); }
  void keep_earlier_aside();
  void write_to_stream(const Writer& write) const;

 private:
  Console& console_;
  std::optional<fs::path> stream_;
  std::optional<ResultFile> file_;
  bool has_earlier_run_ = false;
  bool spares_earlier_file_ = false;
};

}  // namespace ranksweep
