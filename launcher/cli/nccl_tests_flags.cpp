#include "core/errors.hpp"
#include "launcher/cli/flags.hpp"

namespace ranksweep {
namespace {

std::int64_t size_flag(std::string_view name, const std::string& text) {
  if (const auto size = parse_size(text); size && *size > 0) return *size;
  throw Error("bad value '{}' for {}; valid: sizes above 0, such as 8, 4K or 1G", text, name);
}

/// With the defaults of nccl-tests: 32 MiB at either end, and steps of 1 MiB.
std::string size_list(const NcclTestsFlags& flags) {
  using namespace literals;
  std::int64_t first = size_flag("-b", flags.min_bytes.value_or("32M"));
  std::int64_t last = size_flag("-e", flags.max_bytes.value_or("32M"));
  if (!flags.min_bytes) first = std::min(first, last);
  if (!flags.max_bytes) last = std::max(first, last);
  if (first > last) throw Error("-b {} is above -e {}", *flags.min_bytes, *flags.max_bytes);
  const std::int64_t factor = whole_number("-f", flags.step_factor.value_or("1"), 1, 1_GiB);
  const std::int64_t step = size_flag("-i", flags.step_bytes.value_or("1M"));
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
  const NcclTestsFlags& theirs = flags.nccl_tests;
  SelectionFlags& selection = flags.selection;
  if (theirs.min_bytes || theirs.max_bytes || theirs.step_factor || theirs.step_bytes) {
    selection.set.push_back("bytes=" + size_list(theirs));
  }
  if (theirs.datatype) selection.set.push_back("dtype=" + *theirs.datatype);
  // Scripts pass these to every collective, and those without an operator or a root ignore them.
  if (theirs.op) {
    if (lower_case(*theirs.op) != "all") std::ranges::for_each(list_items(*theirs.op), parse_op);
    selection.set_where_possible.push_back("op=" + *theirs.op);
  }
  if (theirs.root) selection.set_where_possible.push_back("root=" + *theirs.root);
  if (theirs.check && whole_number("-c", *theirs.check, 0, 1'000'000) == 0) flags.no_check = true;

  if (theirs.threads && trim(*theirs.threads) != "1") {
    throw Error("-t {}: each GPU has a process of its own here; use --num-gpu", *theirs.threads);
  }
  if (theirs.gpus) {
    const auto gpus = whole_number("-g", *theirs.gpus, 1, max_world_size);
    if (enclosing_job_size && gpus > 1) {
      throw Error("-g {}: each rank drives one GPU; start a rank for each GPU, with -g 1", gpus);
    }
    selection.num_gpu.push_back(std::to_string(enclosing_job_size.value_or(gpus)));
  }
  if (theirs.graph_launches) {
    const bool graphs = whole_number("-G", *theirs.graph_launches, 0, 1'000'000) > 0;
    flags.mode = graphs ? "graph" : "eager";
    if (graphs && !flags.samples) flags.samples = theirs.graph_launches;
  }
}

const std::vector<ForeignFlag>& foreign_nccl_tests_flags() {
  static const std::vector<ForeignFlag> flags{
      {"-a,--average", "a sample is always the slowest rank's time; --json has each rank's own"},
      {"-m,--agg_iters", "calls are not grouped; --batch sets how many one graph holds"},
      {"-N,--run_cycles", "use --launches"},
      {"-z,--blocking", "use --mode sync"},
      {"-C,--report_cputime", "use --mode sync, or --busy"},
      {"-I,--per_iter_timing", "min and max are always there; add others with --quantiles"},
      {"-p,--parallel_init", "each GPU has a process of its own, so they start in parallel anyway"},
      {"-y,--stream_null", "the null stream cannot be captured; see --mode"},
      {"-R,--local_register", "buffers come from cuMemAlloc; see --env NCCL_GRAPH_REGISTER"},
      {"-x,--cta_policy", "use --env NCCL_CTA_POLICY=VALUE"},
      {"-S,--report_timestamps", "rows are printed as they finish; --json keeps the samples"},
      {"-M,--memory", "--json has each row's memory"}};
  return flags;
}

}  // namespace ranksweep
