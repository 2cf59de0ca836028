#include "launcher/jobs/watchdog.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <climits>
#include <csignal>

#include "core/errors.hpp"
#include "core/program.hpp"
#include "core/secrets.hpp"
#include "launcher/jobs/blame.hpp"
#include "worker/messages/frames.hpp"
#include "worker/resources/rank.hpp"

namespace ranksweep {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Writes lines so that mpirun cannot tear them. It forwards whatever one read of a pipe gives it,
/// up to PIPE_BUF bytes, so the pipe never holds more than one write of whole lines.
class Uplink {
 public:
  void connect(int descriptor) {
    descriptor_ = descriptor;
    struct stat facts {};
    is_pipe_to_mpirun_ =
        descriptor == STDERR_FILENO && fstat(descriptor, &facts) == 0 && S_ISFIFO(facts.st_mode);
  }
  bool is_connected() const { return descriptor_ >= 0; }
  std::size_t backlog() const { return lines_.size() - sent_; }
  /// Whether the reader has taken everything.
  bool is_drained() const { return backlog() == 0 && !has_unread(); }
  void queue(const std::string& lines) { lines_ += lines; }

  /// Writes what it can without waiting, and says whether that was anything.
  bool flush() {
    const std::size_t before = backlog();
    while (backlog() > 0 && is_connected() && !has_unread()) {
      const std::string_view batch = std::string_view(lines_).substr(sent_, PIPE_BUF);
      const auto count = write(descriptor_, batch.data(), batch.rfind('\n') + 1);
      if (count < 0 && errno == EAGAIN) break;
      sent_ = count > 0 ? sent_ + static_cast<std::size_t>(count) : lines_.size();
    }
    if (sent_ >= backlog()) lines_.erase(0, std::exchange(sent_, 0));
    return backlog() < before;
  }

 private:
  bool has_unread() const {
    int unread = 0;
    return is_pipe_to_mpirun_ && ioctl(descriptor_, FIONREAD, &unread) == 0 && unread > 0;
  }

