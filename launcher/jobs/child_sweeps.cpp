#include "launcher/jobs/child_sweeps.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "analysis/input/input.hpp"
#include "analysis/report/display.hpp"
#include "core/errors.hpp"
#include "core/process.hpp"
#include "core/program.hpp"
#include "core/results_file.hpp"
#include "launcher/jobs/cluster.hpp"
#include "launcher/sweep/sweep.hpp"

namespace ranksweep {
namespace {

SweepOutcome run_and_save(const SweepSpec& spec, const fs::path& result_file) {
  Console console;
  Cluster cluster(spec, nullptr, console);
  Sweep sweep(spec, cluster, console);
  SweepOutcome outcome;
  if (spec.launches > 0) {
    sweep.prepare();
    outcome = sweep.run();
  }
  save_results(result_file, sweep.results());
  return outcome;
}

}  // namespace

int run_child_sweep(const Arguments& arguments) {
  if (arguments.size() != 1) throw Error("{} is not for use by hand", child_sweep_command);
  fs::path file = arguments.front();
  const SweepSpec spec = parse_sweep_spec(read_file(file));
  // It may hold secrets, and a parent that is killed leaves its folder behind.
  fs::remove(file);
  SweepOutcome outcome;
  try {
    outcome = run_and_save(spec, file.replace_extension("json"));
  } catch (const std::exception& error) {
    outcome = {exit_status::refused, spec.secrets().hide_in(error.what())};
  }
  append_to_file(file.replace_extension("error"),
                 outcome.job_error.empty() ? outcome.reason : outcome.job_error,
                 Durability::buffered);
  return outcome.exit_status;
}

ChildSweeps::ChildSweeps() : directory_(temporary_folder()) {
  defer_interruptions();
  // Left ignored by our parent, it would discard the children's statuses.
  std::signal(SIGCHLD, SIG_DFL);
}

ChildSweeps::~ChildSweeps() { end_all(SIGTERM); }

fs::path ChildSweeps::file(std::size_t number, const char* extension) const {
  return directory_.path() / fmt::format("{}.{}", number, extension);
}

void ChildSweeps::start(std::size_t number, const SweepSpec& spec) {
  append_to_file(file(number, "spec"), serialize(spec), Durability::buffered);
  spawn_child(number,
              this_program().command({child_sweep_command, fs::absolute(file(number, "spec"))}));
}

void ChildSweeps::start(std::size_t number, Arguments words) {
  words.insert(words.end(), {"--json", file(number, "json")});
  spawn_child(number, std::move(words));
}

void ChildSweeps::spawn_child(std::size_t number, Arguments words) {
  // Detached, so that a terminal's Ctrl-C reaches it once, through `wait`.
  numbers_[spawn({.words = std::move(words),
                  .log = file(number, "log"),
                  .detached = true,
                  .dies_with_parent = true})] = number;
}

void ChildSweeps::end_all(int signal) {
  for (const auto& [child, number] : numbers_) kill(child, signal);
  for (const auto& [child, number] : numbers_) TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  numbers_.clear();
}

ChildSweeps::Ended ChildSweeps::wait() {
  for (; interrupting_signal() == 0; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    for (const auto& [child, number] : numbers_) {
      int status = 0;
      if (waitpid(child, &status, WNOHANG) != 0)
        return collect(numbers_.extract(child).mapped(), shell_status(status));
    }
  }
  end_all(interrupting_signal() == SIGPIPE ? SIGTERM : interrupting_signal());
  throw Interrupted{};
}

ChildSweeps::Ended ChildSweeps::collect(std::size_t number, int exit_status) const {
  std::string error = read_file_if_present(file(number, "error"));
  if (error.empty()) error = last_lines(read_file_if_present(file(number, "log")), 20);
  Ended ended{number, exit_status, {}, join(printable_lines(error), "\n")};
  if (const fs::path result = file(number, "json"); fs::exists(result)) {
    std::ifstream in = open_for_reading(result);
    ended.results = read_input(in, "the result of a launch", fs::file_size(result), {}).results;
  }
  for (const char* extension : {"spec", "json", "error", "log"})
    fs::remove(file(number, extension));
  return ended;
}

}  // namespace ranksweep
