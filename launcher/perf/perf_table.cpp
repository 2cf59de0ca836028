#include "launcher/perf/perf_table.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <fmt/chrono.h>

#include "analysis/report/display.hpp"
#include "core/errors.hpp"
#include "core/summary.hpp"

namespace ranksweep {
namespace {

fs::path claim_unused_name(const std::string& wanted) {
  if (is_stream(wanted)) return wanted;
  std::string name = wanted;
  for (int number = 0;; name = fmt::format("{}.{}", wanted, number++)) {
    const int file = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file >= 0 && close(file) == 0) return name;
    if (errno != EEXIST) throw_file_error("write", name);
  }
}

std::string local_time() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  return fmt::format("{:%Y-%m-%d %H:%M:%S}", *localtime_r(&now, &parts));
}

/// nccl-tests writes truth as text.
const char* as_text(bool truth) { return truth ? "true" : "false"; }

/// 22809 for "2.28.9".
std::int64_t version_code(const std::string& version) {
  std::int64_t code = 0;
  for (const std::string& part : split(version, '.'))
    code = code * 100 + parse_integer(part).value_or(0);
  return code;
}

Json config_of(const PerfCommand& command) {
  const NcclParameters& parameters = command.parameters;
  const bool multiplies = parameters.step_factor > 1;
  return {{"nthreads", 1},
          {"ngpus", parameters.gpus},
          {"minimum_bytes", parameters.min_bytes},
          {"maximum_bytes", parameters.max_bytes},
          {multiplies ? "step_factor" : "step_bytes",
           multiplies ? parameters.step_factor : parameters.step_bytes},
          {"warmup_iters", parameters.warmup},
          {"iterations", parameters.iterations},
          {"aggregated_iterations", parameters.group},
          {"validation", parameters.checks},
          {"graph", parameters.graph_launches},
          {"blocking_collectives", as_text(command.spec.method.perf->blocking != Blocking::none)},
          {"per_iter_timing", as_text(false)},
          {"per_iter_skip", 0},
          {"parallel_init", as_text(command.starts_in_parallel)},
          {"devices", Json::array()}};
}

Json placement_json(const NcclValues& values) {
  return {{"time", values.time_us.value_or(0)},
          {"alg_bw", values.algbw},
          {"bus_bw", values.busbw},
          {"nwrong", values.wrong ? Json(*values.wrong) : Json()}};
}

/// In the order of Blocking, and in the words that parsers know.
constexpr auto blocking_remarks =
    name_list("", "wait and barrier after each inner iteration (-m)",
              "wait after each inner iteration (-m), no barrier",
              "wait and barrier after each outer iteration (-n); time excludes barrier");

}  // namespace

PerfJson::PerfJson(const PerfCommand& command, const TextByName& versions)
    : path_(claim_unused_name(*command.json)), secrets_(command.spec.secrets()) {
  std::vector<std::string> variables;
  for (const auto& [name, value] : variables_that_bear_on_results())
    variables.push_back(fmt::format("{}={}", name, value));
  const bool is_nccl = versions.contains("nccl");
  document_ = {{"version", 3},
               {"ranksweep_version", RANKSWEEP_VERSION},
               {"ranksweep_backend", is_nccl ? "cuda" : "host"},
               {"start_time", local_time()},
               {"args", secrets_.hide_in(command.spec.command)},
               {"env", secrets_.hide_in(std::move(variables))},
               {"nccl_version", is_nccl ? Json(version_code(versions.at("nccl"))) : Json()},
               {"config", config_of(command)},
               {"results", Json::array()}};
  if (!is_stream(path_)) save();
}

void PerfJson::add_rank(const RankPlacement& place, std::int64_t group) {
  // nccl-tests lists the first GPU of each process, and readers multiply.
  if (place.rank % document_["config"]["ngpus"].get<int>() != 0) return;
  document_["config"]["devices"].push_back({{"rank", place.rank},
                                            {"group", group},
                                            {"pid", place.pid.value_or(0)},
                                            {"hostname", place.host},
                                            {"device", place.gpu.value_or(0)},
                                            {"device_hex", nccl_bus_id(place)},
                                            {"device_info", place.device}});
}

void PerfJson::add_line(const NcclCase& line, const std::array<NcclValues, 2>& values) {
  const Json iterations = document_["config"]["iterations"];
  document_["results"].push_back({{"size", line.bytes},
                                  {"count", line.count},
                                  {"type", line.type},
                                  {"redop", line.op},
                                  {"root", fmt::format("{:>6}", line.root)},
                                  {"out_of_place", placement_json(values[0])},
                                  {"in_place", placement_json(values[1])},
                                  {"actual_iterations", iterations},
                                  {"experiment_name", ""}});
  if (!is_stream(path_) && std::chrono::steady_clock::now() >= next_save_) save();
}

void PerfJson::add_summary(const NcclSummary& summary) {
  document_["out_of_bounds"] = {{"count", summary.wrong_cells},
                                {"okay", as_text(summary.wrong_cells == 0)}};
  document_["average_bus_bandwidth"] = {
      {"bandwidth", summary.mean_busbw()},
      {"okay", summary.meets_floor ? as_text(*summary.meets_floor) : "unchecked"}};
}

void PerfJson::close(const std::string& error) {
  document_["errors"] = Json::array({secrets_.hide_in_record(error)});
  document_["end_time"] = local_time();
  save();
}

void PerfJson::save() {
  const auto start = std::chrono::steady_clock::now();
  write_output(path_, [&](std::ostream& out) { out << dump(document_) << '\n'; });
  const auto end = std::chrono::steady_clock::now();
  next_save_ = end + std::chrono::seconds(1) + 10 * (end - start);
}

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
  std::set<std::string> pods;
  for (const RankPlacement& place : places) {
    if (place.node && pods.insert(place.host).second)
      list += printable(fmt::format("# Pod {} is on node {}", place.host, *place.node)) + '\n';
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
  std::array<NcclValues, 2> values;
  for (std::size_t i = 0; Row & row : rows) {
    const double time_us = row.launches.front().samples_us.at(0);
    row.metrics = rates(row.work, time_us);
    min_bandwidths_.judge(row);
    summary_.add(values.at(i++) = nccl_values(row, time_us));
  }
  const NcclCase line = *nccl_case(rows.front());
  console_.results(line.columns() + values[0].columns() + values[1].columns() + '\n');
  if (json_) json_->add_line(line, values);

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
