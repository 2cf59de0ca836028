#pragma once

#include <array>

#include "analysis/compare/comparison.hpp"
#include "analysis/report/formats.hpp"
#include "launcher/ab/ab.hpp"
#include "launcher/output/command_files.hpp"
#include "launcher/sweep/spec.hpp"

// The subcommands that have no folder of their own. An int is the exit status.
namespace ranksweep {

void list_benchmarks();
int run_doctor(const fs::path& cache_directory, const std::string& nccl_library);
/// The hidden command by which scripts/gpu-check learns which variables may be shared. It prints
/// the names of those that are `recorded`, and of those that are `secret`, as JSON.
constexpr const char* variables_command = "_variables";
int classify_variables();
void show_cache(const fs::path& cache_directory);
void clear_cache(const fs::path& cache_directory);

class EnclosingJob;

/// The command line of `run`: a sweep, and what to do with its rows.
struct RunOptions {
  SweepSpec spec;
  std::optional<std::string> json;
  bool resume = false;
  bool retry = false;
  bool dry_run = false;
  ReportStyle report;
  /// The flags that the command to repeat one row has too.
  std::vector<std::string> repeated_flags;
};

/// `enclosing` is null unless this process is rank 0 of someone else's job.
int run_benchmarks(const RunOptions& options, EnclosingJob* enclosing);

/// What `compare` and `ab` share.
struct CompareOptions {
  Criteria criteria;
  Renderer render = render_terminal;
  OptionalText json;
  OptionalText html;
};

int run_compare(const std::array<std::string, 2>& files, const LogHints& hints,
                const CompareOptions& options);
int run_ab(const AbPlan& plan, const CompareOptions& options);

struct ReportOptions {
  std::vector<std::string> files;
  LogHints hints;
  OptionalText format;
  OptionalText columns;
  OptionalText html;
  std::vector<std::string> exports;
};

int run_import(const std::vector<std::string>& paths, const LogHints& hints,
               const std::string& json);
int run_report(const ReportOptions& options);

}  // namespace ranksweep
