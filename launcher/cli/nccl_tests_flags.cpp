#include "launcher/cli/nccl_tests_flags.hpp"

#include <numeric>
#include <set>

#include <fmt/ranges.h>

#include "core/errors.hpp"
#include "launcher/cli/settings.hpp"
#include "launcher/perf/perf_command.hpp"

namespace ranksweep {
namespace {

/// One end alone moves the other where it must, and a size of 0 is left out.
std::string size_list(const TypedFlags& typed) {
  NcclParameters steps = size_steps_from(typed);
  if (!typed.has("-b")) steps.min_bytes = std::min(steps.min_bytes, steps.max_bytes);
  if (!typed.has("-e")) steps.max_bytes = std::max(steps.min_bytes, steps.max_bytes);
  std::vector<std::int64_t> sizes = sizes_of(steps);
  std::erase(sizes, 0);
  if (sizes.empty()) throw Error("-b and -e give no size above 0");
  return fmt::format("{}", fmt::join(sizes, ","));
}

/// Roots that a world size lacks are skipped there.
std::string all_roots(const TypedFlags& typed, std::optional<int> enclosing_job_size) {
  const std::vector<int> sizes = parse_world_sizes(typed.all("--num-gpu"));
  std::vector<int> roots(
      std::size_t(sizes.empty() ? enclosing_job_size.value_or(8) : sizes.back()));
  std::iota(roots.begin(), roots.end(), 0);
  return fmt::format("{}", fmt::join(roots, ","));
}

void translate_ranks(TypedFlags& typed, std::optional<int> enclosing_job_size) {
  if (const auto threads = typed.find("-t"); threads && trim(threads->text) != "1") {
    throw Error("-t {}: each GPU has a process of its own here; use --num-gpu", threads->text);
  }
  if (const auto value = typed.find("-g")) {
    const auto gpus = value->whole_number(1, max_world_size);
    if (enclosing_job_size && gpus > 1) {
      throw Error("-g {}: each rank drives one GPU; start a rank for each GPU, with -g 1", gpus);
    }
    typed.add(selection_flag::num_gpu, std::to_string(enclosing_job_size.value_or(gpus)));
  }
  // Each GPU has a process of its own, so they start in parallel either way.
  typed.value_or("-p", "0").whole_number(0, 1);
}

void translate_method(TypedFlags& typed) {
  if (typed.value_or("-c", "1").whole_number(0, 1'000'000) == 0)
    typed.add(flag_of_setting("--no-check"), "");
  if (const auto launches = typed.find("-G")) {
    const bool graphs = launches->whole_number(0, 1'000'000) > 0;
    typed.add(flag_of_setting("--mode"), graphs ? "graph" : "eager");
    if (graphs && !typed.has("--samples")) typed.add(flag_of_setting("--samples"), launches->text);
  }
  if (const auto cycles = typed.find("-N"); cycles && cycles->whole_number(1, 10'000) > 1)
    typed.add(flag_of_setting("--launches"), cycles->text);
  if (const auto level = typed.value_or("-R", "0").whole_number(0, 2); level > 0)
    typed.add(selection_flag::variant, level == 1 ? "nccl_registered" : "nccl_symmetric");
  if (const auto policy = typed.find("-x"))
    typed.add(selection_flag::env, fmt::format("NCCL_CTA_POLICY={}", policy->whole_number(0, 2)));
}

/// Absent if it is unset or empty.
std::optional<FlagValue> nccl_tests_variable(const TypedFlags& typed, const std::string& name) {
  std::set<std::string> values;
  for (const std::string& assignment : typed.all("--env")) {
    if (assignment.starts_with(name + "=")) values.insert(assignment.substr(name.size() + 1));
  }
  // mpirun would give it to the ranks, and it is the launcher that reads it.
  if (join(typed.all("--mpirun-arg")).find(name + "=") != std::string::npos)
    throw Error("{} has no effect in --mpirun-arg; set it with --env", name);
  if (values.size() > 1) throw Error("--env takes one value for {}", name);
  const std::string text(
      trim(values.empty() ? variable(name.c_str()).value_or("") : *values.begin()));
  return text.empty() ? std::nullopt : std::optional(FlagValue{name, text});
}

std::optional<Split> split_from_variables(const TypedFlags& typed) {
  const auto mask = nccl_tests_variable(typed, "NCCL_TESTS_SPLIT_MASK");
  const auto rule = nccl_tests_variable(typed, "NCCL_TESTS_SPLIT");
  if (!mask) return rule ? std::optional(Split::parse(rule->text, rule->flag)) : std::nullopt;
  try {
    return Split::parse((lower_case(mask->text).starts_with("0x") ? "&" : "&0x") + mask->text);
  } catch (const Error&) {
    mask->refuse("a hexadecimal mask, such as 0x7");
  }
}

}  // namespace

NcclParameters size_steps_from(const TypedFlags& typed) {
  const auto size_or_0 = [](const FlagValue& value) {
    return parse_size(value.text) == 0 ? 0 : value.size();
  };
  return {.min_bytes = size_or_0(typed.value_or("-b", "32M")),
          .max_bytes = size_or_0(typed.value_or("-e", "32M")),
          .step_bytes = size_or_0(typed.value_or("-i", "1M")),
          .step_factor = typed.value_or("-f", "1").whole_number(0, 1 << 30)};
}

std::optional<std::string> roots_from(const TypedFlags& typed) {
  const std::string text = lower_case(trim(typed.value_or("-r", "0").text));
  return text == "all" || text == "-1" ? std::nullopt : std::optional(text);
}

void require_fixed_values(const TypedFlags& typed, std::span<const FixedFlag> flags) {
  for (const auto& [flag, value] : flags) {
    if (const auto text = typed.text(flag.name()); text && parse_integer(*text) != value) {
      throw Error("{} of nccl-tests is taken only as {}: {}", flag.names, value, flag.help);
    }
  }
}

void translate_nccl_tests_flags(RunFlags& flags, std::optional<int> enclosing_job_size) {
  TypedFlags& typed = flags.typed;
  require_fixed_values(typed, fixed_flags());
  require_fixed_values(typed, flags_fixed_in_run());
  translate_ranks(typed, enclosing_job_size);
  translate_method(typed);
  if (typed.has("-b") || typed.has("-e") || typed.has("-f") || typed.has("-i"))
    typed.add(selection_flag::set, "bytes=" + size_list(typed));
  if (const auto type = typed.find("-d")) typed.add(selection_flag::set, "dtype=" + type->text);
  // Scripts pass these to every collective, and those without an operator or a root ignore them.
  if (const auto op = typed.find("-o")) {
    if (lower_case(op->text) != "all") std::ranges::for_each(list_items(op->text), parse_op);
    flags.set_where_possible.push_back("op=" + op->text);
  }
  if (typed.has("-r")) {
    flags.set_where_possible.push_back(
        "root=" + roots_from(typed).value_or(all_roots(typed, enclosing_job_size)));
  }
}

void apply_nccl_tests_variables(RunFlags& flags, SweepSpec& spec) {
  const TypedFlags& typed = flags.typed;
  std::optional<Split>& chosen = spec.selection.split;
  // Scripts set a mask of 0 for no split.
  if (const auto split = split_from_variables(typed); split && split->text() != "AND 0") {
    if (chosen && chosen->text() != split->text()) {
      throw Error("--split is '{}', but NCCL_TESTS_SPLIT or its mask is '{}'", chosen->text(),
                  split->text());
    }
    chosen = split;
  }
  if (const auto minimum = nccl_tests_variable(typed, min_bandwidth_variable)) {
    spec.min_bandwidths.of_mean = parse_real(minimum->text);
    if (!spec.min_bandwidths.of_mean) minimum->refuse("a number of GB/s");
  }

  const auto names_alltoallv = [](const std::string& list) {
    return std::ranges::count(split(lower_case(list), ','), "alltoallv") > 0;
  };
  if (std::ranges::none_of(flags.benchmarks, names_alltoallv)) return;
  const std::string prefix = "NCCL_TESTS_ALLTOALLV_";
  for (const auto& [name, axis] :
       {std::pair("SPREAD", "spread"), std::pair("MATRIX_FILE", "matrix"),
        std::pair("MATRIX_SCALE", "matrix_scale")}) {
    if (const auto value = nccl_tests_variable(typed, prefix + name))
      flags.set_where_possible.push_back(fmt::format("{}={}", axis, value->text));
  }
  if (const auto summary = nccl_tests_variable(typed, prefix + "PRINT_SUMMARY");
      summary && summary->text != "0") {
    summary->refuse("0; `ranksweep run alltoallv --json FILE` has each rank's time");
  }
}

std::span<const Flag> nccl_tests_flags() {
  static constexpr Flag flags[]{
      {"-b,--minbytes", "SIZE", "The smallest size"},
      {"-e,--maxbytes", "SIZE", "The largest size"},
      {"-f,--stepfactor", "N", "Multiply the size by N at each step"},
      {"-i,--stepbytes", "SIZE", "Add this to the size at each step"},
      {"-d,--datatype", "TYPE", "Same as --set dtype=TYPE"},
      {"-o,--op", "OP", "Same as --set op=OP"},
      {"-r,--root", "RANK", "Same as --set root=RANK; all means every rank"},
      {"-c,--check", "0|1", "0 is the same as --no-check"},
      {"-g,--ngpus", "N", "Same as --num-gpu N. Inside a job, 1 means all ranks"},
      {"-t,--nthreads", "1", "Must be 1, since each GPU has its own process"},
      {"-p,--parallel_init", "0|1", "Ranks initialise in parallel with either value"},
      {"-G,--cudagraph", "N", "Same as --samples N; 0 is the same as --mode eager"},
      {"-N,--run_cycles", "N", "Same as --launches N"},
      {"-R,--local_register", "N", "1 selects the variant nccl_registered, and 2 nccl_symmetric"},
      {"-x,--cta_policy", "N", "Same as --env NCCL_CTA_POLICY=N"}};
  return flags;
}

std::span<const FixedFlag> fixed_flags() {
  constexpr const char* for_spread = "`ranksweep run` shows min and max, and takes --quantiles";
  constexpr const char* no_device_api = "the device API is not used; for NCCL's own calls, drop it";
  static constexpr FixedFlag flags[]{
      {{"-C,--report_cputime", "N", "use `ranksweep run` with --mode sync, or --busy"}},
      {{"-I,--per_iter_timing", "N", for_spread}},
      {{"-K,--per_iter_skip", "N", for_spread}},
      {{"-y,--stream_null", "N", "calls always have a stream of their own"}},
      {{"-S,--report_timestamps", "N", "rows are printed as they finish, so pipe them through ts"}},
      {{"-M,--memory", "N", "`ranksweep run --json FILE` has each row's memory"}},
      {{"-D,--device_implementation", "N", no_device_api}},
      {{"-V,--device_cta_count", "N", no_device_api}, 16}};
  return flags;
}

std::span<const FixedFlag> flags_fixed_in_run() {
  static constexpr FixedFlag flags[]{
      {{"-m,--agg_iters", "N", "`ranksweep all_reduce_perf` and its siblings group calls"}, 1},
      {{"-z,--blocking", "N", "use --mode sync, or `ranksweep all_reduce_perf` and its siblings"}},
      {{"-u,--unalign", "N", "`ranksweep all_reduce_perf` and its siblings move the buffers"}}};
  return flags;
}

}  // namespace ranksweep
