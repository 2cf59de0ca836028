#include "launcher/cli/command_flags.hpp"

#include "core/errors.hpp"
#include "core/nccl_programs.hpp"
#include "launcher/cli/settings.hpp"

namespace ranksweep {
namespace {

constexpr std::int64_t most_calls = 1'000'000'000;

bool asks_for_all(const FlagValue& value) { return lower_case(trim(value.text)) == "all"; }

std::vector<DataType> types_from(const FlagValue& value) {
  using enum DataType;
  if (!asks_for_all(value)) return {parse_data_type(value.text)};
  return {int8, uint8, int32, uint32, int64, uint64, fp16, fp32, fp64, bf16, fp8e4m3, fp8e5m2};
}

void read_ops(PerfCommand& command, const FlagValue& value) {
  command.ops = asks_for_all(value) ? std::vector{Op::sum, Op::prod, Op::max, Op::min, Op::avg}
                                    : std::vector{parse_op(value.text)};
  if (!reduces(command.shape) && command.shape != Collective::sendrecv) command.ops.clear();
  if (command.ops.size() > 1) command.notes.emplace_back("-o all leaves out mulsum");
}

/// The same command with one thread in each process, and `gpus` for -g.
std::string with_gpus(const std::string& program, const TypedFlags& typed, std::int64_t gpus) {
  std::vector<std::string> words{program};
  std::vector<Flag> flags = own_perf_flags();
  flags.insert(flags.begin(), perf_flags().begin(), perf_flags().end());
  for (const Flag& flag : flags) {
    if (flag.name() == "-g" || flag.name() == "-t") continue;
    for (const std::string& text : typed.all(flag.name())) {
      words.push_back(flag.name());
      if (flag.value_name != nullptr) words.push_back(text);
    }
  }
  return fmt::format("{} -g {}", shell_quoted(words), gpus);
}

int gpus_from(const std::string& program, const TypedFlags& typed, std::optional<int> job_size) {
  const auto gpus = typed.value_or("-g", "1").whole_number(1, max_world_size);
  const auto threads = typed.value_or("-t", "1").whole_number(1, max_world_size);
  const std::int64_t ranks = job_size.value_or(1) * gpus * threads;
  const char* difference =
      gpus == 1 ? ""
                : "\nIn nccl-tests a thread's time is its slowest GPU's, and -a combines the "
                  "threads. That line gives the same quantity only for -a 3.";
  const std::string in_job = fmt::format("mpirun -np {} {}", ranks, with_gpus(program, typed, 1));
  if (job_size && gpus * threads > 1) {
    throw Error(
        "each GPU has a process of its own here, so -g and -t must be 1 under mpirun or srun. For "
        "the same GPUs, start {} ranks, {} times as many on each host:\n  {}{}",
        ranks, gpus * threads, in_job, difference);
  }
  if (threads > 1) {
    throw Error(
        "-t {}: each GPU has a process of its own here. For the time of the slowest GPU:\n  {}\n"
        "To combine the GPUs' times as -a says:\n  {}{}",
        threads, with_gpus(program, typed, ranks), in_job, difference);
  }
  return static_cast<int>(gpus);
}

NcclParameters parameters_from(const TypedFlags& typed) {
  NcclParameters parameters = size_steps_from(typed);
  const auto read = [&](std::size_t& field, const char* flag, std::int64_t least) {
    if (const auto value = typed.find(flag)) field = value->count(least, most_calls);
  };
  read(parameters.warmup, "-w", 0);
  read(parameters.iterations, "-n", 1);
  read(parameters.group, "-m", 1);
  read(parameters.checks, "-c", 0);
  read(parameters.graph_launches, "-G", 0);
  read(parameters.misalignment, "-u", 0);
  return parameters;
}

Method method_from(const TypedFlags& typed, const NcclParameters& parameters) {
  constexpr std::array memory{MemoryKind::library, MemoryKind::registered, MemoryKind::window};
  const auto blocking = static_cast<Blocking>(typed.value_or("-z", "0").whole_number(0, 3));
  if (blocking != Blocking::none && parameters.graph_launches > 0)
    throw Error("-z excludes -G: nothing can wait inside a graph");
  const std::size_t calls = parameters.iterations * parameters.group;
  // nccl-tests stops a thread's clock when its last GPU has finished, and -a combines threads.
  const bool is_one_thread = parameters.gpus > 1;
  const auto over_threads = static_cast<OverRanks>(typed.value_or("-a", "1").whole_number(0, 3));
  return {.mode = parameters.graph_launches > 0 ? Mode::graph : Mode::eager,
          .cache = CacheState::warm,
          .min_samples = 1,
          .max_batch = calls,
          .samples = 1,
          .batch = calls,
          .warmup = parameters.warmup,
          .check = parameters.checks > 0,
          .over_ranks = is_one_thread ? OverRanks::most : over_threads,
          .perf = PerfLoop{.group = parameters.group,
                           .graph_launches = std::max<std::size_t>(parameters.graph_launches, 1),
                           .checks = static_cast<int>(parameters.checks),
                           .blocking = blocking,
                           .memory = memory.at(typed.value_or("-R", "0").count(0, 2)),
                           .misalignment = parameters.misalignment,
                           .is_one_thread = is_one_thread}};
}

/// A sweep of one size, from which the plan takes the kernels, the groups and the refusals.
RunFlags as_run_flags(const PerfCommand& command, const std::vector<std::string>& words,
                      const TypedFlags& typed, int ranks) {
  RunFlags flags{.words = words, .benchmarks = {benchmark_of_program(command.program)}};
  for (const Flag& flag : own_perf_flags()) {
    for (const std::string& text : typed.all(flag.name())) flags.typed.add(flag, text);
  }
  if (!typed.has("--backend")) flags.typed.add(selection_flag::backend, "cuda");
  flags.typed.add(selection_flag::num_gpu, std::to_string(ranks));
  flags.typed.add(selection_flag::variant, library_variant);
  flags.typed.add(selection_flag::set, "bytes=1G");
  for (const DataType type : command.types)
    flags.typed.add(selection_flag::set, fmt::format("dtype={}", to_string(type)));
  flags.set_where_possible = {fmt::format("root={}", command.root.value_or(0))};
  if (const auto policy = typed.text("-x")) flags.typed.add({"-x", "N", ""}, *policy);
  return flags;
}

}  // namespace

bool is_perf_program(std::string_view path) {
  const std::string benchmark = benchmark_of_program(path);
  return shape_of_program(benchmark) && (path.ends_with("_perf") || path.ends_with("_perf_mpi"));
}

PerfCommand perf_command_from(const std::vector<std::string>& words, const TypedFlags& typed,
                              std::optional<int> enclosing_job_size) {
  require_fixed_values(typed, fixed_flags());
  const std::string program = fs::path(words.front()).filename();
  PerfCommand command{.program = program,
                      .shape = *shape_of_program(benchmark_of_program(program)),
                      .parameters = parameters_from(typed),
                      .types = types_from(typed.value_or("-d", "float")),
                      .cycles = typed.value_or("-N", "1").count(0, most_calls),
                      .starts_in_parallel = typed.value_or("-p", "0").whole_number(0, 1) == 1,
                      .dry_run = typed.has("--dry-run"),
                      .json = typed.text("-J")};
  command.parameters.gpus = gpus_from(program, typed, enclosing_job_size);
  read_ops(command, typed.value_or("-o", "sum"));
  if (const auto root = roots_from(typed))
    command.root = FlagValue{"-r", *root}.whole_number(0, max_world_size);
  // Refuses bad sizes before any rank starts.
  sizes_of(command.parameters);

  const int ranks = enclosing_job_size.value_or(command.parameters.gpus);
  SweepSpec& spec = command.spec =
      run_options_from(as_run_flags(command, words, typed, ranks), enclosing_job_size).spec;
  spec.method = method_from(typed, command.parameters);
  if (const auto limit = typed.find("-T")) {
    spec.job.hang_seconds =
        parse_real(limit->text) == 0 ? FlagValue::most_seconds : limit->seconds();
  }
  if (enclosing_job_size) return command;
  // As one process of nccl-tests is, even in an allocation of many hosts.
  spec.job.hosts = {{"localhost"}};
  if (std::exchange(spec.selection.split, std::nullopt)) {
    command.notes.emplace_back(
        "NCCL_TESTS_SPLIT and its mask divide the ranks of mpirun or srun, so as in nccl-tests, "
        "the GPUs of -g are one group");
  }
  return command;
}

std::span<const Flag> perf_flags() {
  static constexpr Flag flags[]{
      {"-b,--minbytes", "SIZE", "The smallest size (default: 32M)"},
      {"-e,--maxbytes", "SIZE", "The largest size (default: 32M)"},
      {"-f,--stepfactor", "N", "Multiply the size by N at each step"},
      {"-i,--stepbytes", "SIZE", "Add this to the size at each step (default: 1M)"},
      {"-g,--ngpus", "N",
       "Use N GPUs of this host, and report the slowest one's time. Must be 1 under mpirun or srun "
       "(default: 1)"},
      {"-t,--nthreads", "1", "Must be 1, since each GPU has its own process"},
      {"-d,--datatype", "TYPE", "The data type, or all (default: float)"},
      {"-o,--op", "sum|prod|max|min|avg|all", "The reduction operator (default: sum)"},
      {"-r,--root", "RANK", "The root rank, or all (default: 0)"},
      {"-n,--iters", "N", "Timed iterations (default: 20)"},
      {"-m,--agg_iters", "N", "Calls grouped into one iteration (default: 1)"},
      {"-w,--warmup_iters", "N", "Untimed warm-up calls (default: 1)"},
      {"-c,--check", "N", "Calls whose output is checked (default: 1)"},
      {"-N,--run_cycles", "N", "Go through the sizes N times, or with 0 forever (default: 1)"},
      {"-G,--cudagraph", "N",
       "Capture the iterations in a CUDA graph, and replay it N times (default: 0, no graph)"},
      {"-z,--blocking", "N",
       "1 waits for each call and then runs a barrier, 2 only waits, and 3 does both after each "
       "iteration (default: 0)"},
      {"-a,--average", "N",
       "The time that a job reports: 0 is rank 0's, 1 the mean over ranks, 2 the fastest rank's, 3 "
       "the slowest rank's (default: 1)"},
      {"-R,--local_register", "N",
       "1 registers the buffers with NCCL, and 2 registers them as symmetric windows (default: 0)"},
      {"-x,--cta_policy", "N", "NCCL's CTA policy: 0, 1 or 2"},
      {"-u,--unalign", "N", "Offset the buffers from alignment by N elements (default: 0)"},
      {"-p,--parallel_init", "0|1", "Ranks initialise in parallel with either value"},
      {"-T,--timeout", "SECONDS",
       "Stop after this long without progress, or with 0 never (default: 120)"},
      {"-J,--output_file", "FILE",
       "Write nccl-tests' JSON. An existing file is never overwritten"}};
  return flags;
}

std::vector<Flag> own_perf_flags() {
  Flag backend = selection_flag::backend;
  backend.help = "Run on GPUs (cuda, the default) or on CPU ranks (host)";
  Flag dry_run = flag_of_setting("--dry-run");
  dry_run.help = "Show the rows, and run none";
  return {backend,
          selection_flag::cache_dir,
          flag_of_setting("--nccl-lib"),
          flag_of_setting("--share-gpus"),
          flag_of_setting("--min-busbw"),
          dry_run};
}

}  // namespace ranksweep
