#include "launcher/jobs/job.hpp"

#include <sys/wait.h>

#include <algorithm>

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/process.hpp"
#include "launcher/jobs/blame.hpp"
#include "launcher/jobs/job_output.hpp"
#include "worker/messages/rank_link.hpp"

namespace ranksweep {
namespace {

using namespace std::chrono_literals;
using SteadyClock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// mpirun may need this long whatever --hang-timeout says of the cases.
constexpr Seconds least_start_time = 20s;
/// Open MPI 5 drops or repeats standard input that it reads in full blocks, and 4 has lost some
/// too.
constexpr std::size_t most_input_for_mpirun = 4000;

class Supervisor {
 public:
  Supervisor(Job& job, const JobSpec& spec, const std::vector<ExpectedRank>& expected,
             const JobOptions& options, const SecretValues& secrets, Console& console,
             const JobListener& listener)
      : job_(job),
        spec_(spec),
        options_(options),
        secrets_(secrets),
        listener_(listener),
        output_(spec, options, secrets, console),
        ranks_(static_cast<std::size_t>(spec.world_size)),
        last_heard_(ranks_.size(), start_),
        last_beat_(ranks_.size(), start_) {
    for (std::size_t rank = 0; rank < std::min(ranks_.size(), expected.size()); ++rank) {
      ranks_[rank].expected_host = expected[rank].host;
      can_all_report_ = can_all_report_ && expected[rank].can_report;
    }
  }

  SupervisedJob run() {
    job_.channel.send(serialize(spec_));
    JobEnd end = watch();
    // mpirun wakes a stopped rank to end it, and what that rank then finishes includes the stall.
    trusts_journal_ = end.kind != JobEnd::Kind::hang && end.kind != JobEnd::Kind::out_of_time;
    job_.stop();
    while (!job_.is_borrowed() && !follow()) {
    }
    output_.show_unfinished_lines();
    end.message = secrets_.hide_in_record(std::move(end.message));
    return {std::move(end), output_.talkative_rank()};
  }

 private:
  bool is_wrapped() const { return !options_.wrapper.empty(); }

  JobEnd watch() {
    for (;;) {
      const std::optional<int> status = follow();
      if (is_done_) return finish();
      // Inside a job, mpirun signals this process both for Ctrl-C and for a rank that has died.
      look_at_ranks(job_.is_borrowed() ? interrupting_signal() != 0 : status.has_value());
      if (const auto fault = blame_fault(ranks_)) return explain_fault(*fault);
      if (status && interrupting_signal() == 0) return explain_early_end(*status);
      if (status || is_called_off_) return {JobEnd::Kind::stopped};
      if (auto overdue = check_deadlines()) return *overdue;
    }
  }

  /// All waiting is done here, so that rows are saved and shown meanwhile.
  std::optional<int> follow() {
    const bool is_sent = job_.channel.flush(job_.is_borrowed() ? SIZE_MAX : most_input_for_mpirun);
    const std::optional<int> status = job_.wait(is_sent ? 20ms : 1ms);
    output_.add_from_mpirun(job_.channel.receive(std::bind_front(&Supervisor::take, this),
                                                 status && !job_.is_borrowed()));
    is_called_off_ = !listener_.keep_going() || interrupting_signal() != 0;
    return status;
  }

  void take(int rank, MessageKind kind, const std::string& bytes) {
    // Inside a job, this rank may sit this world size out.
    if (rank < 0 || rank >= spec_.world_size) return;
    const std::optional<RankState>& state = ranks_[static_cast<std::size_t>(rank)].state;
    last_heard_[static_cast<std::size_t>(rank)] = SteadyClock::now();
    switch (kind) {
      case MessageKind::state: return take_state(rank, parse_rank_state(bytes));
      case MessageKind::output:
        return output_.add(rank, bytes, !state || state->ending <= Ending::finished);
      case MessageKind::journal: return take_journal(bytes);
      case MessageKind::receipt:
        last_progress_ = SteadyClock::now();
        return job_.channel.note_receipt(std::size_t(parse_integer(bytes).value_or(0)));
    }
  }

