#include "launcher/run.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "core/errors.hpp"
#include "launcher/jobs/command_text.hpp"
#include "launcher/output/command_files.hpp"
#include "launcher/output/live_report.hpp"
#include "launcher/output/result_store.hpp"

namespace ranksweep {
namespace {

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
