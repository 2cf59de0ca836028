#include "launcher/perf/perf_json.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <fmt/chrono.h>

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

Json placement_json(const NcclValues& figures) {
  return {{"time", figures.time_us.value_or(0)},
          {"alg_bw", figures.algbw},
          {"bus_bw", figures.busbw},
          {"nwrong", figures.wrong ? Json(*figures.wrong) : Json()}};
}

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

void PerfJson::add_line(const NcclCase& line, const std::array<NcclValues, 2>& figures) {
  const Json iterations = document_["config"]["iterations"];
  document_["results"].push_back({{"size", line.bytes},
                                  {"count", line.count},
                                  {"type", line.type},
                                  {"redop", line.op},
                                  {"root", fmt::format("{:>6}", line.root)},
                                  {"out_of_place", placement_json(figures[0])},
                                  {"in_place", placement_json(figures[1])},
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

}  // namespace ranksweep