  void take_state(int rank, const RankState& state) {
    if (state.job != spec_.number) return;
    std::optional<RankState>& known = ranks_[static_cast<std::size_t>(rank)].state;
    const auto now = SteadyClock::now();
    if (!known || state.progress != known->progress || state.sync_points != known->sync_points)
      last_progress_ = now;
    if (!known || state.beats != known->beats) last_beat_[static_cast<std::size_t>(rank)] = now;
    known = state;
  }

  void take_journal(const std::string& bytes) {
    journal_ += bytes;
    if (bytes.find('\n') == std::string::npos) return;
    for (const std::string& line : take_lines(journal_)) {
      if (line.empty() || !trusts_journal_) continue;
      JournalRecord record = parse_journal_record(line);
      if (const auto* refusal = std::get_if<JobRefused>(&record))
        throw Error("{}", refusal->reason);
      if (const auto* kernels = std::get_if<KernelsWanted>(&record)) {
        send_kernels(kernels->wanted);
      } else {
        is_done_ = std::holds_alternative<JobDone>(record);
        has_started_ = true;
        listener_.on_record(std::move(record));
      }
      last_progress_ = SteadyClock::now();
    }
  }

  /// Only those of this job, whatever a rank asks for.
  void send_kernels(const std::vector<std::string>& wanted) {
    CacheEntries entries;
    for (const auto& [architecture, paths] : spec_.kernels) {
      for (const auto& [id, path] : paths) {
        if (std::ranges::binary_search(wanted, path)) entries[path] = read_file(path);
      }
    }
    job_.channel.send(serialize(std::move(entries)));
  }

  std::optional<int> await_end(Seconds patience) {
    for (const auto deadline = SteadyClock::now() + patience;;) {
      const std::optional<int> status = follow();
      if (status || is_called_off_ || SteadyClock::now() > deadline) return status;
    }
  }

  JobEnd finish() {
    // The other ranks' last output may still be on its way.
    const auto is_busy = [](const RankView& view) {
      return !view.state || view.state->ending == Ending::none;
    };
    for (const auto deadline = SteadyClock::now() + 2s;
         job_.is_borrowed() && can_all_report_ && !is_called_off_ &&
         std::ranges::any_of(ranks_, is_busy) && SteadyClock::now() < deadline;) {
      follow();
    }
    // Nothing depends on MPI_Finalize, so one that hangs is cut short without a word.
    if (!job_.is_borrowed() && !is_wrapped()) await_end(5s);
    if (!is_wrapped()) return {};
    // A profiler writes its report once its rank has ended.
    if (await_end(Seconds(options_.hang_seconds)) || is_called_off_)
      return {JobEnd::Kind::done, output_.start_errors()};
    return {JobEnd::Kind::done,
            fmt::format("the --wrap command was stopped {:g} s after the ranks had finished; "
                        "--hang-timeout gives it longer",
                        options_.hang_seconds)};
  }

  void look_at_ranks(bool is_job_over) {
    const auto now = SteadyClock::now();
    // After a suspension of the whole job, ranks need time to show that they still run.
    if (now - std::exchange(last_look_, now) > 2s + ranks_.size() * 10ms) last_progress_ = now;
    const Seconds few_beats = 4 * heartbeat_interval(spec_.job_size) + 100ms;
    const Seconds silence = std::max<Seconds>(few_beats, (now - last_progress_) / 2);
    for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
      RankView& view = ranks_[rank];
      const bool is_lost = !job_.is_borrowed() || now - last_heard_[rank] > few_beats + 1s;
      // A rank whose heartbeats are relayed may die before its first one has left its host.
      if (!view.state && job_.is_borrowed() && is_lost && can_all_report_ && has_started_)
        view.expected_host.copy(view.state.emplace().host, sizeof view.state->host - 1);
      if (!view.state || view.state->is_gone) continue;
      view.is_silent = now - last_beat_[rank] > silence;
      view.is_unheard = now - last_heard_[rank] > silence;
      if (is_job_over && is_lost) view.state->is_gone = view.is_unheard = true;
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
    const std::optional<Blame> hang = find_hang();
    if (!hang)
      return JobEnd{JobEnd::Kind::hang, stalled + "no rank has started" + output_.quote_mpirun()};
    return JobEnd{JobEnd::Kind::hang, stalled + hang->message + output_.quote_rank(hang->rank),
                  row_of(hang->state)};
  }

