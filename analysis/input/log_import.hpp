#pragma once

#include <map>
#include <set>
#include <string>

#include "analysis/input/input.hpp"
#include "analysis/input/log_table.hpp"
#include "analysis/report/groups.hpp"

namespace ranksweep {

/// Turns the tables of a log into rows like those of our own runs. Its memory grows with the
/// number of distinct rows, and not with the length of the log.
class LogImport {
 public:
  LogImport(std::string name, const LogHints& hints) : name_(std::move(name)), hints_(hints) {}

  /// `ranks` are those that the table lists.
  void add(LogTable table, std::vector<RankPlacement> ranks = {});
  /// Throws when the table being read has outgrown the limit on rows.
  void require_room(const LogTable& table) const;
  const LogHints& hints() const { return hints_; }
  bool has_tables() const { return has_tables_; }
  /// For the versions, variables and command.
  Environment& environment() { return input_.results.environment; }
  Input finish();

 private:
  /// The cells of all tables that measure the same thing.
  struct Series {
    Row pattern;
    std::map<CellKey, Tally> cells;
  };

  void add_cells(LogTable& table, Collective collective, int world_size);
  void add_ranks(std::vector<RankPlacement> ranks, int world_size);
  void warn(const LogTable& table, const std::string& text);
  std::string place_of(const LogTable& table) const;

  std::string name_;
  LogHints hints_;
  Input input_{.results = {.complete = true}};
  Groups<Series> series_;
  std::set<int> world_sizes_;
  bool has_tables_ = false;
  std::size_t row_count_ = 0;
  std::size_t empty_rows_ = 0;
  /// By text: where it first applied, and how often.
  Groups<std::pair<std::string, std::size_t>> warnings_;
};

}  // namespace ranksweep
