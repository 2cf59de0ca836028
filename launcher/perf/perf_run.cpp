// all_reduce_perf and its siblings: from a command to an exit status.
#include "core/errors.hpp"
#include "core/process.hpp"
#include "launcher/jobs/cluster.hpp"
#include "launcher/perf/perf_command.hpp"
#include "launcher/perf/perf_table.hpp"
#include "launcher/sweep/precompile.hpp"

namespace ranksweep {
namespace {

/// The lines of the table, in nccl-tests' order: by type, operator, root, cycle and size.
class PerfLines {
 public:
  /// `pattern` is a planned row. Sizes above `most_bytes` are left out.
  PerfLines(const PerfCommand& command, Row pattern, std::int64_t most_bytes)
      : shape_(command.shape), cycles_(command.cycles) {
    NcclParameters steps = command.parameters;
    if (pattern.params.find("matrix") != nullptr) {
      if (steps.min_bytes != steps.max_bytes)
        throw Error("a matrix gives the sizes, so -b and -e must be equal");
      steps.min_bytes = steps.max_bytes = pattern.params.at("bytes").as<std::int64_t>();
    } else {
      steps.max_bytes = std::min(steps.max_bytes, most_bytes);
      steps.min_bytes = std::min(steps.min_bytes, steps.max_bytes);
    }
    sizes_ = sizes_of(steps);
    largest_bytes_ = steps.max_bytes;

    const bool takes_all_roots = has_root(shape_) && !command.root;
    for (const DataType type : command.types) {
      pattern.params.set("dtype", type);
      for (std::size_t op = 0; op < std::max<std::size_t>(command.ops.size(), 1); ++op) {
        if (!command.ops.empty()) pattern.params.set("op", command.ops[op]);
        for (int root = 0; root < (takes_all_roots ? pattern.world_size : 1); ++root) {
          if (takes_all_roots) pattern.params.set("root", root);
          series_.push_back(pattern);
        }
      }
    }
  }

  /// SIZE_MAX for no end.
  std::size_t count() const {
    return cycles_ == 0 ? SIZE_MAX : series_.size() * cycles_ * sizes_.size();
  }

  /// Its row out of place. Sizes that round to the same, or to nothing, are kept.
  Row operator[](std::size_t index) const {
    Row row = series_.at(cycles_ == 0 ? 0 : index / sizes_.size() / cycles_);
    if (row.params.find("matrix") != nullptr) return row;
    const auto type = row.params.at("dtype").as<DataType>();
    const auto asked = static_cast<std::size_t>(sizes_[index % sizes_.size()]);
    row.params.set("bytes", CollectiveCall::of_size(shape_, type, asked, row.world_size).bytes());
    return row;
  }

  /// What the buffers must hold.
  std::int64_t largest_bytes() const { return largest_bytes_; }

 private:
  Collective shape_;
  std::size_t cycles_;
  std::vector<std::int64_t> sizes_;
  std::int64_t largest_bytes_;
  /// One for each type, operator and root.
  std::vector<Row> series_;
};

/// A longer run is several jobs, so that none has a huge file.
constexpr std::size_t most_lines_in_job = 5000;

/// nccl-tests' rule, so that both stop at the same size.
std::int64_t most_bytes_for(std::optional<std::size_t> gpu_memory, bool checks) {
  using namespace literals;
  const auto memory = static_cast<std::int64_t>(gpu_memory.value_or(0));
  const std::int64_t reserve = std::min<std::int64_t>((memory + 16_GiB - 1) / 16_GiB, 4) + 1;
  const std::int64_t most = (memory - reserve * 1_GiB) / (checks ? 3 : 2);
  return most > 0 ? most : INT64_MAX;
}

std::pair<Plan, std::vector<Row>> plan_for(const PerfCommand& command, const Cluster& cluster,
                                           Console& console) {
  const Capacity capacity = cluster.capacity();
  if (command.ranks() > capacity.ranks)
    throw Error("cannot run on {} GPUs: {}", command.ranks(), capacity.reason);
  auto planned = make_plan(command.spec.selection, cluster.backend(), capacity, console);
  if (const Row& row = planned.second.front(); row.status != Status::planned)
    throw Error("{}", row.message);
  return planned;
}

KernelPaths compile_checks(const Plan& plan, const Cluster& cluster, const Selection& selection,
                           Console& console) {
  Precompiled kernels =
      precompile(needed_kernels(plan, cluster.backend(), [](std::size_t) { return true; }),
                 cluster.architectures(), *make_compiler(cluster.backend()), selection, console);
  if (!kernels.errors.empty()) throw Error("{}", kernels.errors.begin()->second);
  return std::move(kernels.paths);
}

class PerfRun {
 public:
  PerfRun(const PerfCommand& command, Cluster& cluster, Console& console)
      : command_(command),
        cluster_(cluster),
        console_(console),
        plan_(plan_for(command, cluster, console)),
        most_bytes_(most_bytes_for(cluster.least_gpu_memory(), command.spec.method.check)),
        lines_(command, plan_.second.front(), most_bytes_) {}

