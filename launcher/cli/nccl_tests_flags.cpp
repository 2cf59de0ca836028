#include "core/errors.hpp"
#include "launcher/cli/flags.hpp"
#include "launcher/cli/settings.hpp"

namespace ranksweep {
namespace {

/// With the defaults of nccl-tests: 32 MiB at either end, and steps of 1 MiB.
std::string size_list(const TypedFlags& typed) {
  using namespace literals;
  const FlagValue least = typed.value_or("-b", "32M");
  const FlagValue most = typed.value_or("-e", "32M");
  std::int64_t first = least.size();
  std::int64_t last = most.size();
  if (!typed.has("-b")) first = std::min(first, last);
  if (!typed.has("-e")) last = std::max(first, last);
  if (first > last) throw Error("-b {} is above -e {}", least.text, most.text);
  const std::int64_t factor = typed.value_or("-f", "1").whole_number(1, 1_GiB);
  const std::int64_t step = typed.value_or("-i", "1M").size();
  if (factor == 1 && std::cmp_greater((last - first) / step, max_rows)) {
    throw Error("-b, -e and -i give more than {} sizes; use -f 2, or a larger step", max_rows);
  }

  std::vector<std::string> sizes;
  for (std::int64_t size = first;; size = factor > 1 ? size * factor : size + step) {
    sizes.push_back(std::to_string(size));
    if (factor > 1 ? size > last / factor : size > last - step) return join(sizes, ",");
  }
}

}  // namespace

void translate_nccl_tests_flags(RunFlags& flags, std::optional<int> enclosing_job_size) {
  TypedFlags& typed = flags.typed;
  for (const Flag& flag : foreign_nccl_tests_flags()) {
    if (typed.has(flag.name()))
      throw Error("{} of nccl-tests is not taken: {}", flag.names, flag.help);
  }
  if (typed.has("-b") || typed.has("-e") || typed.has("-f") || typed.has("-i"))
    typed.add(selection_flag::set, "bytes=" + size_list(typed));
  if (const auto type = typed.find("-d")) typed.add(selection_flag::set, "dtype=" + type->text);
  // Scripts pass these to every collective, and those without an operator or a root ignore them.
  if (const auto op = typed.find("-o")) {
    if (lower_case(op->text) != "all") std::ranges::for_each(list_items(op->text), parse_op);
    flags.set_where_possible.push_back("op=" + op->text);
  }
  if (const auto root = typed.find("-r")) flags.set_where_possible.push_back("root=" + root->text);
  if (typed.value_or("-c", "1").whole_number(0, 1'000'000) == 0)
    typed.add(flag_of_setting("--no-check"), "");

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
  if (const auto launches = typed.find("-G")) {
    const bool graphs = launches->whole_number(0, 1'000'000) > 0;
    typed.add(flag_of_setting("--mode"), graphs ? "graph" : "eager");
    if (graphs && !typed.has("--samples")) typed.add(flag_of_setting("--samples"), launches->text);
  }
}

std::span<const Flag> nccl_tests_flags() {
  static constexpr Flag flags[]{{"-b,--minbytes", "SIZE", "The first size"},
                                {"-e,--maxbytes", "SIZE", "The last size"},
                                {"-f,--stepfactor", "N", "Multiply the size by N"},
                                {"-i,--stepbytes", "SIZE", "Or add this to it"},
                                {"-d,--datatype", "TYPE", "--set dtype=TYPE"},
                                {"-o,--op", "OP", "--set op=OP"},
                                {"-r,--root", "RANK", "--set root=RANK"},
                                {"-c,--check", "0|1", "0 is --no-check"},
                                {"-g,--ngpus", "N", "--num-gpu N; inside a job, 1 means all ranks"},
                                {"-t,--nthreads", "1", "Only 1"},
                                {"-G,--cudagraph", "N", "--samples N; 0 is --mode eager"}};
  return flags;
}

std::span<const Flag> foreign_nccl_tests_flags() {
  static constexpr Flag flags[]{
      {"-a,--average", "N",
       "a sample is always the slowest rank's time; --json has each rank's own"},
      {"-m,--agg_iters", "N", "calls are not grouped; --batch sets how many one graph holds"},
      {"-N,--run_cycles", "N", "use --launches"},
      {"-z,--blocking", "N", "use --mode sync"},
      {"-C,--report_cputime", "N", "use --mode sync, or --busy"},
      {"-I,--per_iter_timing", "N", "min and max are always there; add others with --quantiles"},
      {"-p,--parallel_init", "N",
       "each GPU has a process of its own, so they start in parallel anyway"},
      {"-y,--stream_null", "N", "the null stream cannot be captured; see --mode"},
      {"-R,--local_register", "N", "use --variant nccl_registered or nccl_symmetric"},
      {"-x,--cta_policy", "N",
       "use --env NCCL_CTA_POLICY=VALUE, and for 2 also --variant nccl_symmetric"},
      {"-S,--report_timestamps", "N", "rows are printed as they finish; --json keeps the samples"},
      {"-M,--memory", "N", "--json has each row's memory"}};
  return flags;
}

}  // namespace ranksweep
