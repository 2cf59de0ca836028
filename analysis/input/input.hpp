#pragma once

#include <functional>
#include <istream>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "analysis/input/log_table.hpp"
#include "core/results_file.hpp"

namespace ranksweep {

/// What the user knows and a log may not say.
struct LogHints {
  std::optional<Collective> collective;
  std::optional<int> world_size;
};

/// Among the logs of one command, --collective is for those that need it. The others may be of
/// other collectives.
struct HintUse {
  bool is_borne_out = false;
  std::string first_contradiction;

  /// Throws if some table contradicts the option, and none bears it out.
  void require_some_use() const;
};

struct Input {
  Results results;
  /// For standard error; each begins with "warning: " or "note: ".
  std::vector<std::string> remarks;
};

/// The rows of a result file or a log, or else a tuning, a diagnosis or a comparison.
using AnyInput = std::variant<Input, JsonFile>;

/// Reads one of our files, a log of nccl-tests or OSU, or a timing script's JSON, gzipped or not;
/// the content says which. Errors name the file, the place and the cause. Secrets are hidden.
/// The caller checks `use` after the last file.
AnyInput open_input(const std::string& path, const LogHints& hints, HintUse& use);
using RunSink = std::function<void(const LoggedRun&)>;
/// Like `open_input`, but gives each run of a log to `take`, also one that failed before its table,
/// and then returns nothing.
std::optional<AnyInput> open_runs(const std::string& path, const LogHints& hints, HintUse& use,
                                  const RunSink& take);
/// Throws for a file that holds no rows, and says which command takes it.
Input require_rows(AnyInput input);
/// Opens a file that must hold rows.
Input load_input(const std::string& path, const LogHints& hints);
/// Joins the logs of nccl-tests and OSU among `paths`. Other files are left out with a warning.
Input load_logs(const std::vector<std::string>& paths, const LogHints& hints);
/// Replaces each folder by the files in and below it, sorted. Hidden ones are left out,
/// links are followed, and a file that several links lead to counts once.
std::vector<std::string> files_in(const std::vector<std::string>& paths);
/// Reads rows from a stream. `size` may be 0 where it is unknown, as for a pipe.
Input read_input(std::istream& in, const std::string& name, std::uintmax_t size,
                 const LogHints& hints);

}  // namespace ranksweep