  int show() {
    PerfTable table(command_, lines_[0], cluster_.environment().versions, console_);
    console_.results(reduction());
    const std::size_t shown = std::min(lines_.count(), most_lines_in_job);
    for (std::size_t line = 0; line < shown; ++line)
      console_.results(nccl_case(lines_[line])->columns() + '\n');
    if (shown < lines_.count()) console_.results("# and so on\n");
    return exit_status::ok;
  }

  int run() {
    const PlannedJob& job = plan_.first.jobs.front();
    JobSpec spec{
        .world_size = job.world_size,
        .colors = job.colors,
        .prints_directly = true,
        .backend = cluster_.backend(),
        .method = command_.spec.method,
        .variables = job.variables,
        .kernels = compile_checks(plan_.first, cluster_, command_.spec.selection, console_)};
    spec.method.perf->largest_bytes = static_cast<std::size_t>(lines_.largest_bytes());
    defer_interruptions();
    PerfTable table(command_, lines_[0], cluster_.environment().versions, console_);
    for (std::size_t first = 0; first < lines_.count(); first += most_lines_in_job) {
      spec.cases = cases(first, std::min(most_lines_in_job, lines_.count() - first));
      if (const std::string fault = run_job(spec, table); !fault.empty()) {
        table.break_off(fault);
        if (interrupting_signal() != 0) return exit_status::interrupted_by(interrupting_signal());
        return exit_status::bad_result;
      }
    }
    return table.finish();
  }

 private:
  /// Two for each line.
  Row planned_row(std::size_t index) const {
    Row row = lines_[index / 2];
    row.params.set("placement", index % 2 == 0 ? "out_of_place" : "in_place");
    return row;
  }

  std::vector<CaseSpec> cases(std::size_t first_line, std::size_t lines) const {
    std::vector<CaseSpec> all;
    for (std::size_t index = 2 * first_line; index < 2 * (first_line + lines); ++index) {
      Row row = planned_row(index);
      all.push_back({row.benchmark, std::move(row.params), {{index, row.variant.name}}});
    }
    return all;
  }

  std::string reduction() const {
    if (command_.parameters.max_bytes <= most_bytes_) return "";
    return fmt::format("#\n# Reducing maxBytes to {} due to memory limitation\n", most_bytes_);
  }

  /// Returns why it did not reach its end, if it did not.
  std::string run_job(const JobSpec& spec, PerfTable& table) {
    std::string fault;
    std::array<Row, 2> placements;
    const auto add_row = [&](const RowReport& ended) {
      const LaunchReport& report = ended.report;
      Row& row = placements.at(ended.row % 2) = {planned_row(ended.row), report, {report}};
      // nccl-tests prints a time beside its count of wrong elements, so a wrong row keeps it too.
      if (!report.samples_us.empty()) row.launches = {report};
      if (is_broken(row.status) && row.launches.empty())
        fault = fmt::format("Test failure in {}: {}", describe(row), row.message);
      if (fault.empty() && ended.row % 2 == 1) table.add_line(placements);
    };
    const auto on_record = [&](JournalRecord record) {
      if (const auto* started = std::get_if<RanksStarted>(&record))
        table.add_ranks(started->placements, reduction());
      if (const auto* ended = std::get_if<CaseEnded>(&record); ended != nullptr && fault.empty())
        add_row(ended->reports.at(0));
    };
    const JobEnd end = cluster_.run_job(spec, {on_record, [&] { return fault.empty(); }});
    if (!fault.empty() || end.kind == JobEnd::Kind::done) return fault;
    if (end.kind == JobEnd::Kind::stopped) return "interrupted";
    return fmt::format("Test failure{}: {}",
                       end.row ? " in " + describe(planned_row(*end.row)) : "", end.message);
  }

  const PerfCommand& command_;
  Cluster& cluster_;
  Console& console_;
  std::pair<Plan, std::vector<Row>> plan_;
  std::int64_t most_bytes_;
  PerfLines lines_;
};

}  // namespace

std::vector<std::int64_t> sizes_of(const NcclParameters& steps) {
  const auto [first, last] = std::pair(steps.min_bytes, steps.max_bytes);
  const auto [step, factor] = std::pair(steps.step_bytes, steps.step_factor);
  if (first > last) throw Error("-b {} is above -e {}", format_size(first), format_size(last));
  if (first == last) return {first};
  if (factor <= 1 && (step == 0 || std::cmp_greater((last - first) / step, max_rows))) {
    throw Error("-b, -e and -i give more than {} sizes; use -f 2, or a larger step", max_rows);
  }
  std::vector<std::int64_t> sizes{first};
  while (factor > 1 ? sizes.back() <= last / factor : sizes.back() <= last - step) {
    // No factor leads away from 0.
    sizes.push_back(factor > 1 ? std::max<std::int64_t>(sizes.back() * factor, 1)
                               : sizes.back() + step);
  }
  return sizes;
}

int run_perf(const PerfCommand& command, EnclosingJob* enclosing) {
  // Scripts merge the two streams, and their parsers pass over comments.
  Console console("# ranksweep: ");
  for (const std::string& note : command.notes) console.note(note);
  Cluster cluster(command.spec, enclosing, console);
  PerfRun run(command, cluster, console);
  return command.dry_run ? run.show() : run.run();
}

}  // namespace ranksweep
