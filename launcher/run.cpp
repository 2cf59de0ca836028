// The `run` command: from options to an exit status.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "core/errors.hpp"
#include "launcher/commands.hpp"
#include "launcher/jobs/interruption.hpp"
#include "launcher/sweep/command_text.hpp"
#include "launcher/sweep/sweep.hpp"

namespace ranksweep {
namespace {

/// Sends all that is printed, by a benchmark's hooks too, to standard error. Returns the name that
/// the real standard output then has.
fs::path set_standard_output_aside() {
  const int aside = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  return fmt::format("/dev/fd/{}", aside);
}

int exit_status_of(const SweepOutcome& outcome, Console& console) {
  const std::vector<Row>& rows = outcome.results.rows;
  if (interrupting_signal() != 0) return exit_status::interrupted_by(interrupting_signal());
  if (std::ranges::any_of(rows, is_broken, &Row::status)) return exit_status::bad_result;
  if (const auto below = std::ranges::count_if(rows, is_below_floor); below > 0) {
    console.note(fmt::format("ranksweep: a floor is not met, in {}",
                             count_of(static_cast<std::size_t>(below), "row")));
    return exit_status::bad_result;
  }
  if (std::ranges::count(rows, Status::ok, &Row::status) == 0) {
    console.note("ranksweep: nothing could be measured");
    return exit_status::refused;
  }
  if (outcome.wrapper_failed) {
    console.note("ranksweep: the rows are measured, but the --wrap command failed");
    return exit_status::refused;
  }
  return outcome.results.complete && !outcome.floors_were_idle ? exit_status::ok
                                                               : exit_status::refused;
}

}  // namespace

int run_benchmarks(RunOptions options, EnclosingJob* enclosing) {
  if (options.json && is_standard_output(*options.json)) options.json = set_standard_output_aside();
  if (!options.dry_run || options.resume)
    options.history.emplace(options.selection.cache_directory);
  Console console;
  Cluster cluster(options.selection, options.job, enclosing, console);
  Plan plan = make_plan(options.selection, cluster.backend(), cluster.capacity(), console);
  const SweepOutcome outcome = run_sweep(options, plan, cluster, console);
  const Results& results = outcome.results;
  if (options.dry_run) {
    console.results(describe_dry_run(options, plan, results, cluster));
    return exit_status::ok;
  }
  if (const std::string text = repeat_commands(options, plan, results, cluster); !text.empty())
    console.note(text);
  if (!results.complete && outcome.can_be_resumed)
    console.note("to run the rest, repeat the command with --resume");
  return exit_status_of(outcome, console);
}

}  // namespace ranksweep
