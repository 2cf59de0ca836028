#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <sstream>

#include <fmt/format.h>

#include "analysis/report/display.hpp"
#include "analysis/report/formats.hpp"
#include "analysis/report/notes.hpp"
#include "analysis/report/terminal_report.hpp"
#include "core/errors.hpp"
#include "core/program.hpp"
#include "launcher/commands.hpp"
#include "launcher/jobs/cluster.hpp"
#include "launcher/output/command_files.hpp"
#include "launcher/output/console.hpp"
#include "launcher/output/result_store.hpp"
#include "launcher/output/row_sink.hpp"
#include "launcher/sweep/precompile.hpp"
#include "launcher/sweep/sweep.hpp"
#include "launcher/sweep/variants.hpp"

namespace ranksweep {
namespace {

/// Prints a running sweep: a table case by case, and any other format at the end.
class LiveReport final : public RowSink {
 public:
  LiveReport(const Results& results, const ReportStyle& style, Console& console)
      : results_(results), style_(style), console_(console) {
    if (style.format != Format::table) return;
    table_.emplace(results, style.columns);
    early_table_.emplace(results, style.columns);
    console.results(banner(results));
  }

  /// A case is not ready before its last launch, so its results so far go to standard error. A
  /// terminal shows the latest cases in place, and a log gets each case once.
  void case_changed(CaseRows rows, bool is_finished) override {
    if (!early_table_ || is_finished) return;
    if (console_.is_terminal()) return console_.preview(early_table_->lines_up_to(rows.first));
    const auto lacks_first = [](const Row& row) { return row.status == Status::planned; };
    if (std::ranges::any_of(std::span(results_.rows).subspan(rows.first, rows.count),
                            lacks_first) ||
        !shown_early_.insert(rows.first).second)
      return;
    const std::string lines = early_table_->case_lines(rows.first, rows.count);
    for (const std::string& line : printable_lines(lines)) {
      if (!line.empty()) console_.note("so far | " + line);
    }
  }

  void case_ready(CaseRows rows) override {
    console_.preview("");
    if (table_) console_.results(table_->case_lines(rows.first, rows.count));
  }

  void finish() override {
    std::ostringstream rest;
    if (!table_) write_report(rest, results_, style_);
    console_.results(table_ ? table_->summary() : rest.str());

    if (const std::string notes = problems_beside(results_, style_.format); !notes.empty()) {
      console_.note(notes);
    }
    // Only now is it known which metrics the benchmarks have.
    ColumnChooser chooser(results_, style_.columns);
    for (const Row& row : results_.rows) chooser.consider(row);
    if (const std::string why = chooser.error(); !why.empty()) console_.note(why);
  }

