#include "launcher/jobs/in_process.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "worker/worker.hpp"

namespace ranksweep {

InProcess::InProcess(JobOptions options, Control control, std::optional<int> gpu,
                     Progress& progress)
    : options_(std::move(options)), control_(std::move(control)), gpu_(gpu), progress_(progress) {
  const Machine machine = describe_host(gpu.has_value(), "");
  std::string device = machine.cpu_model;
  architecture_ = machine.cpu_architecture;
  if (gpu) {
    const auto own = std::ranges::find(machine.gpus, *gpu, &Gpu::ordinal);
    if (own == machine.gpus.end()) throw Error("cannot use GPU {}: {}", *gpu, machine.gpu_problem);
    device = own->name;
    architecture_ = own->architecture;
  }
  environment_.versions = machine.versions;
  const std::vector<std::string> hosts = control_.all_gather(machine.name);
  const std::vector<std::string> devices = control_.all_gather(device);
  for (std::size_t rank = 0; rank < hosts.size(); ++rank) {
    const bool is_new_host = std::ranges::count(environment_.hosts, hosts[rank]) == 0;
    if (is_new_host) environment_.hosts.push_back(hosts[rank]);
    if (is_new_host || gpu) environment_.devices.push_back(devices[rank]);
  }
}

JobEnd InProcess::run_job(JobSpec spec, const JobListener& listener) {
  spec.job_size = control_.size();
  spec.hang_seconds = options_.hang_seconds;
  spec.gpu = gpu_;
  spec.share_gpus = options_.share_gpus;
  run_job_here(spec, control_, progress_, listener.on_record);
  return {};
}

}  // namespace ranksweep
