#include "launcher/jobs/job.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "core/process.hpp"
#include "launcher/jobs/blame.hpp"

namespace ranksweep {
namespace {

using namespace std::chrono_literals;
using SteadyClock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// mpirun may need this long whatever --hang-timeout says of the cases.
constexpr Seconds least_start_time = 20s;
constexpr std::size_t quoted_lines = 12;

/// The last lines before byte `end`, or before the file's end.
std::string end_of_output(const fs::path& path, std::optional<std::streamoff> end) {
  // A rank that floods its output must not flood the result file.
  constexpr std::streamoff most = 4000;
  std::ifstream in(path, std::ios::binary | std::ios::ate);
  const std::streamoff last = std::max<std::streamoff>(0, end.value_or(in.tellg()));
  std::string tail(static_cast<std::size_t>(std::min(last, most)), '\0');
  in.seekg(last - std::ssize(tail)).read(tail.data(), std::ssize(tail));
  tail.resize(static_cast<std::size_t>(in.gcount()));
  return last_lines(tail, quoted_lines);
}

class Supervisor {
 public:
  Supervisor(Job& job, const JobSpec& spec, const JobOptions& options, const SecretValues& secrets,
             Console& console, const JobListener& listener)
      : job_(job),
        spec_(spec),
        options_(options),
        secrets_(secrets),
        console_(console),
        listener_(listener),
        ranks_(static_cast<std::size_t>(spec.world_size)),
        last_beat_(ranks_.size(), start_) {
    if (spec.prints_directly) outputs_.emplace_back("", mpirun_output_file(spec.directory));
    if (!options.verbose && !is_wrapped()) return;
    if (options.verbose)
      outputs_.emplace_back(name_of(options.launcher), mpirun_output_file(spec.directory));
    for (int rank = 0; rank < spec.world_size; ++rank) {
      outputs_.emplace_back(fmt::format("rank {}", rank), spec.output_file(rank));
    }
  }

  JobEnd run() {
    JobEnd end = watch();
    // mpirun wakes a stopped rank to end it, and what that rank then finishes includes the stall.
    trusts_journal_ = end.kind != JobEnd::Kind::hang && end.kind != JobEnd::Kind::out_of_time;
    job_.stop();
    while (!follow() && !job_.is_borrowed()) {
    }
    show_unfinished_lines();
    end.message = secrets_.hide_in_record(std::move(end.message));
    return end;
  }

 private:
  bool is_wrapped() const { return !options_.wrapper.empty(); }

  JobEnd watch() {
    for (;;) {
      const std::optional<int> status = follow();
      if (is_done_) return finish();
      const bool must_end = status || is_called_off_;
      // Less often with more ranks, whose states may each cost a request to a file server.
      if (!must_end && SteadyClock::now() < last_look_ + 50ms + ranks_.size() * 1ms) continue;

      look_at_ranks(status.has_value() && !job_.is_borrowed());
      if (const auto fault = blame_fault(ranks_)) return explain_fault(*fault);
      if (status && interrupting_signal() == 0) return explain_early_end(*status);
      if (must_end) return {JobEnd::Kind::stopped};
      if (auto overdue = check_deadlines()) return *overdue;
    }
  }

  /// All waiting is done here, so that rows are saved and shown meanwhile.
  std::optional<int> follow() {
    const std::optional<int> status = job_.wait(20ms);
    follow_files();
    is_called_off_ = !listener_.keep_going() || interrupting_signal() != 0;
    return status;
  }

  std::optional<int> await_end(Seconds patience) {
    for (const auto deadline = SteadyClock::now() + patience;;) {
      const std::optional<int> status = follow();
      if (status || is_called_off_ || SteadyClock::now() > deadline) return status;
    }
  }

  JobEnd finish() {
    // Nothing depends on MPI_Finalize, so one that hangs is cut short without a word.
    if (!job_.is_borrowed() && !is_wrapped()) await_end(5s);
    if (!is_wrapped()) return {};
    // A profiler writes its report once its rank has ended.
    if (await_end(Seconds(options_.hang_seconds)) || is_called_off_)
      return {JobEnd::Kind::done, join(first_of(start_errors()), "\n")};
    return {JobEnd::Kind::done,
            fmt::format("the --wrap command was stopped {:g} s after the ranks had finished; "
                        "--hang-timeout gives it longer",
                        options_.hang_seconds)};
  }

