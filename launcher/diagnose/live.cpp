#include <algorithm>
#include <deque>

#include "analysis/report/display.hpp"
#include "core/errors.hpp"
#include "core/process.hpp"
#include "launcher/diagnose/diagnose.hpp"
#include "launcher/jobs/enclosing_job.hpp"
#include "launcher/jobs/hosts.hpp"
#include "launcher/output/checkpoint.hpp"

namespace ranksweep {
namespace {

/// Each is a launcher and an mpirun on this host.
constexpr std::size_t most_at_once = 64;

void require_builtin_benchmarks() {
  for (const char* name : {"copy", "gemm", "all_reduce", "p2p"}) {
    if (std::ranges::count(benchmarks(), name, &BenchmarkDefinition::name) == 0)
      throw Error("a live diagnosis needs the built-in benchmarks; run `ranksweep diagnose`");
  }
}

/// Those that are known before any host is looked at.
TextByName settings_of(const LiveOptions& live) {
  Results results{.settings = {{"sizes", live.is_short ? "ci" : "full"},
                               {"arguments", shell_quoted(without_secrets(live.spec.command))}}};
  results.settings.merge(without_per_job_variables(variables_that_bear_on_results()));
  return without_secrets(std::move(results)).settings;
}

std::vector<HostSlots> hosts_of(const LiveOptions& live) {
  return live.spec.job.hosts.empty() ? slurm_hosts() : live.spec.job.hosts;
}

std::string diagnosis_description(const LiveOptions& live) {
  std::string text = "diagnose " + description_of({}, settings_of(live));
  for (const HostSlots& host : hosts_of(live)) text += " " + host.name;
  return text;
}

/// Each group has sweeps of its own, so that none can stop or stall another.
class LiveCluster {
 public:
  explicit LiveCluster(const DiagnoseOptions& options)
      : options_(options),
        checkpoint_({options.json, History(options.live.spec.selection.cache_directory),
                     options.live.resume},
                    diagnosis_description(options.live), console_) {
    std::vector<HostSlots> hosts = hosts_of(options.live);
    if (hosts.empty()) hosts = {{host_name()}};
    most_ranks_ = options.live.spec.job.ranks_per_host;
    for (const auto& [name, slots] : hosts) {
      names_.push_back(name);
      if (slots) most_ranks_ = std::min(*slots, most_ranks_.value_or(*slots));
    }
    // So that a map which has none of the hosts is refused before they are tested.
    std::vector untested{outcome_of_group(names_, true, Health::ok, "")};
    options.host_map.apply(untested);
  }

  ClusterDiagnosis diagnose() {
    try {
      begin();
      // Until the end, hosts go by the names that they are reached under.
      const HealthCriteria criteria{options_.criteria.threshold, options_.criteria.min_bandwidths};
      investigate(names_, criteria, options_.live.wants_all_pairs,
                  [&](const Round& round) { return hold(round); });
      record_.complete = true;
    } catch (const Interrupted&) {
      if (checkpoint_.file() && !record_.runs.empty())
        console_.note("to go on, repeat the command with --resume");
    }
    ClusterDiagnosis diagnosis = save(true);
    checkpoint_.note_place_in_history();
    return diagnosis;
  }

 private:
  using Clock = std::chrono::steady_clock;

  /// Looks at the hosts, and takes over the runs of an earlier diagnosis.
  void begin() {
    console_.begin_stage("looking at " + count_of(names_.size(), "host"));
    look_at_hosts(names_);
    choose_shape();
    record_.settings = {{"build", build_id()},
                        {"backend", std::string(name_of(shape_.backend))},
                        {"hosts", join(names_, ",")},
                        {"ranks_per_node", std::to_string(shape_.ranks)}};
    record_.settings.merge(settings_of(options_.live));
    if (!checkpoint_.has_earlier_run()) return;
    LiveRecord earlier = load_live_record(checkpoint_.file()->path());
    checkpoint_.require_same(earlier.settings, record_.settings);
    record_.runs = std::move(earlier.runs);
  }