  std::optional<Blame> find_hang() const {
    const std::optional<RankState>& first = ranks_.front().state;
    if (can_all_report_ || !first) return blame_hang(ranks_);
    return Blame{
        0, *first,
        fmt::format("the ranks are stuck during {}. Which of them is to blame is not known, "
                    "since this MPI has no support for threads, by which they would report",
                    name_of(first->phase))};
  }

  JobEnd explain_lateness(bool has_stalled) const {
    JobEnd end{JobEnd::Kind::out_of_time,
               fmt::format("the launch ran past --timeout {:g} s", *options_.timeout_seconds)};
    if (const auto hang = has_stalled ? find_hang() : std::nullopt) {
      end.message += ": " + hang->message + output_.quote_rank(hang->rank);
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
    const bool was_ended = ending == Ending::terminated || !fault.is_certain;
    if (status && !all_started && was_ended) return explain_early_end(*status);
    const bool is_relayed = is_borrowed && spec_.spans_hosts;
    const char* other_cause = "";
    if (ending == Ending::none && is_wrapped()) {
      other_cause = "; a debugger also ends a rank that crashed so";
    } else if (ending == Ending::none && is_relayed && fault.state.exit_status) {
      other_cause = "; if a rank on another host died first, standard error names it";
    }
    return {JobEnd::Kind::fault,
            fault.message + other_cause +
                (fault.is_certain ? output_.quote_rank(fault.rank) : output_.quote_mpirun()),
            row_of(fault.state), fault.is_certain};
  }

  JobEnd explain_early_end(int status) const {
    const auto& state = ranks_.front().state;
    if (!state && job_.is_borrowed()) {
      return {JobEnd::Kind::fault, how_it_ended(status)};
    }
    // A rank that never started has most to say.
    int quoted = output_.talkative_rank().value_or(0);
    for (int rank = spec_.world_size - 1; rank >= 0; --rank) {
      if (!ranks_[std::size_t(rank)].state && !output_.quote_rank(rank).empty()) quoted = rank;
    }
    return {JobEnd::Kind::fault,
            how_it_ended(status) + output_.quote_mpirun() + output_.quote_rank(quoted),
            state ? row_of(*state) : std::nullopt};
  }

  std::string how_it_ended(int status) const {
    const std::string_view who = job_.is_borrowed() ? "rank 0" : name_of(options_.launcher);
    if (WIFSIGNALED(status))
      return fmt::format("{} was ended by {}", who, describe_signal(WTERMSIG(status)));
    return fmt::format("{} ended early, with status {}", who, WEXITSTATUS(status));
  }

  static std::optional<std::size_t> row_of(const RankState& state) {
    if (state.row == RankState::no_row) return std::nullopt;
    return static_cast<std::size_t>(state.row);
  }

  Job& job_;
  const JobSpec& spec_;
  const JobOptions& options_;
  const SecretValues& secrets_;
  const JobListener& listener_;
  JobOutput output_;

  const SteadyClock::time_point start_ = SteadyClock::now();
  SteadyClock::time_point last_progress_ = start_;
  SteadyClock::time_point last_look_ = start_;
  /// The start of a record whose end has yet to come.
  std::string journal_;
  std::vector<RankView> ranks_;
  std::vector<SteadyClock::time_point> last_heard_;
  std::vector<SteadyClock::time_point> last_beat_;
  bool can_all_report_ = true;
  bool has_started_ = false;
  bool trusts_journal_ = true;
  bool is_done_ = false;
  bool is_called_off_ = false;
};

}  // namespace

SupervisedJob supervise(Job& job, const JobSpec& spec, const std::vector<ExpectedRank>& ranks,
                        const JobOptions& options, const SecretValues& secrets, Console& console,
                        const JobListener& listener) {
  return Supervisor(job, spec, ranks, options, secrets, console, listener).run();
}

}  // namespace ranksweep
