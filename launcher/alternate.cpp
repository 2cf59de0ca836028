#include "launcher/alternate.hpp"

#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <iostream>
#include <memory>

#include "analysis/input/input.hpp"
#include "analysis/report/display.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/process.hpp"
#include "core/summary.hpp"

namespace ranksweep {
namespace {

/// While it lives, a signal that would end this process goes to the running launch instead, which
/// can then stop its ranks before we clean up.
class SignalRelay {
 public:
  SignalRelay() {
    sigemptyset(&watched_);
    for (const int number : {SIGINT, SIGTERM, SIGQUIT, SIGPIPE, SIGCHLD})
      sigaddset(&watched_, number);
    struct sigaction hangup {};
    sigaction(SIGHUP, nullptr, &hangup);
    const bool under_nohup = hangup.sa_handler == SIG_IGN;
    if (!under_nohup) sigaddset(&watched_, SIGHUP);
    // Left ignored by our parent, it would discard the children's statuses.
    std::signal(SIGCHLD, SIG_DFL);
    pthread_sigmask(SIG_BLOCK, &watched_, &previous_);
  }
  SignalRelay(const SignalRelay&) = delete;
  SignalRelay& operator=(const SignalRelay&) = delete;
  ~SignalRelay() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

  int wait_for_launch(pid_t child) {
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
      const int number = sigwaitinfo(&watched_, nullptr);
      if (number < 0 || number == SIGCHLD) continue;
      if (received_ == 0) received_ = number;
      kill(child, number == SIGPIPE ? SIGTERM : number);
    }
    return shell_status(status);
  }

  int received() const { return received_; }

 private:
  sigset_t watched_{};
  sigset_t previous_{};
  int received_ = 0;
};

void require_usable(const Alternation& plan) {
  for (const std::string& executable : plan.executables) {
    if (!find_program(executable)) {
      throw Error("cannot run {}: no such executable (one in this directory needs ./)", executable);
    }
  }
  for (const std::string& argument : plan.run_arguments) {
    const std::string option = argument.substr(0, argument.find('='));
    if (option == "--json" || option == "--launches") {
      throw Error("ab takes {} itself: put it before the --", option);
    }
    if (option == "--resume" || option == "--dry-run") {
      throw Error("{} makes no sense for ab, which measures every launch afresh", option);
    }
  }
}

/// The launch's own messages are shown only if it gives no results.
std::optional<Results> launch_once(const std::string& executable, const Alternation& plan,
                                   const fs::path& directory, SignalRelay& relay) {
  const fs::path result = directory / "launch.json";
  const fs::path messages = directory / "launch.log";
  fs::remove(result);
  Command command{.words = {executable, "run"}, .detached = true};
  command.words.insert(command.words.end(), plan.run_arguments.begin(), plan.run_arguments.end());
  command.words.insert(command.words.end(), {"--json", result.string()});
  const std::unique_ptr<FILE, int (*)(FILE*)> log(std::fopen(messages.c_str(), "we"), std::fclose);
  if (!log) throw_file_error("write", messages);
  command.errors = fileno(log.get());

  const int status = relay.wait_for_launch(spawn(command));
  if (relay.received() != 0) return std::nullopt;
  if (status > exit_status::bad_result || !fs::exists(result)) {
    throw Error("{} ended with status {} and no results:\n{}", executable, status,
                join(printable_lines(last_lines(read_file(messages), 20)), "\n"));
  }
  std::ifstream in = open_for_reading(result);
  return read_input(in, "the result of " + executable, fs::file_size(result), {}).results;
}

void merge_launch(Results& total, Results launch) {
  if (total.rows.empty()) {
    total = std::move(launch);
    return;
  }
  total.complete &= launch.complete;
  std::map<std::string, std::size_t> places;
  for (const Row& row : total.rows) places.emplace(row_identity(row), places.size());
  for (Row& row : launch.rows) {
    const auto place = places.find(row_identity(row));
    if (place == places.end()) {
      total.rows.push_back(std::move(row));
      continue;
    }
    // A row that fails in one launch of ten is broken, however well the others go.
    Row& kept = total.rows[place->second];
    if (is_broken(kept.status) || (kept.status != Status::ok && !is_broken(row.status))) continue;
    if (row.status == Status::ok && row.launches.empty()) {
      throw Error("a launch has no samples for {}", printable(describe(row)));
    }
    const SummaryOptions options{shown_statistic(total, kept)};
    add_launch(kept, std::move(row), options);
  }
}

}  // namespace

AlternatedResults alternate(const Alternation& plan) {
  require_usable(plan);
  SignalRelay relay;
  const TemporaryDirectory directory(variable("TMPDIR").value_or("/tmp"));
  AlternatedResults results;
  for (int turn = 0; turn < 2 * plan.launches; ++turn) {
    const auto side = static_cast<std::size_t>((turn + 1) / 2 % 2);
    std::cerr << fmt::format("launch {} of {}: {} build\n", turn + 1, 2 * plan.launches,
                             side == 0 ? "old" : "new");
    auto launch = launch_once(plan.executables.at(side), plan, directory.path(), relay);
    if (!launch) return {.signal = relay.received()};
    merge_launch(results.sides.at(side), std::move(*launch));
  }
  return results;
}

}  // namespace ranksweep