  void show(const std::string& tag, const std::string& line) {
    if (tag.empty()) return console_.results(secrets_.hide_in(line) + '\n');
    console_.note(fmt::format("[{}] {}", tag, secrets_.hide_in(line)));
  }

  void show_unfinished_lines() {
    for (auto& [tag, output] : outputs_) {
      if (const std::string rest = output.rest(); !rest.empty()) show(tag, rest);
    }
  }

  void follow_files() {
    for (auto& [tag, output] : outputs_) {
      for (const std::string& line : output.new_lines()) show(tag, line);
    }
    if (!trusts_journal_) return;
    for (const std::string& line : journal_.new_lines()) {
      JournalRecord record = parse_journal_record(line);
      is_done_ = std::holds_alternative<JobDone>(record);
      has_started_ = true;
      listener_.on_record(std::move(record));
      last_progress_ = SteadyClock::now();
    }
  }

  void look_at_ranks(bool all_are_gone) {
    const auto now = SteadyClock::now();
    // After a suspension of the whole job, ranks need time to show that they still run.
    if (now - std::exchange(last_look_, now) > 2s + ranks_.size() * 10ms) last_progress_ = now;
    for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
      RankView& view = ranks_[rank];
      const RankState before = view.state.value_or(RankState{});
      view.state = read_rank_state(spec_.state_file(static_cast<int>(rank)));
      if (!view.state) continue;
      view.state->is_gone = view.state->is_gone || all_are_gone;
      const RankState& state = *view.state;
      if (state.progress != before.progress || state.sync_points != before.sync_points)
        last_progress_ = now;
      if (state.beats != before.beats || state.pid != before.pid) last_beat_[rank] = now;
      view.is_silent =
          now - last_beat_[rank] > std::max<Seconds>(500ms, (now - last_progress_) / 2);
    }
  }

  std::optional<JobEnd> check_deadlines() const {
    const auto now = SteadyClock::now();
    if (const auto timeout = options_.timeout_seconds;
        timeout && now - start_ > Seconds(*timeout)) {
      // A shorter pause may be one long call, and its row deserves another try.
      const Seconds stall(std::max(1.0, std::min(*timeout, options_.hang_seconds) / 4));
      return explain_lateness(now - last_progress_ > stall);
    }
    const Seconds limit =
        std::max(Seconds(options_.hang_seconds), has_started_ ? 0s : least_start_time);
    if (now - last_progress_ <= limit) return std::nullopt;
    const std::string stalled = fmt::format("no progress for {:g} s: ", limit.count());
    const std::optional<Blame> hang = blame_hang(ranks_);
    if (!hang) return JobEnd{JobEnd::Kind::hang, stalled + "no rank has started" + mpirun_output()};
    return JobEnd{JobEnd::Kind::hang, stalled + hang->message + rank_output(hang->rank),
                  row_of(hang->state)};
  }

  JobEnd explain_lateness(bool has_stalled) const {
    JobEnd end{JobEnd::Kind::out_of_time,
               fmt::format("the launch ran past --timeout {:g} s", *options_.timeout_seconds)};
    if (const auto hang = has_stalled ? blame_hang(ranks_) : std::nullopt) {
      end.message += ": " + hang->message + rank_output(hang->rank);
      end.row = row_of(hang->state);
    } else if (const auto& state = ranks_.front().state) {
      end.message += fmt::format(", during {}", name_of(state->phase));
    }
    return end;
  }

