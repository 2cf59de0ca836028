#include "kernels/host/cpu.hpp"

#include <hwloc.h>
#include <sched.h>

#include <algorithm>
#include <map>
#include <memory>
#include <set>

#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/process.hpp"
#include "core/text.hpp"
#include "kernels/backends.hpp"
#include "kernels/host/limits.hpp"
#include "kernels/machine.hpp"

namespace ranksweep {
namespace {

hwloc_topology_t topology() {
  static hwloc_topology* const instance = [] {
    // The plug-ins would load the libraries of OpenCL, X11 and CUDA. mpirun must not inherit this.
    constexpr const char* plugins = "HWLOC_PLUGINS_PATH";
    const bool is_ours = std::getenv(plugins) == nullptr && setenv(plugins, "", 0) == 0;
    hwloc_topology_t loaded = nullptr;
    hwloc_topology_init(&loaded);
    if (is_ours) unsetenv(plugins);
    // That component would run on each CPU in turn, to learn what Linux already says.
    hwloc_topology_set_components(loaded, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    // Without this, binding does nothing where HWLOC_XMLFILE is set.
    hwloc_topology_set_flags(loaded, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM);
    if (hwloc_topology_load(loaded) != 0) throw Error("hwloc cannot read this host's topology");
    return loaded;
  }();
  return instance;
}

hwloc_obj_t hardware_thread(int cpu) {
  return hwloc_get_pu_obj_by_os_index(topology(), static_cast<unsigned>(cpu));
}

using CpuSet = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

}  // namespace

std::string cpu_model() {
  std::string model = named_field("/proc/cpuinfo", "model name");
  if (!model.empty()) return model;
  // An Arm CPU has numbers in place of a name. Grace is 0x41 0xd4f.
  const std::string part = named_field("/proc/cpuinfo", "CPU part");
  if (part.empty()) return "CPU";
  return fmt::format("Arm CPU {} {}", named_field("/proc/cpuinfo", "CPU implementer"), part);
}

void evict_from_caches(std::span<const std::byte> memory) {
  constexpr std::size_t line = 64;
  const auto for_each_line = [&](auto evict) {
    for (std::size_t at = 0; at < memory.size(); at += line) evict(&memory[at]);
    // Where it begins within a line, it may end in one more.
    if (!memory.empty()) evict(&memory.back());
  };
#ifdef __x86_64__
  static const bool has_unordered_flush = cpu_architecture().ends_with("+clflushopt");
  if (has_unordered_flush) {
    for_each_line([](const std::byte* at) { asm volatile("clflushopt %0" ::"m"(*at) : "memory"); });
  } else {
    for_each_line([](const std::byte* at) { asm volatile("clflush %0" ::"m"(*at) : "memory"); });
  }
  asm volatile("mfence" ::: "memory");
#else
  for_each_line([](const std::byte* at) { asm volatile("dc civac, %0" ::"r"(at) : "memory"); });
  asm volatile("dsb sy" ::: "memory");
#endif
}

std::string cpu_architecture() {
#ifdef __x86_64__
  const std::vector<std::string> listed = split(named_field("/proc/cpuinfo", "flags"), ' ');
  const std::set<std::string> flags(listed.begin(), listed.end());
  const auto has = [&](auto... names) { return (flags.contains(names) && ...); };
  const bool v2 = has("sse4_2", "popcnt", "ssse3", "cx16");
  const bool v3 = v2 && has("avx2", "bmi1", "bmi2", "f16c", "fma", "movbe", "abm");
  const bool v4 = v3 && has("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl");
  const std::string level = v4 ? "x86-64-v4" : v3 ? "x86-64-v3" : v2 ? "x86-64-v2" : "x86-64";
  return level + (has("clflushopt") ? "+clflushopt" : "");
#else
  return "armv8-a";
#endif
}

std::size_t last_level_cache_bytes() {
  // Some virtual machines hide it. Too large a guess only costs memory.
  std::size_t bytes = std::size_t{128} << 20;
  for (hwloc_obj_t part = hardware_thread(sched_getcpu()); part != nullptr; part = part->parent) {
    if (hwloc_obj_type_is_dcache(part->type) != 0 && part->attr->cache.size > 0)
      bytes = part->attr->cache.size;
  }
  return bytes;
}

std::vector<int> allowed_cpus() {
  const CpuSet set(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  hwloc_get_cpubind(topology(), set.get(), HWLOC_CPUBIND_THREAD);
  std::vector<int> cpus;
  for (int cpu = -1; (cpu = hwloc_bitmap_next(set.get(), cpu)) != -1;) cpus.push_back(cpu);
  return cpus;
}

void bind_to_cpus(const std::vector<int>& cpus) {
  const CpuSet set(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  for (const int cpu : cpus) hwloc_bitmap_set(set.get(), static_cast<unsigned>(cpu));
  hwloc_set_cpubind(topology(), set.get(), HWLOC_CPUBIND_THREAD);
}

std::vector<int> whole_cores_first(std::vector<int> cpus) {
  std::map<hwloc_obj_t, int> threads_of_core;
  std::map<int, int> thread_number;
  for (const int cpu : cpus) {
    const hwloc_obj* thread = hardware_thread(cpu);
    thread_number[cpu] = threads_of_core[thread != nullptr ? thread->parent : nullptr]++;
  }
  std::stable_sort(cpus.begin(), cpus.end(),
                   [&](int a, int b) { return thread_number[a] < thread_number[b]; });
  return cpus;
}

std::vector<int> cpus_near_device(const std::string& pci_address) {
  // hwloc would have to scan every PCI device for this one line.
  const fs::path device = fs::path("/sys/bus/pci/devices") / lower_case(pci_address);
  return parse_ranges(read_file_if_present(device / "local_cpulist"));
}

Machine probe_machine(bool look_for_gpus) {
  Machine machine{.name = host_name(),
                  .cpu_model = cpu_model(),
                  .cpu_architecture = cpu_architecture(),
                  .cpus = static_cast<int>(allowed_cpus().size())};
  try {
    if (look_for_gpus) find_gpus(machine);
  } catch (const Error& error) {
    machine.gpu_problem = error.what();
  }
  return machine;
}

}  // namespace ranksweep
