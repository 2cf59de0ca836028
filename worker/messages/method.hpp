#pragma once

#include <optional>
#include <vector>

#include <ranksweep/memory_kind.hpp>

#include "core/json.hpp"
#include "core/setting.hpp"

// How cases are measured. A setting of the method is declared here alone.
namespace ranksweep {

enum class Mode { graph, eager, sync };
enum class CacheState { cold, warm };

template <>
struct Names<Mode> {
  static constexpr auto what = "mode";
  static constexpr auto all = name_list("graph", "eager", "sync");
};

template <>
struct Names<CacheState> {
  static constexpr auto what = "cache state";
  static constexpr auto all = name_list("cold", "warm");
};

/// Whose time a sample is, in the order of nccl-tests' -a.
enum class OverRanks { first, mean, least, most };

template <>
struct Names<OverRanks> {
  static constexpr auto what = "choice of ranks";
  static constexpr auto all = name_list("rank 0", "mean", "fastest", "slowest");
};

/// What follows each call, in the order of nccl-tests' -z.
enum class Blocking { none, wait_and_barrier, wait, untimed_barrier_after_group };

/// How the programs of nccl-tests time a size: one batch, by the host's clock.
struct PerfLoop {
  /// Calls that the library may fuse.
  std::size_t group = 1;
  /// How often the batch runs, if it is a graph.
  std::size_t graph_launches = 1;
  /// The rounds of the check, each of one call.
  int checks = 1;
  Blocking blocking = Blocking::none;
  MemoryKind memory = MemoryKind::library;
  /// Calls move through buffers of this size, so the largest size reuses its memory.
  std::size_t largest_bytes = 0;
  /// How many elements each buffer starts after an aligned address.
  std::size_t misalignment = 0;
  /// The ranks stand for the GPUs of one thread, which waits for all of them whenever it waits.
  bool is_one_thread = false;
};

RANKSWEEP_MESSAGE_FIELDS(PerfLoop, group, graph_launches, checks, blocking, memory, largest_bytes,
                         misalignment, is_one_thread)

struct Method {
  Mode mode = Mode::graph;
  CacheState cache = CacheState::cold;
  std::uint64_t seed = 0;
  /// Half the width of the 95% interval, as a fraction.
  double precision = 0.01;
  /// Absent: see `default_max_seconds`.
  std::optional<double> max_seconds;
  std::size_t min_samples = 0;
  std::size_t max_batch = 0;
  std::optional<std::size_t> samples;
  std::optional<std::size_t> batch;
  std::optional<std::size_t> warmup;
  bool check = true;
  bool output_statistics = false;
  bool busy_time = false;
  OverRanks over_ranks = OverRanks::most;
  /// Absent unless ranksweep stands in for nccl-tests.
  std::optional<PerfLoop> perf;
};

RANKSWEEP_MESSAGE_FIELDS(Method, mode, cache, seed, precision, max_seconds, min_samples, max_batch,
                         samples, batch, warmup, check, output_statistics, busy_time, over_ranks,
                         perf)

/// A setting that older result files lack is recorded only where it is not the default, so that
/// they compare as equal.
inline std::vector<Setting<Method>> method_settings() {
  using Typed = const FlagValue&;
  // clang-format off
  return {
    {{"--mode", choices_of<Mode>(),
      "Time graph replays (default), calls that are queued back to back (eager), or calls that "
      "are each waited for (sync)"},
     [](Method& m, Typed value) { m.mode = parse_name<Mode>(value.text); },
     {"mode", [](const Method& m) { return std::string(name_of(m.mode)); }}},
    {{"--cache", choices_of<CacheState>(),
      "Whether a call finds its buffers in the cache (default: cold)"},
     [](Method& m, Typed value) { m.cache = parse_name<CacheState>(value.text); },
     {"cache", [](const Method& m) { return std::string(name_of(m.cache)); }}},
    {{"--seed", "N", "Seed for the random inputs (default: 0)"},
     [](Method& m, Typed value) { m.seed = value.count(0, INT64_MAX); },
     {"seed", [](const Method& m) { return std::to_string(m.seed); }}},
    {{"--precision", "PERCENT",
      "Sample until the 95% interval is within this percentage of the median (default: 1)"},
     [](Method& m, Typed value) { m.precision = value.percentage() / 100; },
     {"precision", [](const Method& m) { return fmt::format("{:g}", m.precision * 100); }}},
    {{"--max-time", "SECONDS",
      "Stop sampling a case after this long (default: 0.5, or 0.05 with --ci)"},
     [](Method& m, Typed value) { m.max_seconds = value.seconds(); },
     {"max_time", [](const Method& m) { return text_of(m.max_seconds); }}},
    {{"--samples", "N", "Take exactly N samples in each launch"},
     [](Method& m, Typed value) { m.samples = value.count(1, 1'000'000); },
     {"samples", [](const Method& m) { return text_of(m.samples); }}},
    {{"--batch,-n,--iters", "N", "Calls timed in one sample (default: automatic)"},
     [](Method& m, Typed value) { m.batch = value.count(1, 100'000); },
     {"batch", [](const Method& m) { return text_of(m.batch); }}},
    {{"--warmup,-w,--warmup_iters", "N", "Additional untimed calls before sampling (default: 0)"},
     [](Method& m, Typed value) { m.warmup = value.count(0, 1'000'000); },
     {"warmup", [](const Method& m) { return text_of(m.warmup); }}},
    {{"--average,-a", "N",
      "The time of a sample: 0 is rank 0's, 1 the mean over ranks, 2 the fastest rank's, 3 the "
      "slowest rank's (default: 3)"},
     [](Method& m, Typed value) { m.over_ranks = OverRanks(value.whole_number(0, 3)); },
     {"over_ranks", [](const Method& m) {
        const OverRanks choice = m.over_ranks;
        return std::string(choice == OverRanks::most ? "" : name_of(choice)); }}},
    {{"--no-check", nullptr, "Do not check that the outputs are correct"},
     [](Method& m, Typed) { m.check = false; },
     {"check", [](const Method& m) { return std::string(m.check ? "on" : "off"); }}},
    {{"--busy", nullptr, "Also measure how long the device is busy in a call"},
     [](Method& m, Typed) { m.busy_time = true; },
     {"busy", [](const Method& m) { return on_or_absent(m.busy_time); }}},
    {{"--stats", nullptr, "Show each output's shape, mean and standard deviation"},
     [](Method& m, Typed) { m.output_statistics = true; },
     {"stats", [](const Method& m) { return on_or_absent(m.output_statistics); }}}};
  // clang-format on
}

}  // namespace ranksweep