  /// `take` is given each sweep as it ends, and says whether the job's next one is to follow.
  void run_jobs(std::vector<std::deque<SweepSpec>> jobs, std::size_t at_once,
                const std::function<bool(ChildSweeps::Ended, bool is_last)>& take) {
    const auto start = [&](std::size_t job) {
      children_.start(job, jobs[job].front());
      jobs[job].pop_front();
    };
    for (std::size_t next = 0; children_.running() > 0 || next < jobs.size();) {
      while (next < jobs.size() && children_.running() < at_once) start(next++);
      console_.progress(next - children_.running(), jobs.size(), "groups");
      ChildSweeps::Ended ended = children_.wait();
      const std::size_t job = ended.number;
      if (take(std::move(ended), jobs[job].empty()) && !jobs[job].empty()) start(job);
    }
  }

  void look_at_hosts(const HostNameList& hosts) {
    std::vector<std::deque<SweepSpec>> jobs;
    for (const std::string& host : hosts) jobs.push_back({look_at(host, options_.live.spec)});
    run_jobs(std::move(jobs), most_at_once, [&](ChildSweeps::Ended ended, bool /*is_last*/) {
      const std::string& host = hosts[ended.number];
      if (ended.results) {
        gpus_[host] = gpus_in(*ended.results);
      } else {
        errors_[host] =
            observations_of_sweep(std::move(ended), {host}, false, shape_).front().message;
      }
      return false;
    });
  }

  /// By the commonest number of GPUs, so that a host that has lost one stands out.
  void choose_shape() {
    if (gpus_.empty())
      throw Error("no host could be tested; {}: {}", names_.front(), errors_.at(names_.front()));
    std::map<int, int, std::greater<>> hosts_with;
    for (const auto& [host, gpus] : gpus_) {
      if (gpus > 0) ++hosts_with[gpus];
    }
    if (hosts_with.empty()) {
      shape_ = {Backend::host, most_ranks_.value_or(1)};
      return;
    }
    const int usual = std::ranges::max_element(hosts_with, {}, [](const auto& entry) {
                        return entry.second;
                      })->first;
    shape_ = {Backend::cuda, std::min(usual, most_ranks_.value_or(usual))};
  }

  /// Empty if the host can be tested.
  std::string why_untestable(const std::string& host) const {
    if (!gpus_.contains(host)) return errors_.at(host);
    const int gpus = gpus_.at(host);
    if (shape_.backend == Backend::host || gpus >= shape_.ranks) return "";
    return fmt::format("it has {}, and the others have {}", count_of(std::size_t(gpus), "GPU"),
                       shape_.ranks);
  }

  std::vector<Observation> hold(const Round& round) {
    const auto key_of = [&](const HostNameList& group) {
      const std::string name =
          round.is_together ? format_hosts(group) + " together" : join(group, ",");
      return fmt::format("{} #{}", name, ++tries_[name]);
    };
    std::vector<std::string> keys;
    std::ranges::transform(round.groups, std::back_inserter(keys), key_of);
    ++rounds_;
    std::vector<std::size_t> due;
    HostNameList unseen;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (record_.runs.contains(keys[i])) continue;
      due.push_back(i);
      const std::string& host = round.groups[i].front();
      if (rounds_ > 1 && !why_untestable(host).empty()) unseen.push_back(host);
    }
    if (!due.empty()) {
      console_.begin_stage(
          fmt::format("round {}: {} ({})", rounds_, round.title, count_of(due.size(), "group")));
      look_at_hosts(unseen);
      measure(round, keys, due);
      if (rounds_ == 1) require_some_host_alive();
      if (Clock::now() >= next_save_) save(false);
    }
    std::vector<Observation> seen;
    for (const std::string& key : keys)
      std::ranges::copy(record_.runs.at(key), std::back_inserter(seen));
    return seen;
  }