  int descriptor_ = -1;
  bool is_pipe_to_mpirun_ = false;
  std::string lines_;
  std::size_t sent_ = 0;
};

/// What one read gives. It is empty at the end, and if there is nothing yet.
std::string read_some(int descriptor) {
  std::array<char, 1 << 16> bytes;
  const auto count = read(descriptor, bytes.data(), bytes.size());
  return {bytes.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
}

class Watchdog {
 public:
  Watchdog(int rank, const std::string& rank_variable, Starter starter, bool is_wrapped)
      : rank_(rank), is_wrapped_(is_wrapped), frames_(rank) {
    page_ = RankPage{};
    page_.starter = starter;
    page_.orders = orders_.file().number();
    page_.output = output_.file().number();
    page_.journal = journal_.write_end();
    if (rank != 0) doubt_of_rank(rank_variable, rank).copy(page_.doubt, sizeof page_.doubt - 1);
    page_.shows_output = is_wrapped_;
    if (!is_inside_job()) uplink_.connect(STDERR_FILENO);
    fcntl(journal_.read_end(), F_SETFL, O_NONBLOCK);

    std::signal(SIGCHLD, SIG_DFL);
    std::signal(SIGPIPE, SIG_IGN);
    sigset_t watched;
    sigemptyset(&watched);
    for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) sigaddset(&watched, signal);
    sigprocmask(SIG_BLOCK, &watched, nullptr);
    signals_ = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
  }

  int run(Arguments command) {
    // Inside a job, what a rank prints before it has joined goes where the user can see it.
    const int output = is_inside_job() ? -1 : page_.output;
    child_ = spawn({.words = std::move(command),
                    .variables = {{watchdog_variable, page_file_.path()}},
                    .output = is_inside_job() ? STDOUT_FILENO : output,
                    .errors = output,
                    .dies_with_parent = true});
    while (!status_) {
      await_event();
      if (int status = 0; waitpid(child_, &status, WNOHANG) == child_) status_ = status;
      report();
      end_rank_if_due();
    }
    const int status = finish(shell_status(*status_));
    // Open MPI 4 cuts the pause before its SIGKILL short as soon as one of its processes ends, and
    // the launcher needs that pause to report.
    if (page_.starter == Starter::mpi_launcher && asked_to_end_ && rank_ != 0)
      std::this_thread::sleep_for(1s);
    // Open MPI 4's daemon leaves its folder if it loses mpirun after its ranks have ended.
    if (const auto folder = variable("OMPI_MCA_orte_jobfam_session_dir"); folder && is_cut_off_) {
      std::error_code ignored;
      fs::remove_all(*folder, ignored);
    }
    return status;
  }

 private:
  bool is_inside_job() const { return page_.starter != Starter::ranksweep; }

  void await_event() {
    nap_ = uplink_.flush() ? 50us : std::min<Clock::duration>(nap_ * 2, 50ms);
    const Clock::duration patience = uplink_.backlog() > 0 ? nap_ : 100ms;
    const timespec timeout{0, std::chrono::nanoseconds(patience).count()};
    std::array<pollfd, 3> events{
        {{signals_, POLLIN, 0}, {input_, POLLIN, 0}, {journal_.read_end(), POLLIN, 0}}};
    if (ppoll(events.data(), events.size(), &timeout, nullptr) == 0) stalled_ += patience;

    for (signalfd_siginfo received{}; read(signals_, &received, sizeof received) > 0;) {
      if (received.ssi_signo != SIGCHLD) ask_to_end(static_cast<int>(received.ssi_signo));
    }
    if (events[1].revents != 0) {
      const std::string orders = read_some(input_);
      if (orders.empty()) input_ = -1;
      orders_.file().write(orders.empty() ? "\n" : orders);
      if (!is_inside_job()) send(MessageKind::receipt, std::to_string(orders.size()));
    }
  }

  void ask_to_end(int signal) {
    if (asked_to_end_) return;
    asked_to_end_ = Clock::now();
    ending_signal_ = signal;
    if (!status_) kill(child_, signal == SIGINT ? SIGINT : SIGTERM);
  }

  /// The launcher ends a job that hangs, but it cannot reach a host that is cut off.
  void end_rank_if_due() {
    const auto patience = (compile_patience + 2) * page_.hang_seconds * 1s + 10s;
    const bool is_working = sent_.job != 0 && sent_.ending != Ending::finished;
    if (!is_working) stalled_ = {};
    // Inside a job, the inbox goes when the launcher does.
    const bool is_abandoned = uplink_file_ && !page_.is_relayed && access(page_.uplink, F_OK) != 0;
    is_cut_off_ = is_cut_off_ || stalled_ > patience;
    if (is_working && (is_cut_off_ || is_abandoned)) ask_to_end(SIGTERM);
    if (!status_ && asked_to_end_ && Clock::now() > *asked_to_end_ + 2s) kill(child_, SIGKILL);
  }

  RankState current_state() const {
    // The rank writes `job` and `ending` after what belongs to them, so they are read first.
    const auto job = std::atomic_ref(page_.state.job).load();
    const Ending ending = std::atomic_ref(page_.state.ending).load();
    RankState state = page_.state;
    state.job = job;
    state.ending = ending;
    state.is_gone = status_.has_value();
    if (state.is_gone && ending == Ending::none && asked_to_end_) {
      state.ending = Ending::terminated;
      state.signal = ending_signal_;
      state.output_bytes = INT64_MAX;
    } else if (status_ && ending == Ending::none && !is_wrapped_) {
      if (WIFSIGNALED(*status_)) state.signal = WTERMSIG(*status_);
      if (WIFEXITED(*status_)) state.exit_status = WEXITSTATUS(*status_);
    }
    return state;
  }

  void report() {
    std::string journal;
    for (std::string more; !(more = read_some(journal_.read_end())).empty();) journal += more;
    const RankState state = current_state();
    if ((state.job != 0 || !journal.empty()) && is_inside_job() && page_.uplink[0] != '\0' &&
        !uplink_file_ && access(page_.uplink, W_OK) == 0) {
      uplink_.connect(
          uplink_file_.emplace(page_.uplink, O_WRONLY | O_APPEND | O_NONBLOCK).number());
    }
    if (state.progress != sent_.progress || state.sync_points != sent_.sync_points) stalled_ = {};
    const bool is_news = state.job != sent_.job || state.ending != sent_.ending || state.is_gone;
    const bool is_due = Clock::now() >= next_heartbeat_ && uplink_.backlog() == 0;
    if (is_news || is_due || !journal.empty()) send_output_and(state);
    send(MessageKind::journal, journal);
  }

  /// The launcher quotes what came before an ending, and not Open MPI's stack trace after it.
  void send_output_and(const RankState& state) {
    const std::int64_t start = output_.taken();
    const std::string output = output_.take();
    std::size_t before = output.size();
    if (state.ending != Ending::none)
      before = std::min(before, std::size_t(std::max<std::int64_t>(state.output_bytes - start, 0)));
    send_output(std::string_view(output).substr(0, before));
    if (state.job != 0) send(MessageKind::state, serialize(state));
    send_output(std::string_view(output).substr(before));
    sent_ = state;
    // A little early, since this is only looked at every 100 ms.
    next_heartbeat_ = Clock::now() + heartbeat_interval(page_.job_size) - 10ms;
  }

  void send_output(std::string_view bytes) {
    if (!page_.shows_output)
      bytes.remove_prefix(bytes.size() - std::min(bytes.size(), quoted_bytes));
    send(MessageKind::output, bytes);
  }

  void send(MessageKind kind, std::string_view bytes) {
    if (uplink_.is_connected()) uplink_.queue(frames_.lines_for(kind, bytes));
  }

  int finish(int status) {
    const bool has_finished = sent_.job != 0 && sent_.ending == Ending::finished;
    if (is_wrapped_ && !asked_to_end_) note_end_of_wrapper(status, has_finished);
    // mpirun drops what it has not read when a process fails. But it may have stopped reading.
    for (auto last_written = Clock::now(); !uplink_.is_drained();) {
      if (uplink_.flush()) last_written = Clock::now();
      if (Clock::now() > last_written + 2s) break;
      std::this_thread::sleep_for(100us);
    }
    const bool was_idle = is_inside_job() && sent_.job == 0;
    // On any other status, mpirun would kill the wrappers that are still writing their reports.
    if (is_wrapped_ && has_finished) return exit_status::ok;
    if (has_finished) return status;
    if (was_idle) return status == 0 ? exit_status::ok : exit_status::refused;
    if (is_inside_job() && !asked_to_end_) announce_fault();
    return std::max(status, exit_status::bad_result);
  }

  /// A rank that a debugger kills leaves no word, so this tells it from those that mpirun kills.
  void note_end_of_wrapper(int status, bool has_finished) {
    if (sent_.ending != Ending::none && !(has_finished && status != 0)) return;
    const char* when = has_finished     ? "after the rank had finished"
                       : sent_.job != 0 ? "before the rank had finished"
                                        : "before the rank had started";
    uplink_.queue(fmt::format("{}{}: the --wrap command of rank {} ended with status {} {}\n",
                              start_error_prefix, host_name(), rank_, status, when));
  }

  /// The end of this process ends the job and its launcher, which first needs time to report.
  void announce_fault() {
    // MPI's relay ends with the rank that runs it.
    if (page_.is_relayed && access(page_.uplink, F_OK) != 0) {
      const std::string fault =
          fmt::format("rank {} on {} {}", rank_, sent_.host, what_ended(sent_));
      fmt::print(stderr, "ranksweep: {}\n", SecretValues(all_variables(), {}).hide_in(fault));
    }
    const auto end = Clock::now() + 3s + 4 * heartbeat_interval(page_.job_size);
    while (!asked_to_end_ && Clock::now() < end) await_event();
  }

  int rank_;
  bool is_wrapped_;
  Descriptor page_file_;
  RankPage& page_ = map_page(page_file_);
  Spool orders_;
  Spool output_;
  Pipe journal_;
  int input_ = rank_ == 0 ? STDIN_FILENO : -1;
  int signals_ = -1;

  pid_t child_ = 0;
  std::optional<int> status_;
  std::optional<Clock::time_point> asked_to_end_;
  int ending_signal_ = 0;
  /// The sum of waits, and not a difference of times, so that a job may be suspended.
  Clock::duration stalled_{};
  bool is_cut_off_ = false;

  FrameWriter frames_;
  Uplink uplink_;
  std::optional<Descriptor> uplink_file_;
  RankState sent_;
  Clock::time_point next_heartbeat_;
  Clock::duration nap_ = 50us;
};

}  // namespace

