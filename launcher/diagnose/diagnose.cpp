#include "launcher/diagnose/diagnose.hpp"

#include <algorithm>
#include <iostream>
#include <set>

#include "analysis/report/display.hpp"
#include "analysis/text.hpp"
#include "core/errors.hpp"
#include "core/process.hpp"
#include "core/secrets.hpp"

namespace ranksweep {
namespace {

/// Reads a file at a time, so that only what was observed stays in memory.
class FileObservations {
 public:
  explicit FileObservations(const DiagnoseOptions& options) : options_(options) {}

  void read(const std::string& path) {
    const std::size_t first = observations.size();
    try {
      read_or_throw(path);
    } catch (const Error& error) {
      errors.emplace_back(error.what());
    }
    for (Observation& seen : std::span(observations).subspan(first)) {
      seen.file = path;
      if (!seen.message.empty()) seen.message = secrets_.hide_in(std::move(seen.message));
    }
  }

  std::vector<Observation> observations;
  /// Those of runs that could not be used.
  HostNameList other_hosts;
  /// One for each file that could not be used, in whole or in part.
  std::vector<std::string> errors;
  HintUse hint_use;

 private:
  void read_or_throw(const std::string& path) {
    const std::size_t first = observations.size();
    const auto keep = [&](std::vector<Observation> seen) {
      std::ranges::move(seen, std::back_inserter(observations));
      return !seen.empty();
    };
    const auto expect = [&](const RankPlacement& place) {
      other_hosts.push_back(options_.host_map.node_of(place.host, path, place.node.value_or("")));
    };
    std::string error;
    std::optional<AnyInput> input =
        open_runs(path, options_.hints, hint_use, [&](const LoggedRun& run) {
          if (keep(observations_in(run))) return;
          std::ranges::for_each(run.ranks, expect);
          const RunContext& context = run.table.context;
          std::ranges::copy(context.failed_hosts, std::back_inserter(other_hosts));
          if (error.empty() && !context.excuse.empty())
            error = fmt::format("{}: a run is ignored, since its hosts are not at fault: {}", path,
                                printable(secrets_.hide_in(run.table.failure_line)));
          if (error.empty()) error = run.error;
        });
    if (!error.empty()) throw Error("{}", error);
    if (const auto* file = input ? std::get_if<JsonFile>(&*input) : nullptr;
        file != nullptr && file->format == FileFormat::diagnosis) {
      keep(live_record_from(*file).observations());
    } else if (input) {
      const Results results = require_rows(std::move(*input)).results;
      keep(observations_in(results));
      const std::vector<RankPlacement>& ranks = results.environment.ranks;
      for (const std::string& host : results.environment.hosts) {
        const auto place = std::ranges::find(ranks, host, &RankPlacement::host);
        expect(place != ranks.end() ? *place : RankPlacement{.host = host});
      }
    }
    if (observations.size() == first) throw Error("{} names no host, or has no bandwidth", path);
  }

