// The JSON form of jobs and journal records.
#include "core/errors.hpp"
#include "core/hash.hpp"
#include "core/program.hpp"
#include "core/spool.hpp"
#include "worker/messages/job_spec.hpp"
#include "worker/messages/journal.hpp"

#include <fmt/format.h>

namespace ranksweep {

RANKSWEEP_MESSAGE_FIELDS(VariantSpec, row, name, batch, config, kernels, library, is_optional,
                         has_passed)
RANKSWEEP_MESSAGE_FIELDS(CaseSpec, benchmark, params, variants, repeat)
RANKSWEEP_MESSAGE_FIELDS(JobSpec, is_probe, number, build, payload, job_size, world_size, colors,
                         spans_hosts, launcher_is_inside, launcher_host, inbox, inbox_inode,
                         prints_directly, shows_output, backend, method, time_shares, hang_seconds,
                         gpu, share_gpus, job_shares_pci_addresses, nccl_library, variables,
                         kernels, cases)

RANKSWEEP_MESSAGE_FIELDS(Gpu, ordinal, name, architecture, uuid, pci_address, memory_bytes,
                         reachable_peers)
RANKSWEEP_MESSAGE_FIELDS(Machine, name, cpu_model, cpu_architecture, cpus, gpus, gpu_problem,
                         nccl_problem, versions, can_report)
RANKSWEEP_MESSAGE_FIELDS(RowReport, row, report)
RANKSWEEP_MESSAGE_FIELDS(HostsProbed, machines)
RANKSWEEP_MESSAGE_FIELDS(KernelsWanted, wanted)
RANKSWEEP_MESSAGE_FIELDS(JobRefused, reason)
RANKSWEEP_MESSAGE_FIELDS(RanksStarted, placements)
RANKSWEEP_MESSAGE_FIELDS(CaseEnded, reports)
inline void to_json(Json& json, const JobDone& /*record*/) { json = {{"done", true}}; }

std::string serialize(const JobSpec& spec) { return dump(spec); }
JobSpec parse_job_spec(const std::string& text) { return Json::parse(text).get<JobSpec>(); }

std::string serialize(CacheEntries entries) {
  for (auto& entry : entries) entry.second = to_base64(entry.second);
  return dump(entries);
}

CacheEntries parse_cache_entries(const std::string& text) {
  auto entries = Json::parse(text).get<CacheEntries>();
  for (auto& [path, content] : entries) content = from_base64(content);
  return entries;
}

std::string serialize(const JournalRecord& record) {
  return std::visit([](const auto& kind) { return dump(kind) + '\n'; }, record);
}

JournalRecord parse_journal_record(const std::string& line) {
  const Json json = Json::parse(line);
  if (json.contains("reports")) return json.get<CaseEnded>();
  if (json.contains("placements")) return json.get<RanksStarted>();
  if (json.contains("machines")) return json.get<HostsProbed>();
  if (json.contains("wanted")) return json.get<KernelsWanted>();
  if (json.contains("reason")) return json.get<JobRefused>();
  if (json.contains("done")) return JobDone{};
  throw Error("the journal holds a line that is no record");
}

const std::string& build_id() {
  Program& program = this_program();
  if (program.digest_of_files.empty()) {
    std::string digests;
    for (const fs::path& file : program.files) digests += digest_of_file(file);
    if (!program.payload.empty()) digests += digest(program.payload);
    program.digest_of_files = program.files.size() == 1 ? digests : digest(digests);
  }
  return program.digest_of_files;
}

bool harness_kernel::is_needed(const KernelSpec& kernel) {
  return std::ranges::count(this_program().harness_sources, kernel.source) > 0;
}

std::vector<KernelSpec> harness_kernel::all(Backend backend) {
  std::vector kernels = backend == Backend::cuda ? std::vector{fill, gate, align}
                                                 : std::vector{fill, combine, divide};
  std::erase_if(kernels, [](const KernelSpec& kernel) { return !is_needed(kernel); });
  return kernels;
}

}  // namespace ranksweep