std::string doubt_of_rank(std::string_view rank_variable, int rank) {
  return fmt::format(
      "{} says that this is rank {} of a job. If that is left from an earlier job, unset it{}",
      rank_variable, rank,
      rank_variable.starts_with("SLURM") ? "; else start it with srun --mpi=pmix" : "");
}

Arguments watched_rank_command(Starter starter, const char* rank_variable,
                               const std::string& wrapper, const fs::path& executable) {
  const Program& program = this_program();
  // One word that is never empty, since mpirun may drop an empty one.
  Arguments words{program.words.empty() ? executable : program.helper, watchdog_command,
                  fmt::format("{},{},{}", static_cast<int>(starter), rank_variable, wrapper)};
  std::ranges::copy(program.command({worker_command}, executable), std::back_inserter(words));
  return words;
}

int watch_rank(const Arguments& arguments) {
  const Arguments options = split(arguments.size() > 1 ? arguments.front() : "", ',');
  if (options.size() < 3) throw Error("{} is not for use by hand", watchdog_command);
  const auto rank = parse_integer(variable(options[1].c_str()).value_or(""));
  if (!rank) throw Error("{} is not set; is this the mpirun of another MPI library?", options[1]);

  const std::string wrapper =
      replace_all(arguments.front().substr(options[0].size() + options[1].size() + 2), "%r",
                  std::to_string(*rank));
  Arguments command(arguments.begin() + 1, arguments.end());
  if (!wrapper.empty())
    command.insert(command.begin(), {"/bin/sh", "-c", wrapper + R"( "$@")", "sh"});
  const auto starter = static_cast<Starter>(parse_integer(options[0]).value_or(0));
  return Watchdog(static_cast<int>(*rank), options[1], starter, !wrapper.empty())
      .run(std::move(command));
}

}  // namespace ranksweep
