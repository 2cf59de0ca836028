#include "launcher/diagnose/group_tests.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>

namespace ranksweep {
namespace {

struct TestSizes {
  const char* within_host;
  const char* matrix;
  /// `p2p` has 64 of these in flight.
  const char* message;
  const char* together;
  const char* samples;
};

TestSizes sizes_for(Backend backend, bool is_short) {
  if (backend == Backend::cuda)
    return is_short ? TestSizes{"64K", "32", "1K", "64K", "3"}
                    : TestSizes{"1G", "4096", "8M", "1G", "10"};
  return is_short ? TestSizes{"4M", "256", "16K", "256K", "3"}
                  : TestSizes{"64M", "512", "64K", "4M", "5"};
}

/// Of one that ended without a bad row: the first line after its usual notes.
std::string cause_in(const std::string& messages) {
  const std::vector<std::string> lines = split(messages, '\n');
  const auto start = std::ranges::find_if(lines, [](const std::string& line) {
    return line.starts_with("ranksweep: ") || line.starts_with("the job of ");
  });
  if (start == lines.end()) return lines.back();
  // The line after it is ssh's or mpirun's own.
  const bool has_more = start + 1 != lines.end() && !start[1].starts_with("ranksweep: ");
  return replace_all(*start, "ranksweep: ", "") + (has_more ? ": " + start[1] : "");
}

}  // namespace

Arguments look_at(const std::string& host) {
  return {"copy", "--num-gpu", "1", "--dry-run", "--host", host + ":1"};
}

int gpus_in(const Results& results) {
  return results.settings.at("backend") == name_of(Backend::cuda)
             ? int(results.environment.devices.size())
             : 0;
}

std::vector<Arguments> sweeps_for(const HostNameList& group, bool is_together, HostShape shape,
                                  bool is_short) {
  const TestSizes sizes = sizes_for(shape.backend, is_short);
  const bool on_gpus = shape.backend == Backend::cuda;
  const auto p2p_among = [&](int ranks) {
    std::vector<int> all(static_cast<std::size_t>(ranks));
    std::iota(all.begin(), all.end(), 0);
    return fmt::format("p2p --set test=bw --set bytes={0} --set sender={1} --set receiver={1}",
                       sizes.message, fmt::join(all, ","));
  };
  const std::string type = on_gpus ? "bf16" : "fp32";
  std::vector<std::string> sweeps;
  if (is_together) {
    sweeps = {fmt::format("all_reduce --variant library --set dtype={} --set bytes={}", type,
                          sizes.together)};
  } else if (group.size() == 2) {
    // Each rail is a group of its own, and all rails run at once.
    sweeps = {p2p_among(2) + fmt::format(" --split %{}", shape.ranks)};
  } else {
    sweeps = {fmt::format(
        "copy gemm{0} --set dtype={1} --set bytes={2} --set m={3} --set n={3} --set k={3}",
        shape.ranks > 1 ? " all_reduce --variant library,default" : "", type, sizes.within_host,
        sizes.matrix)};
    if (on_gpus && shape.ranks > 1) sweeps.push_back(p2p_among(shape.ranks));
  }
  std::vector<Arguments> all;
  for (const std::string& sweep : sweeps) {
    const std::string slots = fmt::format(":{}", shape.ranks);
    // A CPU's own speed is its best sample, and a few would not find it.
    const char* samples = !on_gpus && group.size() == 1 ? "30" : sizes.samples;
    all.push_back(
        split(fmt::format("{} --full --samples {} --backend {} --num-gpu {} --host {}{}", sweep,
                          samples, name_of(shape.backend), int(group.size()) * shape.ranks,
                          join(group, slots + ","), slots),
              ' '));
  }
  return all;
}

Observation outcome_of_group(const HostNameList& group, bool is_together, Health health,
                             std::string message) {
  Observation outcome{.test = is_together         ? "the run of all together"
                              : group.size() == 1 ? "the run alone"
                                                  : "the run of a pair",
                      .health = health,
                      .message = std::move(message)};
  for (const std::string& host : group) outcome.ends.push_back({host});
  return outcome;
}

std::vector<Observation> observations_of_sweep(ChildRuns::Ended sweep, const HostNameList& group,
                                               bool is_together, HostShape shape) {
  const auto went = [&](Health health, std::string message) {
    return std::vector{outcome_of_group(group, is_together, health, std::move(message))};
  };
  if (!sweep.results) return went(Health::dead, cause_in(sweep.messages));
  Results& results = *sweep.results;
  for (const Status status : {Status::wrong, Status::failed, Status::timeout}) {
    const auto row = std::ranges::find(results.rows, status, &Row::status);
    if (row != results.rows.end())
      return went(status == Status::wrong ? Health::wrong : Health::dead,
                  row->benchmark + ": " + split(row->message, '\n').front());
  }
  if (sweep.status != 0) return went(Health::dead, cause_in(sweep.messages));
  for (const Row& row : results.rows) {
    // As when another job holds the GPUs' memory.
    const Value* sender = row.params.find("sender");
    if (row.status == Status::skipped &&
        (sender == nullptr || *sender != row.params.at("receiver")))
      return went(Health::dead, row.benchmark + " could not run: " + row.message);
  }
  // Under the names that the user gave, which are those that --exclude needs.
  for (RankPlacement& place : results.environment.ranks)
    place.host = group.at(std::size_t(place.rank / shape.ranks));
  for (Row& row : results.rows) {
    for (RankTimes& times : row.ranks) times.host = group.at(std::size_t(times.rank / shape.ranks));
  }
  return observations_in(results);
}

}  // namespace ranksweep