  const DiagnoseOptions& options_;
  SecretValues secrets_{all_variables(), {}};
};

/// `warnings` are left for the caller, so that they follow the verdict.
ClusterDiagnosis diagnose_files(const std::vector<std::string>& files,
                                const DiagnoseOptions& options, std::string& warnings) {
  constexpr std::size_t most_warnings = 10;
  FileObservations found(options);
  for (const std::string& file : files) found.read(file);
  found.hint_use.require_some_use();
  for (std::size_t i = 0; i < std::min(found.errors.size(), most_warnings); ++i)
    warnings += wrapped("warning: left out: " + found.errors[i]);
  if (found.observations.empty()) {
    if (files.size() == 1) throw Error("{}", found.errors.front());
    std::cerr << warnings;
    throw Error("none of the files could be used");
  }
  mark_silent_crashes(found.observations);
  const HealthCriteria& criteria = options.criteria;
  if (criteria.baseline && criteria.expected_hosts.empty())
    std::ranges::copy(criteria.baseline->hosts, std::back_inserter(found.other_hosts));
  ClusterDiagnosis diagnosis =
      diagnose_observations(std::move(found.observations), options, found.other_hosts);
  if (!found.errors.empty()) {
    diagnosis.notes.push_back(fmt::format(
        "{} of {} could not be used, in whole or in part.{}", found.errors.size(),
        count_of(files.size(), "file"),
        criteria.expected_hosts.empty() ? " --expect shows whether a host is missing." : ""));
  }
  if (options.json)
    write_with_backup(*options.json, OutputKind::diagnosis,
                      [&](std::ostream& out) { write_diagnosis_json(out, diagnosis, nullptr); });
  return diagnosis;
}

}  // namespace

ClusterDiagnosis diagnose_observations(std::vector<Observation> observations,
                                       const DiagnoseOptions& options,
                                       const HostNameList& other_hosts) {
  HealthCriteria criteria = options.criteria;
  const HostMap& map = options.host_map;
  const HostMap::PodNames pods = map.apply(observations);
  drop_copies(observations);
  // A pod that ran gets its verdict under the name of its node.
  std::erase_if(criteria.expected_hosts,
                [&](const std::string& host) { return pods.with_node.contains(host); });
  // A scheduler knows a host by its short name, and a log may have its full one.
  std::set<std::string> short_names;
  for (const Observation& seen : observations) {
    for (const Endpoint& end : seen.ends)
      short_names.insert(end.host.substr(0, end.host.find('.')));
  }
  std::erase_if(criteria.expected_hosts,
                [&](const std::string& host) { return short_names.contains(host); });
  std::ranges::copy(other_hosts, std::back_inserter(criteria.expected_hosts));
  for (std::string& host : criteria.expected_hosts) host = map.node_of(host, "");

  ClusterDiagnosis diagnosis = diagnose_cluster(observations, criteria);
  const bool is_in_pod = variable("KUBERNETES_SERVICE_HOST") && !variable("SLURM_JOB_ID");
  if (pods.with_node.empty() && !is_in_pod) return diagnosis;
  diagnosis.scheduler = Scheduler::kubernetes;
  if (!pods.without_node.empty()) {
    diagnosis.notes.push_back(
        fmt::format("No node is known for {}. If these are the names of pods, give their nodes "
                    "with --host-map.",
                    brief_hosts({pods.without_node.begin(), pods.without_node.end()})));
  }
  return diagnosis;
}

int run_diagnose(const DiagnoseOptions& options) {
  std::vector<std::string> files = input_files(options.files, options.html, options.json);
  // The baseline and the map may lie in a folder of logs.
  std::erase_if(files, [&](const std::string& file) {
    return std::ranges::count(options.files, file) == 0 &&
           std::ranges::any_of(options.other_inputs, [&](const std::string& other) {
             std::error_code absent;
             return fs::equivalent(file, other, absent);
           });
  });
  const JobOptions& job = options.live.spec.job;
  std::vector<std::string> inputs = files.empty() ? job.launcher_arguments : files;
  inputs.insert(inputs.end(), {job.hostfile, job.nccl_library});
  std::ranges::copy(options.other_inputs, std::back_inserter(inputs));
  // Metrics on the standard error would never reach their collector.
  require_outputs({options.json, options.html, options.render ? OptionalText{} : "-"}, inputs);

  std::string warnings;
  const ClusterDiagnosis diagnosis =
      options.files.empty() ? diagnose_live(options) : diagnose_files(files, options, warnings);
  stream_beside({options.json, options.html})
      << (options.render
              ? options.render(diagnosis_document(diagnosis, Medium::text, Detail::brief))
              : diagnosis_metrics(diagnosis));
  require_printed();
  std::cerr << warnings;
  if (options.html) write_page(*options.html, diagnosis_document(diagnosis, Medium::page));
  if (interrupting_signal() != 0) return exit_status::interrupted_by(interrupting_signal());
  return diagnosis.exit_status();
}

}  // namespace ranksweep
