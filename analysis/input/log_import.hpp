#pragma once

#include <map>
#include <set>
#include <string>

#include "analysis/groups.hpp"
#include "analysis/input/input.hpp"
#include "analysis/input/log_table.hpp"
#include "core/secrets.hpp"

namespace ranksweep {

/// Turns the tables of logs into rows like those of our own runs. Its memory grows with the
/// number of distinct rows, and not with the length of the log.
class LogImport {
 public:
  /// With `take_run`, each table goes there, and no rows are made.
  LogImport(const LogHints& hints, HintUse& hint_use, RunSink take_run = {})
      : hints_(hints), hint_use_(hint_use), take_run_(std::move(take_run)) {}

  bool takes_runs() const { return bool(take_run_); }

  void begin_file(std::string name);
  const std::string& name() const { return name_; }
  /// Warns that the rest of this file cannot be read.
  void leave_out(const std::string& why);

  /// Remembers a token that a script has echoed, to hide it where a later line quotes it.
  void learn_secrets_from(std::string_view line);
  /// Logs of several versions give "2.22.3 and 2.28.7".
  void note_version(const std::string& name, std::string_view version);

  /// `ranks` are those that the table lists.
  void add(LogTable table, std::vector<RankPlacement> ranks = {});
  /// Throws when the table being read has outgrown the limit on rows.
  void require_room(const LogTable& table) const;
  const LogHints& hints() const { return hints_; }
  /// Whether the current file has any.
  bool has_tables() const { return has_tables_; }
  /// For the variables and the command.
  Environment& environment() { return input_.results.environment; }
  /// Returns the rows of all tables. `name` stands for all the files in messages.
  Input finish(const std::string& name);

 private:
  /// The cells of all tables that measure the same thing on the same devices.
  struct Series {
    Row pattern;
    /// Where and how it ran. They become parameters only where they tell two series apart.
    Params conditions;
    std::map<CellKey, Tally> cells;
    /// Of the first run that ended early.
    std::string failure;
  };

  void identify(LogTable& table);
  void hand_over(LoggedRun run);
  void add_cells(LogTable& table, Series& series);
  void note_hint_use(const LogTable& table);
  void name_conditions();
  void add_ranks(std::vector<RankPlacement> ranks, int world_size);
  void warn(const LogTable& table, const std::string& text);
  std::string place_of(const LogTable& table) const;

  std::string name_;
  LogHints hints_;
  HintUse& hint_use_;
  RunSink take_run_;
  SecretValues secrets_;
  std::map<std::string, std::set<std::string>> versions_;
  Input input_{.results = {.complete = true}};
  Groups<Series> series_;
  std::set<int> world_sizes_;
  std::set<std::string> hosts_;
  bool has_tables_ = false;
  std::string nccl_of_file_;
  /// Of a list of ranks in this file that is known to be cut short.
  int cut_list_size_ = 0;
  std::size_t row_count_ = 0;
  std::size_t empty_rows_ = 0;
  /// By text: where it first applied, and how often.
  Groups<std::pair<std::string, std::size_t>> warnings_;
};

// These work out what a table measured: from what the log says, from the one answer that fits its
// rows, or from the user's options. An error names the option that would settle it.

/// Whether its rows fit only more ranks than it lists, as after a list was shortened without a
/// mark. If the user gives a number, they must fit that one.
bool has_cut_rank_list(const LogTable& table, const LogHints& hints);
int world_size_of(const LogTable& table, const LogHints& hints);
/// The collective whose sizes a benchmark has. Empty for one that ranksweep does not have.
std::optional<Collective> shape_named(std::string_view benchmark);
std::string benchmark_of(const LogTable& table, int world_size, const LogHints& hints);

/// Whether the sizes and bandwidths are what nccl-tests prints for this collective.
bool rows_fit(const LogTable& table, Collective collective, int world_size);
/// Until mid-2020, all_gather and reduce_scatter printed the bus bandwidth in both columns.
bool repeats_busbw(const LogTable& table, Collective collective, int world_size);

}  // namespace ranksweep
