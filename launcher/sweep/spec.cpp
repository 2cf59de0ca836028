#include "launcher/sweep/spec.hpp"

template <>
struct nlohmann::adl_serializer<const ranksweep::BenchmarkDefinition*> {
  using Pointer = const ranksweep::BenchmarkDefinition*;
  static void to_json(ranksweep::Json& json, Pointer benchmark) { json = benchmark->name; }
  static void from_json(const ranksweep::Json& json, Pointer& benchmark) {
    benchmark = &ranksweep::find_benchmark(json.get<std::string>());
  }
};

namespace ranksweep {

RANKSWEEP_MESSAGE_FIELDS(SweptAxis, name, values)
RANKSWEEP_MESSAGE_FIELDS(ListedCase, axis_values, variants)
RANKSWEEP_MESSAGE_FIELDS(SelectedBenchmark, definition, axes, scenarios, variants, listed_cases)
RANKSWEEP_MESSAGE_FIELDS(Build, label, kernel_directories, library)
RANKSWEEP_MESSAGE_FIELDS(Split, operation, number)
RANKSWEEP_MESSAGE_FIELDS(Selection, benchmarks, world_sizes, job_size, split, tunables, variables,
                         variable_axes, backend, cache_directory, kernel_directories, builds,
                         algorithms, skips_unsafe_algorithms)
RANKSWEEP_MESSAGE_FIELDS(HostSlots, name, slots)
RANKSWEEP_MESSAGE_FIELDS(JobOptions, launcher, hosts, hostfile, ranks_per_host, launcher_arguments,
                         wrapper, share_gpus, nccl_library, timeout_seconds, hang_seconds, verbose)
RANKSWEEP_MESSAGE_FIELDS(SummaryOptions, statistic, quantiles)
RANKSWEEP_MESSAGE_FIELDS(MinBandwidths, by_size, of_mean)
RANKSWEEP_MESSAGE_FIELDS(SweepSpec, selection, method, launches, order, summary, min_bandwidths,
                         job, on_failure, command, settings)

// CBOR, since a path or a variable need not be UTF-8.
std::string serialize(const SweepSpec& spec) {
  std::string bytes;
  Json::to_cbor(spec, bytes);
  return bytes;
}

SweepSpec parse_sweep_spec(const std::string& bytes) { return Json::from_cbor(bytes); }

SelectedBenchmark select_benchmark(const BenchmarkDefinition& benchmark, Range range,
                                   const std::map<std::string, Values>& values) {
  SelectedBenchmark selected{&benchmark};
  for (const Axis& axis : benchmark.axes) {
    const Values& declared = range == Range::ci ? axis.ci : axis.full;
    selected.axes.push_back(
        {axis.name, values.contains(axis.name) ? values.at(axis.name) : declared});
  }
  if (range == Range::ci) return selected;
  // Scenarios do not hold for the axes in `values`, so that no value asked for is left out.
  for (const Params& declared : benchmark.scenarios) {
    Params& scenario = selected.scenarios.emplace_back();
    for (const auto& [name, value] : declared) {
      if (!values.contains(name)) scenario.set(name, value);
    }
  }
  return selected;
}

}  // namespace ranksweep
