#include "launcher/perf/perf_table.hpp"

#include "analysis/report/display.hpp"
#include "core/errors.hpp"
#include "core/summary.hpp"

namespace ranksweep {
namespace {

/// In the order of Blocking, and in the words that parsers know.
constexpr auto blocking_remarks =
    name_list("", "wait and barrier after each inner iteration (-m)",
              "wait after each inner iteration (-m), no barrier",
              "wait and barrier after each outer iteration (-n); time excludes barrier");

}  // namespace

PerfTable::PerfTable(const PerfCommand& command, const Row& pattern, const TextByName& versions,
                     Console& console)
    : command_(command), console_(console) {
  std::string head;
  if (command.json && !command.dry_run) {
    const std::string path = json_.emplace(command, versions).path();
    head += fmt::format("# Writing JSON output to {}\n", printable(path));
  }
  head += fmt::format("# ranksweep " RANKSWEEP_VERSION " in place of nccl-tests, {}\n",
                      pattern.backend == "cuda" ? "with NCCL version " + versions.at("nccl")
                                                : "with MPI on CPU ranks");
  head += nccl_title(command.program, pattern) + nccl_parameter_line(command.parameters);
  if (const Blocking blocking = command.spec.method.perf->blocking; blocking != Blocking::none)
    head += fmt::format("# Blocking Enabled: {}\n", blocking_remarks.at(std::size_t(blocking)));
  if (command.parameters.gpus > 1) {
    head += fmt::format(
        "# ranksweep: with -g {0}, a time is the slowest GPU's, as in nccl-tests. Each GPU has its "
        "own process here, so compare small sizes with nccl-tests' `mpirun -np {0} ... -g 1 -a "
        "3`\n",
        command.parameters.gpus);
  }
  console_.results(head);
  const MinBandwidths& min_bandwidths = command.spec.min_bandwidths;
  if (min_bandwidths.of_mean || !min_bandwidths.by_size.empty()) summary_.meets_floor = true;
}

void PerfTable::add_ranks(const std::vector<RankPlacement>& places, const std::string& remark) {
  if (std::exchange(has_ranks_, true)) return;
  const std::optional<Split>& split = command_.spec.selection.split;
  std::string list(nccl_device_heading);
  for (const RankPlacement& place : places) {
    const std::int64_t group = split ? split->value_for(place.rank) : 0;
    list += nccl_rank_line(place, group);
    if (json_) json_->add_rank(place, group);
  }
  console_.results(list + remark + std::string(nccl_column_heads));
}

void PerfTable::comment(const Row& row, const std::string& text) {
  console_.results(fmt::format("# ranksweep: {}\n", printable(secrets_.hide_in(fmt::format(
                                                        "{}: {}", describe(row), text)))));
}

void PerfTable::add_line(std::array<Row, 2> rows) {
  // Parsers need a number in every cell.
  for (Row& row : rows) {
    if (!row.launches.empty()) continue;
    min_bandwidths_.judge(row);
    return comment(row, "skipped: " + row.message);
  }
  std::array<NcclValues, 2> figures;
  for (std::size_t i = 0; Row & row : rows) {
    const double time_us = row.launches.front().samples_us.at(0);
    row.metrics = rates(row.work, time_us);
    min_bandwidths_.judge(row);
    summary_.add(figures.at(i++) = nccl_values(row, time_us));
  }
  const NcclCase line = *nccl_case(rows.front());
  console_.results(line.columns() + figures[0].columns() + figures[1].columns() + '\n');
  if (json_) json_->add_line(line, figures);

  for (const Row& row : rows) {
    if (row.status == Status::wrong) comment(row, row.message);
    if (is_below_floor(row)) summary_.meets_floor = false;
    for (const Warning& warning : row.warnings) {
      const bool is_news = warning.code == below_floor || warned_.insert(warning.code).second;
      if (is_news && warning.calls_for_action()) comment(row, warning.message);
    }
  }
}

int PerfTable::finish() {
  if (summary_.timed_cells == 0) {
    break_off("nothing could be measured");
    return exit_status::refused;
  }
  if (const auto warning = command_.spec.min_bandwidths.judge_mean(summary_.mean_busbw())) {
    summary_.meets_floor = false;
    console_.note(warning->message);
  }
  const bool minimums_applied = min_bandwidths_.report_unused(console_);
  if (!minimums_applied) summary_.meets_floor = false;
  console_.results(summary_.footer(command_.program) + '\n');
  if (json_) {
    json_->add_summary(summary_);
    json_->close("");
  }
  if (summary_.wrong_cells > 0) return exit_status::bad_result;
  if (!minimums_applied) return exit_status::refused;
  return summary_.meets_floor == false ? exit_status::bad_result : exit_status::ok;
}

void PerfTable::break_off(const std::string& why) {
  console_.note(why);
  if (json_) json_->close(why);
}

}  // namespace ranksweep
