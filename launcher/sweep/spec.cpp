#include "launcher/sweep/spec.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "core/errors.hpp"
#include "core/text.hpp"

template <>
struct nlohmann::adl_serializer<const ranksweep::BenchmarkDefinition*> {
  using Pointer = const ranksweep::BenchmarkDefinition*;
  static void to_json(ranksweep::Json& json, Pointer benchmark) { json = benchmark->name; }
  static void from_json(const ranksweep::Json& json, Pointer& benchmark) {
    benchmark = &ranksweep::find_benchmark(json.get<std::string>());
  }
};

namespace ranksweep {
namespace {

/// In the order of the operators.
constexpr std::array<std::string_view, 4> operator_words{"AND", "OR", "MOD", "DIV"};
constexpr std::string_view operator_signs = "&|%/";

/// `text` is in lower case.
std::optional<std::int64_t> parse_operand(std::string_view text) {
  const int base = text.starts_with("0x") ? 16 : text.starts_with("0b") ? 2 : 10;
  if (base != 10) text.remove_prefix(2);
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

}  // namespace

Split Split::parse(std::string_view text, std::string_view source) {
  const std::string rule = lower_case(trim(text));
  for (std::size_t index = 0; index < operator_words.size(); ++index) {
    const std::string word = lower_case(operator_words[index]);
    if (!rule.starts_with(word) && !rule.starts_with(operator_signs[index])) continue;
    const auto operation = static_cast<Operator>(index);
    const auto number = parse_operand(
        trim(std::string_view(rule).substr(rule.starts_with(word) ? word.size() : 1)));
    if (number && (*number > 0 || operation < Operator::modulo)) return {operation, *number};
  }
  throw Error(
      "bad value '{}' for {}; valid: AND or OR and a mask, or MOD or DIV and a number above "
      "0, as in 'MOD 8'",
      text, source);
}

std::string Split::text() const {
  return fmt::format("{} {}", operator_words.at(static_cast<std::size_t>(operation)), number);
}

std::int64_t Split::value_for(int rank) const {
  return operation == Operator::bit_and  ? rank & number
         : operation == Operator::bit_or ? rank | number
         : operation == Operator::modulo ? rank % number
                                         : rank / number;
}

std::vector<int> Split::colors(int world_size) const {
  std::map<std::int64_t, std::vector<int>> groups;
  for (int rank = 0; rank < world_size; ++rank) groups[value_for(rank)].push_back(rank);
  std::vector<int> by_rank(static_cast<std::size_t>(world_size));
  const std::vector<int>& first = groups.begin()->second;
  for (int color = 0; const auto& [value, ranks] : groups) {
    if (ranks.size() != first.size()) {
      throw Error(
          "the split '{}' makes groups of different sizes out of {} ranks, [{}] and [{}], and a "
          "row has one world size; choose another number of ranks",
          text(), world_size, format_ranges(first), format_ranges(ranks));
    }
    for (const int rank : ranks) by_rank[static_cast<std::size_t>(rank)] = color;
    ++color;
  }
  return by_rank;
}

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
RANKSWEEP_MESSAGE_FIELDS(SweepSpec, selection, method, launches, spread, repeats_whole_check, order,
                         summary, min_bandwidths, job, on_failure, command, settings)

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
