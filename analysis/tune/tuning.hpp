#pragma once

#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/report/document.hpp"
#include "core/results_file.hpp"

// What `tune` finds, and its file.
namespace ranksweep {

/// The cases that one table of rules covers. They differ in only one axis.
struct TuningSubject {
  std::string benchmark;
  std::string backend;
  int world_size = 0;
  Params params;
  /// Empty for a benchmark without an axis of whole numbers. Its one size is then 0.
  std::string axis;

  /// "all_reduce, 8 ranks, dtype=bf16"
  std::string title() const;
};

struct TuningRule : TuningSubject {
  /// The range of the axis, with both ends included.
  std::int64_t from = 0;
  std::int64_t to = 0;
  /// The variant's name, with its label if it has one.
  std::string variant;
  Params config;
  /// The variant with its tunables, as --variant takes them.
  std::string name;
  /// The geometric mean over its sizes, in the launches that confirmed it. Absent where the
  /// reference cannot run.
  std::optional<double> speedup;
  std::string over;
  /// The fraction by which, at worst, it is slower than the fastest candidate.
  double gives_away = 0;
  Check check = Check::unchecked;
  /// The nodes that NCCL counted in the timed communicator, if all launches agree on that.
  std::optional<int> nccl_nodes = {};
};

/// The rules of one subject, in ascending order of size.
using RuleTable = std::vector<const TuningRule*>;

struct TuningCurve : TuningSubject {
  std::string name;
  std::vector<std::int64_t> sizes;
  std::vector<double> latency_us;
};

struct LostCandidate : TuningSubject {
  std::string name;
  Status status = Status::failed;
  std::string message;
};

/// How one candidate did in one trial, which measures several at one size.
struct Timing {
  Status status = Status::skipped;
  Check check = Check::unchecked;
  std::string message;
  /// One for each launch. Within a trial, they are scaled so that their ratios are the paired
  /// speed-ups.
  std::vector<double> latency_us;
  std::optional<int> nccl_nodes = {};
};

/// By trial, and then by candidate.
using TrialTimings = std::vector<std::vector<Timing>>;

struct Tuning {
  bool complete = false;
  Environment environment;
  TextByName settings;
  std::vector<TuningRule> rules;
  std::vector<TuningCurve> curves;
  std::vector<LostCandidate> lost;
  std::vector<std::string> notes;
  /// For --resume: the timings of each step, by a digest of its trials.
  std::map<std::string, TrialTimings> steps;

  std::vector<RuleTable> tables() const;
};

/// Adds the tables of `earlier` for which `tuning` has no rules, with their curves, notes and
/// broken candidates.
Tuning with_earlier_tables(Tuning tuning, const Tuning& earlier);

void write_tuning(std::ostream& out, const Tuning& tuning);
/// Both throw unless the file is a valid tuning.
Tuning tuning_from(const JsonFile& file);
Tuning load_tuning(const std::string& path);

/// Builds the report of `tune`: its rules, and on a page the measured curves.
Document tuning_document(const Tuning& tuning, const std::string& title, Medium medium);

}  // namespace ranksweep
