#pragma once

#include <functional>
#include <optional>

#include "launcher/console.hpp"
#include "launcher/sweep/result_file.hpp"

namespace ranksweep {

/// The --json of a command that writes it again after each step. Without a path it does nothing.
class KeptFile {
 public:
  using Writer = std::function<void(std::ostream&)>;

  /// Unless it `resumes`, what the file held is kept aside at the first save.
  KeptFile(const std::optional<fs::path>& path, bool resumes, Console& console);

  bool has_earlier_run() const { return has_earlier_run_; }
  bool can_be_resumed() const { return file_.has_value(); }
  /// Throws, naming the difference, unless the earlier run had the same conditions.
  void require_same(const TextByName& earlier, const TextByName& now) const;
  /// A stream gets only the last.
  void save(const Writer& write, bool is_last);

 private:
  Console& console_;
  std::optional<fs::path> stream_;
  std::optional<ResultFile> file_;
  bool has_earlier_run_ = false;
  bool spares_earlier_file_ = false;
};

}  // namespace ranksweep