  /// Or a missing compiler would have the whole cluster drained.
  void require_some_host_alive() const {
    const auto is_dead = [](const auto& run) { return run.second.front().health == Health::dead; };
    if (names_.size() == 1 || !std::ranges::all_of(record_.runs, is_dead)) return;
    const Observation& first = record_.runs.begin()->second.front();
    throw Error("every host fails, so the cause is likely the set-up; {}: {}",
                first.ends.front().host, first.message);
  }

  void measure(const Round& round, const std::vector<std::string>& keys,
               const std::vector<std::size_t>& due) {
    const auto finish = [&](std::size_t group, std::vector<Observation> seen) {
      if (const Observation& first = seen.front(); first.health != Health::ok)
        console_.note(
            printable(fmt::format("{}: {}", format_hosts(round.groups[group]), first.message)));
      record_.runs[keys[group]] = std::move(seen);
    };
    std::vector<std::size_t> groups;
    std::vector<std::deque<SweepSpec>> jobs;
    std::vector<std::vector<Observation>> found;
    for (const std::size_t group : due) {
      const HostNameList& hosts = round.groups[group];
      if (std::string reason = hosts.size() == 1 ? why_untestable(hosts.front()) : "";
          !reason.empty()) {
        finish(group, {outcome_of_group(hosts, false, Health::dead, std::move(reason))});
        continue;
      }
      const std::vector<SweepSpec> sweeps =
          sweeps_for(hosts, round.is_together, shape_, options_.live);
      groups.push_back(group);
      jobs.emplace_back(sweeps.begin(), sweeps.end());
      found.push_back({outcome_of_group(hosts, round.is_together, Health::ok, "")});
    }
    run_jobs(std::move(jobs), round.is_in_turn ? 1 : most_at_once,
             [&](ChildSweeps::Ended ended, bool is_last) {
               const std::size_t group = groups[ended.number];
               std::vector<Observation>& all = found[ended.number];
               std::vector<Observation> seen = observations_of_sweep(
                   std::move(ended), round.groups[group], round.is_together, shape_);
               const bool has_failed = !seen.empty() && seen.front().health != Health::ok;
               if (has_failed) all.clear();
               std::ranges::move(seen, std::back_inserter(all));
               if (has_failed || is_last) finish(group, std::move(all));
               return !has_failed;
             });
  }

  ClusterDiagnosis save(bool is_last) {
    const Clock::time_point start = Clock::now();
    ClusterDiagnosis diagnosis = diagnose_observations(record_.observations(), options_, names_);
    if (!record_.complete)
      diagnosis.notes.emplace_back(
          "It was interrupted, so suspects may not have been tried again.");
    if (shape_.backend == Backend::host)
      diagnosis.notes.emplace_back("These are CPU ranks and MPI, not GPUs and NCCL.");
    if (!record_.runs.empty())
      checkpoint_.save([&](std::ostream& out) { write_diagnosis_json(out, diagnosis, &record_); },
                       is_last);
    // So that saving stays a small part of the time, however large the cluster.
    next_save_ = Clock::now() + 10 * (Clock::now() - start);
    return diagnosis;
  }

  const DiagnoseOptions& options_;
  Console console_;
  Checkpoint checkpoint_;
  ChildSweeps children_;
  std::vector<std::string> names_;
  /// Of the hosts that could be looked at.
  std::map<std::string, int> gpus_;
  TextByName errors_;
  std::optional<int> most_ranks_;
  HostShape shape_;
  LiveRecord record_;
  std::map<std::string, int> tries_;
  int rounds_ = 0;
  Clock::time_point next_save_;
};

}  // namespace

ClusterDiagnosis diagnose_live(const DiagnoseOptions& options) {
  refuse_inside_job("diagnose");
  require_builtin_benchmarks();
  return LiveCluster(options).diagnose();
}

}  // namespace ranksweep
