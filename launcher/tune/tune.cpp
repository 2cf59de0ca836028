#include "launcher/tune/tune.hpp"

#include <algorithm>
#include <iostream>

#include "analysis/report/display.hpp"
#include "core/errors.hpp"
#include "core/hash.hpp"
#include "core/process.hpp"
#include "launcher/jobs/cluster.hpp"
#include "launcher/jobs/enclosing_job.hpp"
#include "launcher/output/checkpoint.hpp"
#include "launcher/output/command_files.hpp"

namespace ranksweep {
namespace {

constexpr double raced_case_seconds = 0.2;
constexpr std::size_t screening_samples = 4;
/// Of a problem's time, what screening may take. The rest is for what must follow.
constexpr double screening_share = 0.5;

std::vector<OptionalText> outputs_of(const TuneOptions& options) {
  std::vector<OptionalText> outputs{options.json, options.html};
  for (const Export& wanted : options.exports) outputs.emplace_back(wanted.path);
  return outputs;
}

bool exports_to(const TuneOptions& options, ExportKind kind) {
  return std::ranges::count(options.exports, kind, &Export::kind) > 0;
}

/// Ends the search of a table that --time-budget leaves no time to begin.
struct BudgetSpent {};

class Tuner {
 public:
  Tuner(const TuneOptions& options, Console& console)
      : options_(options), console_(console), cluster_(options.spec, nullptr, console) {
    const Sweep whole(options.spec, cluster_, console);
    problems_ = problems_in(whole, options);
    require_exportable_candidates();
    require_outputs(outputs_of(options), whole.input_files());
    tuning_ = {.environment = whole.results().environment, .settings = whole.results().settings};
  }

  std::string describe() const {
    std::string text;
    for (const auto& [problem, benchmark, ranks, values] : problems_) {
      text += fmt::format("{}: {} at {}\n", printable(problem.subject.title()),
                          count_of(problem.candidates.size(), "candidate"),
                          count_of(problem.sizes.size(), "size"));
      for (const Candidate& candidate : problem.candidates)
        text += "  " + printable(candidate.name()) + '\n';
    }
    return text;
  }

  /// Returns the exit status, unless a signal has come.
  int tune_all() {
    Checkpoint& checkpoint = checkpoint_.emplace(
        OutputPlace{options_.json, History(options_.spec.selection.cache_directory),
                    options_.resume},
        "tune " + description_of(tuning_.environment, tuning_.settings) + describe(), console_);
    if (checkpoint.has_earlier_run()) {
      earlier_ = load_tuning(checkpoint.file()->path());
      checkpoint.require_same(conditions_of(earlier_.environment, earlier_.settings),
                              conditions_of(tuning_.environment, tuning_.settings));
      for (const PlannedProblem& planned : problems_) require_no_narrower(planned.problem);
      tuning_.steps = std::move(earlier_.steps);
      tuning_.environment.ranks = std::move(earlier_.environment.ranks);
    }
    int status = exit_status::ok;
    tuning_.complete = true;
    for (std::size_t i = 0; i < problems_.size(); ++i) {
      const std::size_t earlier_rules = tuning_.rules.size();
      if (!tune(problems_[i], problems_.size() - i)) {
        status = exit_status::refused;
      } else if (tuning_.rules.size() == earlier_rules) {
        status = std::max(status, exit_status::bad_result);
      }
    }
    if (!tuning_.complete && checkpoint.file())
      console_.note("to go on, repeat the command with --resume");
    if (has_measured_ || interrupting_signal() == 0) save(true);
    checkpoint.note_place_in_history();
    return status;
  }

  const Tuning& tuning() const { return tuning_; }

 private:
  using Clock = std::chrono::steady_clock;

  /// Drops those that `--algorithm all` stands for, and refuses any other.
  void keep_to_safe_open_mpi_candidates(PlannedProblem& planned) const {
    TuningProblem& problem = planned.problem;
    std::set<std::string> named{""};
    const auto add = [&](const std::string& name) {
      named.insert(lower_case(replace_all(name, "-", "_")));
    };
    std::ranges::for_each(options_.spec.selection.algorithms, add);
    if (planned.benchmark->variants)
      std::ranges::for_each(*planned.benchmark->variants, add, &VariantId::label);
    std::erase_if(problem.candidates, [&](const Candidate& candidate) {
      const std::string why = why_unsafe_in_open_mpi({problem.subject, 0, 0, candidate.variant()});
      if (!why.empty() && named.contains(candidate.id.label))
        throw Error("--export open-mpi cannot take {}: {}", problem.subject.title(), why);
      return !why.empty();
    });
  }

