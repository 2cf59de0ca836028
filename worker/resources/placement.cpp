#include "worker/resources/placement.hpp"

#include <algorithm>
#include <set>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "kernels/host/cpu.hpp"

namespace ranksweep {
namespace {

/// Inside a job, an earlier world size has narrowed the binding by now.
const std::vector<int>& granted_cpus() {
  static const std::vector<int> cpus = allowed_cpus();
  return cpus;
}

void take_core(Placement& placement, const Control& host, const std::vector<std::string>& grants) {
  // Ranks that the launcher bound to the same CPUs, or to none, share them out.
  const auto own = grants.begin() + host.rank();
  const auto earlier = static_cast<std::size_t>(std::count(grants.begin(), own, *own));
  const auto sharers = static_cast<std::size_t>(std::count(grants.begin(), grants.end(), *own));
  const bool enough = sharers <= granted_cpus().size();
  const auto cpus =
      enough ? std::vector{whole_cores_first(granted_cpus())[earlier]} : granted_cpus();
  bind_to_cpus(cpus);
  placement.record.cpus = format_ranges(cpus);
}

void take_gpu(Placement& placement, const JobSpec& spec, const Control& host,
              const Machine& machine) {
  if (machine.gpus.empty()) throw Error("no GPU: {}", machine.gpu_problem);
  // This also suits a launcher that shows each rank one GPU of its own.
  placement.gpu_ordinal = host.rank() % static_cast<int>(machine.gpus.size());
  const Gpu& gpu = placement.gpu.emplace(machine.gpus[std::size_t(placement.gpu_ordinal)]);
  placement.architecture = gpu.architecture;
  placement.record.device = gpu.name;
  placement.record.pci_address = gpu.pci_address;

  const std::vector<std::string> uuids = host.all_gather(gpu.uuid);
  placement.ranks_on_gpu = static_cast<int>(std::count(uuids.begin(), uuids.end(), gpu.uuid));
  if (placement.ranks_on_gpu > 1 && !spec.share_gpus) {
    throw Error("{} ranks would share the GPU at {}; use fewer ranks on this host, or --share-gpus",
                placement.ranks_on_gpu, gpu.pci_address);
  }

  const std::vector<int> near = cpus_near_device(gpu.pci_address);
  std::vector<int> cpus;
  std::set_intersection(near.begin(), near.end(), granted_cpus().begin(), granted_cpus().end(),
                        std::back_inserter(cpus));
  if (cpus.empty()) cpus = granted_cpus();
  bind_to_cpus(cpus);
  placement.record.cpus = format_ranges(cpus);
}

/// NCCL refuses two ranks on one GPU, unless they seem to be on different hosts.
void disguise_as_own_host(const Control& control, const Control& host) {
  setenv("NCCL_HOSTID", fmt::format("ranksweep-{}", control.rank()).c_str(), 1);
  if (host.size() == control.size()) setenv("NCCL_SOCKET_IFNAME", "lo", 0);
}

}  // namespace

Placement bind_rank(const JobSpec& spec, const Control& control) {
  const Machine machine = probe_machine(spec.backend == Backend::cuda);
  const Control host = control.same_host();
  Placement placement{.record = {control.size(), control.rank(), machine.name, machine.cpu_model},
                      .architecture = machine.cpu_architecture,
                      .ranks_on_host = host.size(),
                      .hosts = control.all_gather(host.all_gather(control.rank()).front())};

  const std::vector<std::string> grants = host.all_gather(format_ranges(granted_cpus()));
  const std::vector<int> all_cpus = parse_ranges(join(grants, ","));
  if (!control.all(std::set(all_cpus.begin(), all_cpus.end()).size() >= grants.size())) {
    placement.warnings.push_back(
        {"oversubscribed",
         "there are more ranks than cores, so times include waiting for one; use fewer ranks"});
  }

  if (spec.backend == Backend::host) {
    take_core(placement, host, grants);
    return placement;
  }
  take_gpu(placement, spec, host, machine);
  const bool shared = !control.all(placement.ranks_on_gpu == 1);
  if (shared) {
    placement.warnings.push_back(
        {"gpu_shared",
         "ranks take turns on a GPU, so only the checks mean anything; for times, "
         "drop --share-gpus"});
  }
  // NCCL reads the variable once, and a larger world may follow in this process.
  if (shared || (spec.share_gpus && spec.job_size > spec.world_size)) {
    disguise_as_own_host(control, host);
  }
  return placement;
}

}  // namespace ranksweep
