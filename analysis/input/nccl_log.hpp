#pragma once

#include "analysis/input/log_import.hpp"
#include "analysis/input/nccl_preamble.hpp"
#include "analysis/input/nccl_row.hpp"

namespace ranksweep {

/// Finds the tables of nccl-tests among the lines of a log. Lines are known by their words and not
/// by how they begin, because launchers put labels before them and pastes lose the '#'.
class NcclLogReader {
 public:
  explicit NcclLogReader(LogImport& log) : log_(log) {}

  void read(const Line& line);
  void end_table();

 private:
  /// One run of one program.
  struct Run {
    LogTable table;
    RankList ranks;
    HostNames hosts;
    std::optional<NcclColumns> columns;
    bool has_rows = false;
    /// What the lines above the heading have named.
    bool names_out_of_place = false;
    bool names_in_place = false;
    bool has_footer = false;
  };

  bool read_preamble(const Line& line, std::string_view text);
  bool read_rank(const Line& line, std::string_view text);
  void read_heading(const Line& line, NcclColumns columns);
  void read_label(std::string_view label);
  void read_row(const Line& line, Words words);
  void add_row(const Words& row, std::size_t line_number);
  void add_pending_row();
  /// The run that a line before the heading belongs to.
  Run& run_at(const Line& line);

  LogImport& log_;
  std::optional<Run> run_;

  /// The start of a row that other output has broken into.
  struct Pending {
    std::string text;
    std::size_t line = 0;
    /// How many words a launcher puts before each line.
    std::size_t label_words = 0;
  } pending_;
};

}  // namespace ranksweep
