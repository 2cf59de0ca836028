#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/input/log_import.hpp"
#include "analysis/input/source.hpp"
#include "core/json_parser.hpp"

// The readers for each kind of input: JSON, and the tables of nccl-tests and of OSU in a log.
namespace ranksweep {

/// Whether a file that starts with `head` is for `read_json`.
bool starts_as_json(std::string_view head);
/// Reads any JSON input. Returns nothing for that of nccl-tests and rccl-tests, whose tables go
/// into `log`.
std::optional<AnyInput> read_json(Source& source, LogImport& log);

/// Reads what `nccl-tests -J` writes.
void read_nccl_json(const Json& document, LogImport& log);
/// Reads what `rccl-tests -Z json` writes: an object for each cell, on lines or in a list.
void read_rccl_json(std::string_view text, LogImport& log);

/// Reads a number that is not negative, also from a string. Absent for a missing or null field.
std::optional<double> json_number(const Json& object, const char* name);

/// The ranks that one run of nccl-tests lists under "Using devices".
class RankList {
 public:
  void add(const RankPlacement& place, std::int64_t group);
  /// Someone has shortened the list.
  void note_cut() { is_cut_ = true; }
  bool empty() const { return places_.empty(); }
  /// Gives the table its world size, or the reason that there is none, and returns the ranks.
  std::vector<RankPlacement> apply_to(LogTable& table) const;

 private:
  std::map<int, RankPlacement> places_;
  std::map<std::int64_t, int> group_sizes_;
  bool repeats_ = false;
  bool is_cut_ = false;
};

/// "2.29.2" for 22902.
std::string nccl_version_text(std::int64_t code);

/// What a table's heading says about its rows.
struct NcclColumns {
  bool has_op = false;
  bool has_root = false;
  bool in_milliseconds = false;
  bool has_cpu_times = false;
  /// Of a table with one placement.
  bool is_in_place = false;
  LogTable::Fault fault = LogTable::Fault::wrong_elements;
  std::size_t placements = 0;
  std::size_t per_placement = 0;
};

/// Reads the heading of a table. Absent for any other line.
std::optional<NcclColumns> nccl_columns(const Words& words);

/// Finds where the size, count and type stand, after whatever a launcher put before them.
std::optional<std::size_t> nccl_row_start(const Words& words);
/// Whether it is a number or "N/A".
bool is_nccl_cell(std::string_view word);
/// Whether the row needs no more words.
bool is_whole_nccl_row(const NcclColumns& columns, const Words& row);
/// Adds the placements that are there in full, and returns whether all were.
bool add_nccl_row(LogTable& table, const NcclColumns& columns, const Words& row);

using HostNames = std::set<std::string, std::less<>>;

/// NCCL's own messages ("HOST:PID:TID [GPU] NCCL INFO ...") break into rows without so much as a
/// space. Returns what stands before one.
std::string_view without_nccl_message(std::string_view text, const HostNames& hosts);

/// Keeps the variables that a job's script echoes, for the runs that follow.
class EchoedVariables {
 public:
  void read(std::string_view text);
  /// Those on a command line hold for one run, and exported ones for all.
  TextByName take_for_run();

 private:
  TextByName exported_;
  TextByName of_command_;
};

/// Keeps the network or the variable that one of NCCL's messages reports.
void read_nccl_report(std::string_view text, RunContext& context);
/// "# Pod job-0 is on node gpu07"
void read_node_of_pod(std::string_view text, TextByName& nodes);
/// Keeps the host that an error of nccl-tests, srun, mpirun or ssh names. Returns whether `text` is
/// such an error.
bool read_failed_host(std::string_view text, RunContext& context);
/// Whether a launcher says that it could not find the program.
bool reports_missing_program(std::string_view text);

/// The sizes that the header of nccl-tests announces.
struct AnnouncedSizes {
  double largest = 0;
  double step = 0;
  bool is_factor = false;

  static std::optional<AnnouncedSizes> from_header(std::string_view text);
  bool has_sizes_after(double size) const;
};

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
    bool has_header = false;
    std::optional<AnnouncedSizes> sizes;
    double last_size = 0;
  };

  void read_context(const Line& line);
  void read_excuse(const Line& line);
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
  EchoedVariables echoed_;
  /// The nodes of pods that were named before a run began.
  TextByName next_nodes_;
  /// The last run missed its check or its minimum, for which a launcher then reports an error.
  bool has_failed_check_ = false;

  /// The start of a row that other output has broken into.
  struct Pending {
    std::string text;
    std::size_t line = 0;
    /// How many words a launcher puts before each line.
    std::size_t label_words = 0;
  } pending_;
};

/// Finds the tables of the OSU micro-benchmarks among the lines of a log.
class OsuLogReader {
 public:
  explicit OsuLogReader(LogImport& log) : log_(log) {}

  void read(const Line& line);
  void end_table();

 private:
  struct Run {
    LogTable table;
    std::optional<DataType> type;
    /// 0 until the heading.
    std::size_t columns = 0;
    bool validates = false;
    /// How many words a launcher puts before each line.
    std::size_t label_words = 0;
    /// Those of the row before.
    std::int64_t size = -1;
    std::size_t decimals = 0;
  };

  void start_table(const Line& line);
  void continue_table(const Line& line);
  void read_title(std::string_view title);
  void read_heading(const Line& line);
  void read_row(const Line& line);

  LogImport& log_;
  std::optional<Run> run_;
};

}  // namespace ranksweep