  /// Before hours are spent: as if each candidate had won.
  void require_exportable_candidates() {
    Tuning any;
    for (PlannedProblem& planned : problems_) {
      TuningProblem& problem = planned.problem;
      if (exports_to(options_, ExportKind::open_mpi) && cluster_.backend() == Backend::host)
        keep_to_safe_open_mpi_candidates(planned);
      for (const Candidate& own : problem.candidates) {
        any.rules.push_back({problem.subject, 0, 0, own.variant(), own.config, own.name()});
        // NCCL has yet to count them.
        any.rules.back().nccl_nodes = 1;
      }
    }
    for (const Export& wanted : options_.exports) require_exportable(wanted.kind, any);
  }

  /// Only a launch shows whether NCCL tells its count, so the first one is the earliest to refuse.
  void require_nccl_nodes(const TuningProblem& problem, const Results& results) const {
    const auto row = std::ranges::find(results.rows, Status::ok, &Row::status);
    if (row == results.rows.end() || row->nccl_nodes || nccl_nodes_of({problem.subject}, tuning_))
      return;
    throw Error(
        "--export nccl-plugin cannot take {}: it needs the number of nodes from NCCL's log; unset "
        "NCCL_DEBUG and NCCL_DEBUG_FILE, and give the groups of a --split the same number of nodes",
        problem.subject.title());
  }

  /// A table that is tuned again replaces the earlier one, so it must cover as much.
  void require_no_narrower(const TuningProblem& problem) const {
    for (const TuningCurve& curve : earlier_.curves) {
      if (curve.title() != problem.subject.title()) continue;
      std::string missing;
      for (const std::int64_t size : curve.sizes) {
        if (!std::ranges::binary_search(problem.sizes, size))
          missing = format_params({{curve.axis, size}});
      }
      if (std::ranges::count(problem.candidates, curve.name, &Candidate::name) == 0)
        missing = curve.name;
      if (missing.empty()) continue;
      throw Error(
          "cannot resume {}: its rules for {} were tuned with {}, which this command leaves out; "
          "include that, or give another --json",
          checkpoint_->file()->path().string(), printable(curve.title()), printable(missing));
    }
  }

  double seconds_left() const {
    return options_.budget_seconds.value_or(HUGE_VAL) -
           std::chrono::duration<double>(Clock::now() - start_).count();
  }

  /// False if it was not finished.
  bool tune(const PlannedProblem& planned, std::size_t problems_left) {
    const std::string title = planned.problem.subject.title();
    const double share = seconds_left() / static_cast<double>(problems_left);
    const double late = options_.budget_seconds ? seconds_left() - screening_share * share : 0;
    bool is_first_step = true;
    const TrialRunner runner{
        [&](const std::vector<Trial>& trials, Effort effort, const std::string& purpose) {
          const std::string key = key_of(planned.problem, trials, effort);
          if (tuning_.steps.contains(key)) return tuning_.steps.at(key);
          // One table is always finished, so that any budget gets somewhere.
          if (is_first_step && has_measured_ && seconds_left() <= 0) throw BudgetSpent{};
          console_.note(printable(fmt::format("{}: {}", title, purpose)));
          const TrialTimings& timings = tuning_.steps[key] =
              run_trials(planned, trials, effort, std::exchange(is_first_step, false));
          has_measured_ = true;
          save(false);
          return timings;
        },
        [&] { return !is_first_step && seconds_left() < late; },
        [&](std::size_t candidate, SizeRange range) {
          return planned.accepts(candidate, range, options_.spec.selection, cluster_, console_);
        }};
    const auto leave_unfinished = [&](const char* why) {
      tuning_.notes.push_back(fmt::format("{}: {}", title, why));
      tuning_.complete = false;
    };
    try {
      if (!search_rules(planned.problem, runner, tuning_))
        leave_unfinished("--time-budget cut the search short");
      return true;
    } catch (const BudgetSpent&) {
      leave_unfinished("not tuned, as --time-budget ran out");
    } catch (const Interrupted&) {
      leave_unfinished("not tuned, as it was interrupted");
    }
    return false;
  }

  /// The search may ask for one trial again, to learn more, so earlier steps count too.
  std::string key_of(const TuningProblem& problem, const std::vector<Trial>& trials,
                     Effort effort) {
    std::vector<std::string> parts{problem.subject.title(), std::to_string(int(effort))};
    for (const auto& [size, candidates] : trials) {
      parts.push_back(std::to_string(size));
      for (const std::size_t candidate : candidates)
        parts.push_back(problem.candidates[candidate].name());
    }
    const std::string asked = digest_of_parts(parts);
    return fmt::format("{}.{}", asked, times_asked_[asked]++);
  }