  JobEnd explain_fault(const Blame& fault) {
    // Time to learn whether mpirun died first, or whether a signal is meant for all. A
    // borrowed job has little: it is about to be killed, this process included.
    const Ending ending = fault.state.ending;
    const bool is_borrowed = job_.is_borrowed();
    std::optional<int> status;
    const Seconds patience = is_wrapped() ? Seconds(options_.hang_seconds) : 3s;
    if (!is_borrowed || ending == Ending::terminated)
      status = await_end(is_borrowed ? 100ms : patience);

    if (ending == Ending::skipped) return {JobEnd::Kind::skip, fault.message, row_of(fault.state)};

    // A borrowed job's mpirun signals this process both for Ctrl-C and for a killed rank.
    const bool may_follow_signal =
        ending == Ending::terminated || (ending == Ending::none && !is_borrowed);
    if (may_follow_signal && interrupting_signal() != 0) return {JobEnd::Kind::stopped};
    if (status && WIFSIGNALED(*status) && !is_borrowed) {
      return {JobEnd::Kind::fault,
              fmt::format("{} during {}", how_it_ended(*status), name_of(fault.state.phase)),
              row_of(fault.state)};
    }
    // A rank that failed before it had a state took the blamed one with it.
    const bool all_started =
        std::ranges::all_of(ranks_, [](const RankView& view) { return view.state.has_value(); });
    if (status && !all_started && ending <= Ending::terminated) return explain_early_end(*status);
    const char* other_cause = is_wrapped() && ending == Ending::none
                                  ? "; a debugger also ends a rank that crashed so"
                                  : "";
    return {JobEnd::Kind::fault,
            fault.message + other_cause +
                (fault.is_certain ? rank_output(fault.rank) : mpirun_output()),
            row_of(fault.state)};
  }

  JobEnd explain_early_end(int status) const {
    const auto& state = ranks_.front().state;
    if (!state && job_.is_borrowed()) {
      return {JobEnd::Kind::fault, how_it_ended(status)};
    }
    return {JobEnd::Kind::fault, how_it_ended(status) + mpirun_output() + rank_output(0),
            state ? row_of(*state) : std::nullopt};
  }

  std::string how_it_ended(int status) const {
    const std::string_view who = job_.is_borrowed() ? "rank 0" : name_of(options_.launcher);
    if (WIFSIGNALED(status))
      return fmt::format("{} was ended by {}", who, describe_signal(WTERMSIG(status)));
    return fmt::format("{} ended early, with status {}", who, WEXITSTATUS(status));
  }

  static std::vector<std::string> first_of(std::vector<std::string> lines) {
    lines.resize(std::min(lines.size(), quoted_lines));
    return lines;
  }

  std::vector<std::string> mpirun_lines() const {
    return split(read_file_if_present(mpirun_output_file(spec_.directory)), '\n');
  }

  /// What ranks say of why they could not start, and of their wrappers.
  std::vector<std::string> start_errors() const {
    std::set<std::string> errors;
    for (std::string& line : mpirun_lines()) {
      if (line.starts_with(start_error_prefix)) errors.insert(std::move(line));
    }
    return {errors.begin(), errors.end()};
  }

  /// From its start: the cause comes first there, and pages of advice follow.
  std::string mpirun_output() const {
    // Where ranks say why they could not start, mpirun only adds that they did not.
    std::vector<std::string> lines = start_errors();
    if (lines.empty()) lines = mpirun_lines();
    std::erase_if(lines, [](const std::string& line) {
      return line.find_first_not_of('-') == std::string::npos;
    });
    return lines.empty() ? "" : "\n" + join(first_of(std::move(lines)), "\n");
  }

  std::string rank_output(int rank) const {
    const auto& state = ranks_[static_cast<std::size_t>(rank)].state;
    std::optional<std::streamoff> end;
    if (state && state->ending != Ending::none) end = state->output_bytes;
    const std::string text = end_of_output(spec_.output_file(rank), end);
    return text.empty() ? "" : fmt::format("\nthe last output of rank {}:\n{}", rank, text);
  }

  static std::optional<std::size_t> row_of(const RankState& state) {
    if (state.row == RankState::no_row) return std::nullopt;
    return static_cast<std::size_t>(state.row);
  }

  Job& job_;
  const JobSpec& spec_;
  const JobOptions& options_;
  const SecretValues& secrets_;
  Console& console_;
  const JobListener& listener_;

  const SteadyClock::time_point start_ = SteadyClock::now();
  SteadyClock::time_point last_progress_ = start_;
  SteadyClock::time_point last_look_ = start_;
  LineFollower journal_{spec_.journal_file()};
  std::vector<std::pair<std::string, LineFollower>> outputs_;
  std::vector<RankView> ranks_;
  std::vector<SteadyClock::time_point> last_beat_;
  bool has_started_ = false;
  bool trusts_journal_ = true;
  bool is_done_ = false;
  bool is_called_off_ = false;
};

}  // namespace

JobEnd supervise(Job& job, const JobSpec& spec, const JobOptions& options,
                 const SecretValues& secrets, Console& console, const JobListener& listener) {
  return Supervisor(job, spec, options, secrets, console, listener).run();
}

}  // namespace ranksweep
