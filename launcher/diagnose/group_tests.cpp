#include "launcher/diagnose/diagnose.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace ranksweep {
namespace {

struct TestSizes {
  std::int64_t within_host;
  std::int64_t matrix;
  /// `p2p` has 64 of these in flight.
  std::int64_t message;
  std::int64_t together;
  std::size_t samples;
};

TestSizes sizes_for(Backend backend, bool is_short) {
  using namespace literals;
  if (backend == Backend::cuda)
    return is_short ? TestSizes{64_KiB, 32, 1_KiB, 64_KiB, 3}
                    : TestSizes{1_GiB, 4096, 8_MiB, 1_GiB, 10};
  return is_short ? TestSizes{4_MiB, 256, 16_KiB, 256_KiB, 3}
                  : TestSizes{64_MiB, 512, 64_KiB, 4_MiB, 5};
}

/// The benchmark's library variant, or its only one, with these values for the axes that it has.
SelectedBenchmark test_of(std::string_view name, const std::map<std::string, Values>& values) {
  SelectedBenchmark test = select_benchmark(find_benchmark(name), Range::full, values);
  test.variants = std::vector<VariantId>{{library_variant}, {"default"}};
  return test;
}

SelectedBenchmark p2p_among(int ranks, std::int64_t bytes) {
  Values all;
  for (int rank = 0; rank < ranks; ++rank) all.emplace_back(rank);
  return test_of("p2p", {{"test", {"bw"}}, {"bytes", {bytes}}, {"sender", all}, {"receiver", all}});
}

/// The first line of a sweep's error, and the next, which is ssh's or mpirun's own.
std::string summary_of(const std::string& error) {
  std::vector<std::string> lines = split(error, '\n');
  lines.resize(std::min<std::size_t>(lines.size(), 2));
  return join(lines, ": ");
}

}  // namespace

SweepSpec look_at(const std::string& host, SweepSpec spec) {
  spec.selection.benchmarks = {test_of("copy", {})};
  spec.selection.world_sizes = {1};
  spec.launches = 0;
  spec.job.hosts = {{host, 1}};
  return spec;
}

int gpus_in(const Results& results) {
  return results.settings.at("backend") == name_of(Backend::cuda)
             ? int(results.environment.devices.size())
             : 0;
}

std::vector<SweepSpec> sweeps_for(const HostNameList& group, bool is_together, HostShape shape,
                                  const LiveOptions& live) {
  const TestSizes sizes = sizes_for(shape.backend, live.is_short);
  const bool on_gpus = shape.backend == Backend::cuda;
  SweepSpec spec = live.spec;
  spec.selection.backend = shape.backend;
  spec.selection.world_sizes = {int(group.size()) * shape.ranks};
  // A CPU's own speed is its best sample, and a few would not find it.
  spec.method.samples = !on_gpus && group.size() == 1 ? 30 : sizes.samples;
  spec.job.hosts.clear();
  for (const std::string& host : group) spec.job.hosts.push_back({host, shape.ranks});
  const auto sweep_of = [&](std::vector<SelectedBenchmark> benchmarks) {
    spec.selection.benchmarks = std::move(benchmarks);
    return spec;
  };

  const std::map<std::string, Values> values{
      {"dtype", {on_gpus ? DataType::bf16 : DataType::fp32}},
      {"bytes", {is_together ? sizes.together : sizes.within_host}},
      {"m", {sizes.matrix}},
      {"n", {sizes.matrix}},
      {"k", {sizes.matrix}}};
  if (is_together) return {sweep_of({test_of("all_reduce", values)})};
  if (group.size() == 2) {
    // Each rail is a group of its own, and all rails run at once.
    spec.selection.split = Split{Split::Operator::modulo, shape.ranks};
    return {sweep_of({p2p_among(2, sizes.message)})};
  }
  std::vector tests{test_of("copy", values), test_of("gemm", values)};
  if (shape.ranks > 1) tests.push_back(test_of("all_reduce", values));
  std::vector sweeps{sweep_of(tests)};
  if (on_gpus && shape.ranks > 1)
    sweeps.push_back(sweep_of({p2p_among(shape.ranks, sizes.message)}));
  return sweeps;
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

std::vector<Observation> observations_of_sweep(ChildSweeps::Ended sweep, const HostNameList& group,
                                               bool is_together, HostShape shape) {
  const auto went = [&](Health health, std::string message) {
    return std::vector{outcome_of_group(group, is_together, health, std::move(message))};
  };
  if (!sweep.results) return went(Health::dead, summary_of(sweep.error));
  Results& results = *sweep.results;
  for (const Status status : {Status::wrong, Status::failed, Status::timeout}) {
    const auto row = std::ranges::find(results.rows, status, &Row::status);
    if (row != results.rows.end())
      return went(status == Status::wrong ? Health::wrong : Health::dead,
                  row->benchmark + ": " + split(row->message, '\n').front());
  }
  if (sweep.exit_status != 0) return went(Health::dead, summary_of(sweep.error));
  for (const Row& row : results.rows) {
    // As when another job holds the GPUs' memory.
    const Value* sender = row.params.find("sender");
    if (row.status == Status::skipped &&
        (sender == nullptr || *sender != row.params.at("receiver")))
      return went(Health::dead, row.benchmark + " could not run: " + row.message);
  }
  // Under the names that the user gave, which are those that --exclude needs.
  for (RankPlacement& place : results.environment.ranks) {
    place.host = group.at(std::size_t(place.rank / shape.ranks));
    place.node.reset();
  }
  for (Row& row : results.rows) {
    for (RankTimes& times : row.ranks) times.host = group.at(std::size_t(times.rank / shape.ranks));
  }
  return observations_in(results);
}

}  // namespace ranksweep