 private:
  const Results& results_;
  const ReportStyle& style_;
  Console& console_;
  std::optional<TerminalReport> table_;
  std::optional<TerminalReport> early_table_;
  /// The first row of each case.
  std::set<std::size_t> shown_early_;
};

// Commands for the user to copy into a shell. None holds a secret's value.

constexpr std::size_t most_repeat_commands = 10;

bool is_shell_name(const std::string& name) {
  return std::isdigit(static_cast<unsigned char>(name.front())) == 0 &&
         std::ranges::all_of(name,
                             [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

/// A secret is left for the shell to fill in, from the variable of its name.
std::string quoted_assignment(const std::string& name, const std::string& value,
                              const SecretValues& secrets) {
  if (!is_shell_name(name)) return shell_quoted(secrets.hide_in(std::vector{name + "=" + value}));
  if (is_secret_name(name) || secrets.hide_in(value) != value)
    return fmt::format("{0}=\"${0}\"", name);
  return name + "=" + shell_quoted({value});
}

std::string quoted_command(const Command& command, const SecretValues& secrets) {
  std::string assignments;
  bool needs_env = false;
  for (const auto& [name, value] : command.variables) {
    assignments += quoted_assignment(name, value, secrets) + " ";
    needs_env = needs_env || !is_shell_name(name);
  }
  return (needs_env ? "env " : "") + assignments + shell_quoted(secrets.hide_in(command.words));
}

std::string repeat_command(const Sweep& sweep, std::size_t index,
                           const std::vector<std::string>& repeated_flags) {
  const Plan& plan = sweep.plan();
  const Row& row = sweep.results().rows[index];
  const PlannedVariant& variant = plan.variants[index];
  const PlannedCase& planned = plan.cases[variant.case_index];
  const PlannedJob& job = plan.jobs[planned.job];
  const SecretValues secrets = sweep.spec().secrets();
  std::vector<std::string> words = this_program().typed_words;
  if (words.empty()) words = {sweep.spec().command.front()};
  words.insert(words.end(), {"run", row.benchmark});
  const auto add = [&](const char* flag, const std::string& value) {
    words.insert(words.end(), {flag, value});
  };
  const Build& build = variant.chosen.build;
  add("--variant", variant.chosen.id.text());
  for (const fs::path& directory : build.kernel_directories)
    add("--kernel-dir", build.label + "=" + directory.string());
  if (!build.library.path.empty()) add("--nccl-lib", build.label + "=" + build.library.path);
  add("--num-gpu", std::to_string(job.world_size));
  for (const auto& [name, value] : planned.axis_values) {
    // --set cannot say these, which are therefore among the axis's own values.
    const std::string text = value.text();
    if (!text.empty() && text.find(',') == std::string::npos)
      add("--set", fmt::format("{}={}", name, text));
  }
  add("--backend", row.backend);

  std::vector<KernelSpec> kernels;
  for (const std::size_t kernel : variant.kernels) kernels.push_back(plan.kernels[kernel].spec);
  const std::vector<fs::path>& directories = sweep.spec().selection.kernel_directories;
  const auto files = overridden_files(directories, kernels, parse_name<Backend>(row.backend));
  for (std::size_t i = 0; i < directories.size(); ++i) {
    if (!files[i].empty()) add("--kernel-dir", directories[i]);
  }
  words.insert(words.end(), repeated_flags.begin(), repeated_flags.end());
  std::ranges::copy(this_program().own_flags, std::back_inserter(words));

  std::string text = shell_quoted(secrets.hide_in(std::move(words)));
  for (const auto& [name, value] : job.variables)
    text += " --env " + quoted_assignment(name, value, secrets);
  return text;
}

/// The rows, the kernels, and the commands that would start the ranks.
std::string describe_dry_run(const Sweep& sweep, const Cluster& cluster) {
  const Plan& plan = sweep.plan();
  const Results& results = sweep.results();
  std::string text = fmt::format("{}:\n", count_of(results.rows.size(), "row"));
  for (const Row& row : results.rows) {
    const std::string outcome = row.status == Status::planned
                                    ? ""
                                    : fmt::format(" ({} {})", name_of(row.status), row.message);
    text += fmt::format("  {}\n", printable(describe(row) + outcome));
  }
  const auto will_run = [&](std::size_t row) {
    return results.rows[row].status == Status::planned;
  };
  const std::set<std::string> architectures = cluster.architectures();
  text += fmt::format("\nkernels, for {}:\n", join({architectures.begin(), architectures.end()}));
  for (const PlannedKernel& kernel : needed_kernels(plan, cluster.backend(), will_run))
    text += "  " + printable(kernel.id()) + "\n";

  if (!cluster.can_relaunch()) return text + "\ncommands: none, since the ranks are running\n";
  text += "\ncommands:\n";
  const SecretValues secrets = sweep.spec().secrets();
  for (const PlannedJob& job : plan.jobs)
    text +=
        "  " + quoted_command(cluster.command_for(job.world_size, job.variables), secrets) + "\n";
  return text;
}

/// For the first row of each failure, the command that runs it alone. Each command ends in
/// `repeated_flags`. Empty if no row is broken.
std::string repeat_commands(const Sweep& sweep, const std::vector<std::string>& repeated_flags,
                            const Cluster& cluster) {
  const std::vector<Row>& rows = sweep.results().rows;
  std::size_t broken = 0;
  std::string commands;
  std::set<std::string_view> causes;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    if (is_broken(rows[index].status) && causes.insert(failure_cause(rows[index].message)).second &&
        ++broken <= most_repeat_commands)
      commands += "\n  " + repeat_command(sweep, index, repeated_flags);
  }
  if (broken == 0 || !this_program().can_be_repeated) return "";
  const std::string which = broken > most_repeat_commands
                                ? fmt::format("one of the first {} bad rows", most_repeat_commands)
                                : "a bad row";
  return fmt::format("to run {} alone{}:{}", which,
                     cluster.can_relaunch() ? "" : ", behind the same mpirun, srun or torchrun",
                     commands);
}

/// Sends all that is printed, by a benchmark's hooks too, to standard error. Returns the name that
/// the real standard output then has.
fs::path set_standard_output_aside() {
  const int aside = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  return fmt::format("/dev/fd/{}", aside);
}

}  // namespace

int run_benchmarks(const RunOptions& options, EnclosingJob* enclosing) {
  OutputPlace place{options.json, History(options.spec.selection.cache_directory), options.resume,
                    options.dry_run};
  if (options.json && is_standard_output(*options.json)) place.json = set_standard_output_aside();
  Console console;
  Cluster cluster(options.spec, enclosing, console);
  Sweep sweep(options.spec, cluster, console);
  if (options.json) require_outputs({options.json}, sweep.input_files());
  ResultStore store(place, options.retry, sweep.results(), console);
  if (options.dry_run) {
    if (!store.is_resumed()) store.finish();
    console.results(describe_dry_run(sweep, cluster));
    return exit_status::ok;
  }

  sweep.prepare();
  LiveReport report(sweep.results(), options.report, console);
  const SweepOutcome outcome = sweep.run({&store, &report});
  store.note_place_in_history();
  if (const std::string text = repeat_commands(sweep, options.repeated_flags, cluster);
      !text.empty())
    console.note(text);
  if (!sweep.results().complete && store.can_be_resumed())
    console.note("to run the rest, repeat the command with --resume");
  if (!outcome.reason.empty()) console.note("ranksweep: " + outcome.reason);
  return outcome.exit_status;
}

}  // namespace ranksweep
