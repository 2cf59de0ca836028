#include <iostream>

#include "collectives/library.hpp"
#include "core/errors.hpp"
#include "core/json.hpp"
#include "kernels/backends.hpp"
#include "kernels/cache.hpp"
#include "kernels/machine.hpp"
#include "launcher/commands.hpp"
#include "launcher/jobs/enclosing_job.hpp"
#include "launcher/jobs/mpi_launcher.hpp"
#include "launcher/output/console.hpp"

namespace ranksweep {
namespace {

/// Prints what `look` found, or why it could not.
bool finding(std::string_view subject, const std::function<std::string()>& look) {
  const auto print = [&](const char* verdict, const std::string& text) {
    print_labelled(fmt::format("{:<8}{:<13}", verdict, subject), text);
  };
  try {
    print("ok", look());
    return true;
  } catch (const std::exception& error) {
    print("missing", error.what());
    return false;
  }
}

std::string describe_mpirun() {
  // Throws under the mpiexec of another MPI.
  enclosing_rank_info();
  const fs::path path = find_launcher(MpiLauncher::mpirun);
  const std::string version = split(run_to_end({path, "--version"}).output, '\n').front();
  std::string text =
      fmt::format("{}, {}; built for {}", path.string(), version, Control::library_version());
  if (version.find("Open MPI") != std::string::npos || version.find("OpenRTE") != std::string::npos)
    return text;
  throw Error("{}, so put that Open MPI's mpirun first on PATH", text);
}

std::string describe_cache(const fs::path& directory) {
  const KernelCache cache(directory);
  const KernelCache::Size size = cache.size();
  return fmt::format("{}: {}, {}", cache.directory().string(), count_of(size.entries, "kernel"),
                     format_rough_size(static_cast<double>(size.bytes)));
}

bool report_gpus(const Machine& machine) {
  const bool has_gpus = finding("driver", [&] {
    if (machine.gpus.empty()) throw Error("{}", machine.gpu_problem);
    return "for CUDA " + machine.versions.at("cuda_driver");
  });
  for (int index = 0; const Gpu& gpu : machine.gpus) {
    finding(fmt::format("GPU {}", index++), [&] {
      return fmt::format("{}, {}, {}, {}", gpu.name, gpu.architecture,
                         format_rough_size(static_cast<double>(gpu.memory_bytes)), gpu.pci_address);
    });
  }
  if (machine.gpus.size() < 2) return has_gpus;
  finding("peer access", [&] {
    const auto fewest = std::ranges::min(machine.gpus, {}, &Gpu::reachable_peers).reachable_peers;
    if (std::cmp_equal(fewest + 1, machine.gpus.size())) return "between all GPUs";
    throw Error(
        "a GPU reaches only {} of the others, so peer-memory variants may be skipped; see "
        "nvidia-smi topo -p2p r",
        fewest);
  });
  return has_gpus;
}

}  // namespace

int run_doctor(const fs::path& cache_directory, const std::string& nccl_library) {
  const Machine machine = probe_machine(true);
  bool basics = finding("mpirun", describe_mpirun);
  basics &= finding("cache", [&] {
    const TemporaryDirectory writable(cache_directory);
    return describe_cache(cache_directory);
  });
  finding("CPU", [&] {
    return fmt::format("{}, {}, {}", machine.cpu_model, machine.cpu_architecture,
                       count_of(static_cast<std::size_t>(machine.cpus), "core"));
  });
  const bool host = finding("compiler", [] { return make_compiler(Backend::host)->version(); });
  bool cuda = report_gpus(machine);
  cuda &= finding("NVRTC", [] { return make_compiler(Backend::cuda)->version(); });
  cuda &= finding("NCCL", [&] {
    if (machine.gpus.empty()) return nccl_version(nccl_library);
    // Telling its version needs no driver, so it says nothing of whether NCCL works with this one.
    const std::unique_ptr<Device> current = make_cuda_device(0);
    return try_nccl(nccl_library);
  });

  const auto state = [&](bool ready) { return basics && ready ? "ready" : "not ready"; };
  std::cout << fmt::format("\nback ends: cuda is {}, host is {}\n", state(cuda), state(host));
  return basics && (cuda || host) ? exit_status::ok : exit_status::refused;
}

int classify_variables() {
  Json names{{"recorded", Json::array()}, {"secret", Json::array()}};
  for (const auto& [name, value] : all_variables()) {
    if (bears_on_results(name)) names["recorded"].push_back(name);
    if (is_secret_variable(name, value)) names["secret"].push_back(name);
  }
  std::cout << dump(names) << '\n';
  return exit_status::ok;
}

void show_cache(const fs::path& cache_directory) {
  std::cout << describe_cache(cache_directory) << '\n';
}

void clear_cache(const fs::path& cache_directory) {
  const std::string before = describe_cache(cache_directory);
  KernelCache(cache_directory).clear();
  std::cout << "cleared " << before << '\n';
}

}  // namespace ranksweep
