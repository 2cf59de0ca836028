#include "launcher/jobs/cluster.hpp"

#include <algorithm>

#include "collectives/control.hpp"
#include "core/errors.hpp"
#include "core/program.hpp"
#include "launcher/jobs/guardian.hpp"
#include "launcher/jobs/hosts.hpp"
#include "worker/worker.hpp"

namespace ranksweep {
namespace {

bool is_this_host(const std::string& name) {
  const std::string own = host_name();
  return name == "localhost" || name == own || name == own.substr(0, own.find('.'));
}

int gpu_count(const Machine& machine) { return static_cast<int>(machine.gpus.size()); }

/// How many of a job's first ranks have GPUs that differ in `identity`.
int ranks_with_own(std::string Gpu::*identity, const std::vector<Machine>& by_rank) {
  std::map<std::string, std::size_t> ranks_on_host;
  std::set<std::pair<std::string, std::string>> taken;
  for (const Machine& machine : by_rank) {
    const Gpu& gpu = machine.gpus[ranks_on_host[machine.name]++ % machine.gpus.size()];
    if (!taken.emplace(machine.name, gpu.*identity).second) break;
  }
  return static_cast<int>(taken.size());
}

/// By what has a version, and then by the version: the first host that has it.
std::map<std::string, TextByName> hosts_by_version(const std::vector<Machine>& machines) {
  std::map<std::string, TextByName> hosts;
  for (const Machine& machine : machines) {
    for (const auto& [name, version] : machine.versions) hosts[name].emplace(version, machine.name);
  }
  return hosts;
}

}  // namespace

Cluster::Cluster(const SweepSpec& spec, EnclosingJob* enclosing, Console& console)
    : options_(spec.job), secrets_(spec.secrets()), enclosing_(enclosing), console_(console) {
  if (enclosing_ == nullptr) {
    find_launcher(options_.launcher);
    if (options_.hosts.empty()) options_.hosts = slurm_hosts();
    if (options_.launcher == MpiLauncher::srun) {
      if (!variable("SLURM_JOB_ID"))
        throw Error("--launcher srun needs an allocation; start ranksweep from salloc or sbatch");
      if (options_.hosts.empty())
        options_.hosts = {{variable("SLURMD_NODENAME").value_or(host_name())}};
    }
    if (options_.launcher == MpiLauncher::mpirun && options_.hosts.size() == 1 &&
        is_this_host(options_.hosts[0].name)) {
      if (const auto slots = options_.hosts[0].slots) {
        options_.ranks_per_host = std::min(*slots, options_.ranks_per_host.value_or(*slots));
      }
      options_.hosts.clear();
    }
    if (options_.launcher == MpiLauncher::mpirun && options_.hosts.empty()) {
      hide_slurm_from_mpirun();
    } else if (const std::string change = prepare_slurm_steps(); !change.empty()) {
      console_.note(change);
    }
  }
  remove_abandoned_mpi_files();
  probe_hosts(spec.selection);
  choose_backend(spec.selection.backend);
  for (const auto& [name, hosts] : hosts_by_version(machines_)) {
    std::vector<std::string> examples;
    for (const auto& [version, host] : hosts)
      examples.push_back(fmt::format("{} on {}", version, host));
    if (hosts.size() > 1)
      console_.note(fmt::format("warning: the {} version is {}", name, join(examples, ", but ")));
  }
}

void Cluster::probe_hosts(const Selection& selection) {
  const bool look_for_gpus = selection.backend != Backend::host;
  if (enclosing_ == nullptr && options_.hosts.empty()) {
    // So that the GPUs and the NCCL found are those that the ranks will see.
    for (const auto& [name, value] : selection.variables) {
      if (name == "CUDA_VISIBLE_DEVICES" || name == "NCCL_HOME" || name == "NCCL_TESTS_DEVICE")
        setenv(name.c_str(), value.c_str(), 1);
    }
    machines_ = {describe_host(look_for_gpus, options_.nccl_library)};
    return;
  }
  const JobSpec probe{
      .is_probe = true,
      .world_size = enclosing_ ? enclosing_->size() : static_cast<int>(options_.hosts.size()),
      .backend = look_for_gpus ? Backend::cuda : Backend::host,
      .variables = selection.variables};
  const auto on_record = [&](JournalRecord record) {
    if (auto* probed = std::get_if<HostsProbed>(&record)) machines_ = std::move(probed->machines);
  };
  const JobEnd end = run_job(probe, {on_record});
  if (end.kind == JobEnd::Kind::done) return;
  const bool is_doubtful = enclosing_ != nullptr && enclosing_->info().starter != Starter::torchrun;
  throw Error("cannot start ranks on the hosts: {}{}", end.message,
              is_doubtful ? "\n" + doubt_of_rank(enclosing_->info().source, 0) : "");
}

void Cluster::choose_backend(std::optional<Backend> wanted) {
  const Machine& poorest = *std::ranges::min_element(machines_, {}, gpu_count);
  const std::string no_gpu = fmt::format("no GPU on {} ({})", poorest.name, poorest.gpu_problem);
  // One host whose GPUs are broken must not turn a cluster's sweep into CPU results.
  const bool any_gpu = std::ranges::any_of(machines_, gpu_count);
  backend_ = wanted.value_or(any_gpu ? Backend::cuda : Backend::host);
  if (backend_ == Backend::cuda) {
    if (poorest.gpus.empty()) throw Error("cannot use the cuda back end: {}", no_gpu);
    for (const Machine& machine : machines_) {
      if (!machine.nccl_problem.empty())
        throw Error("no NCCL on {}: {}", machine.name, machine.nccl_problem);
    }
  }
  if (wanted) return;
  if (backend_ == Backend::host && this_program().sees_gpu())
    throw Error("torch sees a GPU, but ranksweep finds {}; for CPU ranks, use --backend host",
                no_gpu);
  const std::string why_host =
      poorest.lacks_driver() ? poorest.name + " has no NVIDIA driver" : "there is " + no_gpu;
  console_.note(backend_ == Backend::host ? "using CPU ranks, since " + why_host
                                          : fmt::format("using GPUs, since {} has {}", poorest.name,
                                                        count_of(poorest.gpus.size(), "GPU")));
}

/// Hosts cannot be told from their probes by name, so all count as the smallest.
std::vector<HostSlots> Cluster::slots() const {
  const bool cuda = backend_ == Backend::cuda;
  const auto [fewest, most] = std::ranges::minmax(machines_, {}, gpu_count);
  const int usual = cuda ? gpu_count(fewest) : std::ranges::min(machines_, {}, &Machine::cpus).cpus;
  std::vector<HostSlots> hosts = options_.hosts;
  if (hosts.empty()) hosts.push_back({host_name()});
  for (HostSlots& host : hosts) {
    int count = host.slots.value_or(options_.ranks_per_host.value_or(usual));
    count = std::min(count, options_.ranks_per_host.value_or(count));
    host.slots = cuda && !options_.share_gpus ? std::min(count, gpu_count(most)) : count;
  }
  return hosts;
}

Capacity Cluster::capacity() const {
  const bool needs_own_gpu = backend_ == Backend::cuda && !options_.share_gpus;
  const auto limited_to = [](int ranks, std::string_view noun) {
    return Capacity{ranks, fmt::format("there {} only {}", ranks == 1 ? "is" : "are",
                                       count_of(static_cast<std::size_t>(ranks), noun))};
  };
  if (enclosing_ != nullptr) {
    const int with_gpu = needs_own_gpu ? ranks_with_own(&Gpu::uuid, machines_) : enclosing_->size();
    return limited_to(with_gpu, with_gpu < enclosing_->size() ? "GPU" : "rank");
  }
  const bool slots_were_given =
      options_.ranks_per_host || std::ranges::any_of(options_.hosts, [](const HostSlots& host) {
        return host.slots.has_value();
      });
  if (!needs_own_gpu && !slots_were_given) return {};
  int total = 0;
  for (const HostSlots& host : slots()) total += *host.slots;
  int gpus = 0;
  for (const Machine& machine : machines_) gpus += gpu_count(machine);
  return limited_to(total, needs_own_gpu && total >= gpus ? "GPU" : "slot");
}

RankSpread Cluster::spread(int world_size) const {
  RankSpread ranks{spread_ranks(slots(), world_size), world_size};
  ranks.is_oversubscribed = *std::ranges::max(ranks.hosts, {}, &HostSlots::slots).slots >
                            std::ranges::min(machines_, {}, &Machine::cpus).cpus;
  if (options_.hosts.empty()) ranks.hosts.clear();
  return ranks;
}

std::set<std::string> Cluster::architectures() const {
  std::set<std::string> found;
  for (const Machine& machine : machines_) {
    if (backend_ == Backend::host) found.insert(machine.cpu_architecture);
    for (const Gpu& gpu : machine.gpus) found.insert(gpu.architecture);
  }
  return found;
}

std::optional<std::size_t> Cluster::least_gpu_memory() const {
  std::optional<std::size_t> least;
  for (const Machine& machine : machines_) {
    for (const Gpu& gpu : machine.gpus)
      least = std::min(gpu.memory_bytes, least.value_or(SIZE_MAX));
  }
  return least;
}

Environment Cluster::environment() const {
  Environment environment;
  for (const auto& [name, hosts] : hosts_by_version(machines_)) {
    std::vector<std::string> versions;
    for (const auto& [version, host] : hosts) versions.push_back(version);
    environment.versions[name] = join(versions, " and ");
  }
  if (enclosing_ == nullptr || enclosing_->info().starter != Starter::torchrun)
    environment.versions["mpi"] = Control::library_version();
  std::set<std::string> seen;
  for (const Machine& machine : machines_) {
    if (seen.insert(machine.name).second) {
      environment.hosts.push_back(machine.name);
      if (backend_ == Backend::host) environment.devices.push_back(machine.cpu_model);
    }
    for (const Gpu& gpu : machine.gpus) {
      if (seen.insert(machine.name + " " + gpu.uuid).second)
        environment.devices.push_back(gpu.name);
    }
  }
  return environment;
}

Command Cluster::command_for(int world_size, const Variables& variables) const {
  return launcher_command(options_, spread(world_size), variables, "NODE_LIST");
}

std::vector<ExpectedRank> Cluster::expected_ranks(const RankSpread& ranks) const {
  std::vector<ExpectedRank> expected;
  if (enclosing_ != nullptr) {
    for (const Machine& machine : machines_) expected.push_back({machine.name, machine.can_report});
    return expected;
  }
  for (const HostSlots& host : ranks.hosts)
    expected.insert(expected.end(), static_cast<std::size_t>(*host.slots), {host.name});
  return expected;
}

JobEnd Cluster::run_job(JobSpec spec, const JobListener& listener) {
  RankSpread ranks{options_.hosts, spec.world_size};
  for (HostSlots& host : ranks.hosts) host.slots = 1;
  if (!spec.is_probe) ranks = spread(spec.world_size);

  spec.build = build_id();
  spec.job_size = enclosing_ ? enclosing_->size() : spec.world_size;
  spec.spans_hosts =
      !ranks.hosts.empty() || std::ranges::any_of(machines_, [](const Machine& machine) {
        return !is_this_host(machine.name);
      });
  spec.payload = this_program().payload;
  spec.hang_seconds = options_.hang_seconds;
  spec.share_gpus = options_.share_gpus;
  spec.job_shares_pci_addresses = enclosing_ != nullptr && backend_ == Backend::cuda &&
                                  ranks_with_own(&Gpu::pci_address, machines_) < capacity().ranks;
  spec.nccl_library = options_.nccl_library;
  JobOptions options = options_;
  if (spec.is_probe) options.wrapper.clear();
  spec.shows_output = options.verbose || !options.wrapper.empty() || spec.prints_directly;

  const Descriptor node_list;
  std::optional<GuardedJob> started;
  if (enclosing_ != nullptr) {
    enclosing_->begin(spec);
  } else {
    node_list.write(node_of_each_rank(ranks));
    started.emplace(launcher_command(options, ranks, spec.variables, node_list.path()),
                    ranks.hosts.empty());
  }
  const auto [end, talkative_rank] =
      supervise(started ? static_cast<Job&>(*started) : *enclosing_, spec, expected_ranks(ranks),
                options, secrets_, console_, listener);
  if (end.kind != JobEnd::Kind::done) return end;
  if (enclosing_ != nullptr) enclosing_->note_job_done();
  if (talkative_rank && !spec.shows_output && !std::exchange(has_mentioned_output_, true))
    console_.note(
        fmt::format("rank {} printed something, which `run --verbose` shows", *talkative_rank));
  return end;
}

}  // namespace ranksweep
