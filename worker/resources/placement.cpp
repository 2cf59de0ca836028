#include "worker/resources/placement.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "collectives/arena.hpp"
#include "core/errors.hpp"
#include "core/process.hpp"
#include "core/program.hpp"
#include "core/text.hpp"
#include "core/warnings.hpp"
#include "kernels/host/cpu.hpp"
#include "kernels/host/limits.hpp"

namespace ranksweep {
namespace {

/// Inside a job, an earlier world size has narrowed the binding by now.
std::vector<int> granted_cpus() {
  if (!this_program().owns_process) return allowed_cpus();
  static const std::vector<int> cpus = allowed_cpus();
  return cpus;
}

/// A process that is not ours keeps the CPUs that it has.
void take_cpus(Placement& placement, const std::vector<int>& cpus) {
  if (this_program().owns_process) bind_to_cpus(cpus);
  placement.record.cpus = format_ranges(this_program().owns_process ? cpus : granted_cpus());
}

int ranks_with(const std::string& text, const Control& host) {
  return static_cast<int>(std::ranges::count(host.all_gather(text), text));
}

void take_core(Placement& placement, const Control& host, const std::vector<std::string>& grants) {
  // Ranks that the launcher bound to the same CPUs, or to none, share them out.
  const auto grant = grants.begin() + host.rank();
  const auto earlier = static_cast<std::size_t>(std::count(grants.begin(), grant, *grant));
  const auto sharers = static_cast<std::size_t>(std::count(grants.begin(), grants.end(), *grant));
  const bool enough = sharers <= granted_cpus().size();
  take_cpus(placement,
            enough ? std::vector{whole_cores_first(granted_cpus())[earlier]} : granted_cpus());
}

void take_gpu(Placement& placement, const JobSpec& spec, const Control& host, Machine machine) {
  placement.visible_gpus = static_cast<int>(machine.gpus.size());
  keep_chosen_gpus(machine, spec.launcher_is_inside);
  if (machine.gpus.empty()) throw Error("no GPU: {}", machine.gpu_problem);
  // This also suits a launcher that shows each rank one GPU of its own.
  const auto number = static_cast<std::size_t>(spec.gpu.value_or(host.rank()));
  const Gpu& gpu = placement.gpu.emplace(machine.gpus[number % machine.gpus.size()]);
  placement.record.gpu = gpu.ordinal;
  placement.architecture = gpu.architecture;
  placement.record.device = gpu.name;
  placement.record.pci_address = gpu.pci_address;

  placement.ranks_on_gpu = ranks_with(gpu.uuid, host);
  if (placement.ranks_on_gpu > 1 && !spec.share_gpus) {
    throw Error("{} ranks would share the GPU at {}; use fewer ranks on this host, or --share-gpus",
                placement.ranks_on_gpu, gpu.pci_address);
  }

  const std::vector<int> near = cpus_near_device(gpu.pci_address);
  std::vector<int> cpus;
  std::ranges::set_intersection(near, granted_cpus(), std::back_inserter(cpus));
  take_cpus(placement, cpus.empty() ? granted_cpus() : cpus);
}

/// NCCL refuses two ranks at one PCI address, be they on one GPU or on MIG slices of one, unless
/// they seem to be on different hosts.
void fake_hosts_if_needed(Placement& placement, const JobSpec& spec, const Control& control,
                          const Control& host) {
  const bool needed = !control.all(ranks_with(placement.record.pci_address, host) == 1);
  // NCCL reads its variables once, and a larger world may follow in this process.
  if (!needed && !spec.job_shares_pci_addresses) return;
  if (this_program().owns_process) {
    setenv("NCCL_HOSTID", fmt::format("ranksweep-{}", control.rank()).c_str(), 1);
    if (host.size() == control.size() && (spec.job_size == spec.world_size || !spec.spans_hosts))
      setenv("NCCL_SOCKET_IFNAME", "lo", 0);
  }

  if (!control.all(placement.ranks_on_gpu == 1)) {
    placement.warnings.push_back(make_warning("gpu_shared"));
  } else if (control.size() > 1) {
    placement.warnings.push_back(make_warning("nccl_over_network"));
  }
}

/// Between hosts, NCCL's proxy thread and CUDA's callback thread run beside the rank's own.
bool has_cpus_for_network(const Placement& placement, const Control& host) {
  constexpr int threads = 3;
  const std::string& cpus = placement.record.cpus;
  return std::ssize(parse_ranges(cpus)) / ranks_with(cpus, host) >= threads;
}

}  // namespace

void keep_chosen_gpus(Machine& machine, bool is_in_job) {
  const auto chosen = variable("NCCL_TESTS_DEVICE");
  std::vector<Gpu>& gpus = machine.gpus;
  if (!chosen || !this_program().owns_process || gpus.empty() || parse_integer(*chosen) == -1)
    return;
  const std::int64_t first = parse_integer(*chosen).value_or(-1);
  if (first < 0 || first >= std::ssize(gpus)) {
    throw Error("bad value '{}' for NCCL_TESTS_DEVICE on {}; valid: 0 to {}", *chosen, machine.name,
                gpus.size() - 1);
  }
  gpus.erase(gpus.begin(), gpus.begin() + first);
  if (is_in_job) gpus.resize(1);
}

Placement bind_rank(const JobSpec& spec, const Control& control) {
  const Machine machine = probe_machine(spec.backend == Backend::cuda);
  const Control host = control.same_host();
  Placement placement{.record = {control.size(), control.rank(), machine.name, machine.cpu_model},
                      .architecture = machine.cpu_architecture,
                      .ranks_on_host = host.size(),
                      .hosts = control.all_gather(host.all_gather(control.rank()).front())};
  placement.record.pid = getpid();
  placement.record.node = node_name();

  const std::vector<std::string> grants = host.all_gather(format_ranges(granted_cpus()));
  const std::vector<int> all_cpus = parse_ranges(join(grants, ","));
  const bool has_cpu_each =
      control.all(std::set(all_cpus.begin(), all_cpus.end()).size() >= grants.size());
  if (!has_cpu_each) placement.warnings.push_back(make_warning("oversubscribed"));

  const CpuQuota quota = cpu_quota();
  if (has_cpu_each && !control.all(quota.cores >= ranks_with(quota.group, host)))
    placement.warnings.push_back(make_warning("cpu_quota"));

  if (spec.backend == Backend::host) {
    take_core(placement, host, grants);
    return placement;
  }
  take_gpu(placement, spec, host, machine);
  fake_hosts_if_needed(placement, spec, control, host);
  if (has_cpu_each && host.size() < control.size() &&
      !control.all(has_cpus_for_network(placement, host))) {
    placement.warnings.push_back(make_warning("few_cpus"));
  }
  return placement;
}

void warn_of_hidden_peers(Placement& placement, const Control& control, Device& device,
                          Stream& stream) {
  if (!placement.gpu || !control.all(placement.visible_gpus == 1)) return;
  const Control host = control.split(placement.hosts[std::size_t(control.rank())]);
  std::string error;
  if (host.all(ranks_with(placement.record.pci_address, host) == 1) && host.size() > 1) {
    const Arena trial = allocate_cuda_ipc(host, device, stream, std::size_t(host.size()));
    if (!trial.blocks.empty()) trial.release();
    if (!trial.lacked_space) error = trial.problem;
  }
  if (control.all(error.empty())) return;
  placement.warnings.push_back(make_warning("gpus_isolated"));
}

}  // namespace ranksweep
