#include "launcher/diagnose/diagnose.hpp"

#include <algorithm>
#include <iostream>

#include "analysis/report/display.hpp"
#include "core/errors.hpp"
#include "core/process.hpp"

namespace ranksweep {
namespace {

std::vector<Observation> observations_in_file(const std::string& path, const LogHints& hints,
                                              HintUse& use) {
  AnyInput input = open_input(path, hints, use);
  if (auto* file = std::get_if<JsonFile>(&input); file && file->format == FileFormat::diagnosis)
    return live_record_from(*file).observations();
  std::vector<Observation> seen = observations_in(require_rows(std::move(input)).results);
  if (seen.empty()) throw Error("{} names no host, or has no bandwidth", path);
  return seen;
}

/// A file at a time, so that only what was observed stays in memory.
ClusterDiagnosis diagnose_files(const std::vector<std::string>& files,
                                const DiagnoseOptions& options) {
  constexpr std::size_t most_warnings = 10;
  std::vector<Observation> all;
  std::size_t left_out = 0;
  HintUse use;
  for (const std::string& file : files) {
    try {
      std::ranges::move(observations_in_file(file, options.hints, use), std::back_inserter(all));
    } catch (const Error& error) {
      if (files.size() == 1) throw;
      if (++left_out <= most_warnings)
        std::cerr << wrapped(fmt::format("warning: left out: {}", error.what()));
    }
  }
  use.require_some_use();
  if (all.empty()) throw Error("none of the files could be used");
  mark_silent_crashes(all);
  ClusterDiagnosis diagnosis = diagnose_cluster(all, options.criteria);
  if (left_out > 0) {
    diagnosis.notes.push_back(fmt::format(
        "{} of {} could not be used. A run that died before it listed its hosts is such a file.",
        left_out, count_of(files.size(), "file")));
  }
  if (options.json)
    write_with_backup(*options.json, OutputKind::diagnosis,
                      [&](std::ostream& out) { write_diagnosis_json(out, diagnosis, nullptr); });
  return diagnosis;
}

}  // namespace

int run_diagnose(const DiagnoseOptions& options) {
  const std::vector<std::string> files = input_files(options.files, options.html, options.json);
  const JobOptions& job = options.live.spec.job;
  std::vector<std::string> inputs = files.empty() ? job.launcher_arguments : files;
  inputs.insert(inputs.end(), {job.hostfile, job.nccl_library});
  require_outputs({options.json, options.html}, inputs);
  const ClusterDiagnosis diagnosis =
      options.files.empty() ? diagnose_live(options) : diagnose_files(files, options);
  stream_beside({options.json, options.html})
      << options.render(diagnosis_document(diagnosis, Medium::text));
  if (options.html) write_page(*options.html, diagnosis_document(diagnosis, Medium::page));
  if (interrupting_signal() != 0) return exit_status::interrupted_by(interrupting_signal());
  if (diagnosis.has_judged_any != true) return exit_status::refused;
  return diagnosis.findings.empty() ? exit_status::ok : exit_status::bad_result;
}

}  // namespace ranksweep
