#include "kernels/host/cpu.hpp"

#include <sched.h>

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "core/files.hpp"
#include "core/text.hpp"

namespace ranksweep {
namespace {

/// The value on the first line of the form "name: value" or "name value".
std::string named_field(const fs::path& path, std::string_view name) {
  std::ifstream in(path);
  for (std::string line; std::getline(in, line);) {
    if (!line.starts_with(name)) continue;
    const auto value = line.find_first_not_of(" \t:", name.size());
    if (value > name.size() && value != std::string::npos) return line.substr(value);
  }
  return "";
}

std::size_t size_field(const fs::path& path, std::string_view name) {
  return static_cast<std::size_t>(parse_size(named_field(path, name)).value_or(0));
}

fs::path cpu_directory(int cpu) { return fmt::format("/sys/devices/system/cpu/cpu{}", cpu); }

}  // namespace

std::string cpu_model() {
  const std::string model = named_field("/proc/cpuinfo", "model name");
  return model.empty() ? "CPU" : model;
}

std::string cpu_architecture() {
  const std::vector<std::string> listed = split(named_field("/proc/cpuinfo", "flags"), ' ');
  const std::set<std::string> flags(listed.begin(), listed.end());
  const auto has = [&](auto... names) { return (flags.contains(names) && ...); };
  if (!has("sse2")) return "armv8-a";

  const bool v2 = has("sse4_2", "popcnt", "ssse3", "cx16");
  const bool v3 = v2 && has("avx2", "bmi1", "bmi2", "f16c", "fma", "movbe", "abm");
  const bool v4 = v3 && has("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl");
  const std::string level = v4 ? "x86-64-v4" : v3 ? "x86-64-v3" : v2 ? "x86-64-v2" : "x86-64";
  return level + (has("clflushopt") ? "+clflushopt" : "");
}

std::size_t last_level_cache_bytes() {
  std::int64_t largest = 0;
  for (int index = 0; index < 8; ++index) {
    const auto path = cpu_directory(sched_getcpu()) / fmt::format("cache/index{}/size", index);
    largest = std::max(largest, parse_size(read_file_if_present(path)).value_or(0));
  }
  // Some virtual machines hide it. Too large a guess only costs memory.
  return static_cast<std::size_t>(largest > 0 ? largest : std::int64_t{128} << 20);
}

std::vector<int> allowed_cpus() {
  cpu_set_t set;
  CPU_ZERO(&set);
  sched_getaffinity(0, sizeof set, &set);
  std::vector<int> cpus;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(static_cast<int>(cpu));
  }
  return cpus;
}

void bind_to_cpus(const std::vector<int>& cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int cpu : cpus) CPU_SET(static_cast<std::size_t>(cpu), &set);
  sched_setaffinity(0, sizeof set, &set);
}

std::vector<int> whole_cores_first(std::vector<int> cpus) {
  std::map<std::string, int> threads_of_core;
  std::map<int, int> thread_number;
  for (const int cpu : cpus) {
    const fs::path siblings = cpu_directory(cpu) / "topology/thread_siblings_list";
    thread_number[cpu] = threads_of_core[read_file_if_present(siblings)]++;
  }
  std::stable_sort(cpus.begin(), cpus.end(),
                   [&](int a, int b) { return thread_number[a] < thread_number[b]; });
  return cpus;
}

std::vector<int> cpus_near_device(const std::string& pci_address) {
  const fs::path device = fs::path("/sys/bus/pci/devices") / lower_case(pci_address);
  return parse_ranges(read_file_if_present(device / "local_cpulist"));
}

std::size_t available_memory_bytes() {
  std::size_t available = size_field("/proc/meminfo", "MemAvailable");
  // Containers and Slurm jobs are killed at the limit of their group or of one above it.
  for (fs::path group = named_field("/proc/self/cgroup", "0"); !group.empty();) {
    const fs::path directory = "/sys/fs/cgroup" / group.relative_path();
    if (const auto limit = parse_size(read_file_if_present(directory / "memory.max"))) {
      const std::size_t held = size_field(directory / "memory.stat", "anon") +
                               size_field(directory / "memory.stat", "shmem");
      const auto most = static_cast<std::size_t>(*limit);
      available = std::min(available, most - std::min(most, held));
    }
    group = group.has_relative_path() ? group.parent_path() : fs::path();
  }
  return available;
}

std::size_t resident_memory_bytes() { return size_field("/proc/self/status", "VmRSS"); }

}  // namespace ranksweep