  TrialTimings run_trials(const PlannedProblem& planned, const std::vector<Trial>& trials,
                          Effort effort, bool is_first) {
    throw_if_interrupted();
    SweepSpec spec = options_.spec;
    spec.on_failure = OnFailure::drop_variant;
    spec.method.max_seconds = spec.method.max_seconds.value_or(raced_case_seconds);
    if (effort != Effort::confirm) spec.launches = 1;
    if (effort == Effort::check) spec.method.samples = 1;
    if (effort == Effort::screen) {
      spec.method.samples = screening_samples;
      spec.method.check = false;
    }
    spec.selection = planned.select(spec.selection, trials);
    Sweep sweep(std::move(spec), cluster_, console_);
    if (is_first) sweep.prepare();
    sweep.run();
    const Results& results = sweep.results();
    throw_if_interrupted();
    if (!results.complete) throw Error("a launch could not be finished, for the reason above");

    std::vector<RankPlacement>& ranks = tuning_.environment.ranks;
    if (std::ranges::count(ranks, planned.job_size, &RankPlacement::world_size) == 0)
      std::ranges::copy(results.environment.ranks, std::back_inserter(ranks));
    if (exports_to(options_, ExportKind::nccl_plugin)) require_nccl_nodes(planned.problem, results);
    TrialTimings timings;
    for (const PlannedCase& trial : sweep.plan().cases)
      timings.push_back(
          timings_of(std::span(results.rows).subspan(trial.rows.first, trial.rows.count)));
    return timings;
  }

  void save(bool is_last) {
    Tuning whole = with_earlier_tables(tuning_, earlier_);
    whole.complete = whole.complete && is_last;
    checkpoint_->save([&](std::ostream& out) { write_tuning(out, whole); }, is_last);
  }

  const TuneOptions& options_;
  Console& console_;
  Clock::time_point start_ = Clock::now();
  Cluster cluster_;
  std::vector<PlannedProblem> problems_;
  Tuning tuning_;
  /// What --resume found in the file.
  Tuning earlier_;
  std::optional<Checkpoint> checkpoint_;
  std::map<std::string, int> times_asked_;
  bool has_measured_ = false;
};

}  // namespace

Export Export::parse(const std::string& text) {
  const std::size_t equals = text.find('=');
  const std::string kind = text.substr(0, equals);
  if (replace_all(lower_case(kind), "_", "-") == "nccl-tuner") {
    throw Error(
        "--export nccl-tuner is gone, since NCCL's example plugin cannot leave a call to NCCL. Use "
        "--export nccl-plugin=tuner.c, then `cc -shared -fPIC -o tuner.so tuner.c`, and run your "
        "program with NCCL_TUNER_PLUGIN=$PWD/tuner.so");
  }
  if (equals == std::string::npos || equals + 1 == text.size())
    throw Error(
        "bad value '{}' for --export; valid: python, cpp, open-mpi or nccl-plugin, and =FILE",
        text);
  return {parse_name<ExportKind>(kind), text.substr(equals + 1)};
}

void write_exports(const std::vector<Export>& exports, const Tuning& tuning) {
  for (const auto& [kind, path] : exports) {
    if (tuning.rules.empty()) throw Error("there is no rule to export");
    require_exportable(kind, tuning);
    write_with_backup(path, OutputKind::exported_rules, [&, kind = kind](std::ostream& out) {
      for (const std::string& note : write_export(out, kind, tuning))
        std::cerr << printable(note) << '\n';
    });
  }
}

int run_tune(const TuneOptions& options) {
  refuse_inside_job("tune");
  const std::vector<OptionalText> outputs = outputs_of(options);
  require_outputs(outputs, {});

  Console console;
  Tuner tuner(options, console);
  if (options.dry_run) {
    console.results(tuner.describe());
    return exit_status::ok;
  }
  const int status = tuner.tune_all();
  stream_beside(outputs) << options.render(tuning_document(tuner.tuning(), "", Medium::text));
  if (options.html)
    write_page(*options.html, tuning_document(tuner.tuning(), "Tuning", Medium::page));
  if (interrupting_signal() != 0) return exit_status::interrupted_by(interrupting_signal());
  if (!tuner.tuning().rules.empty()) write_exports(options.exports, tuner.tuning());
  return status;
}

}  // namespace ranksweep
