#include "kernels/host/limits.hpp"

#include <sys/resource.h>

#include <algorithm>

#include <fmt/format.h>

#include "core/text.hpp"

namespace ranksweep {
namespace {

std::size_t size_field(const fs::path& path, std::string_view name) {
  return static_cast<std::size_t>(parse_size(named_field(path, name)).value_or(0));
}

/// The folders of this process's cgroup and of those above it, in version 1 and in version 2.
std::vector<fs::path> cgroup_folders(const std::string& controller) {
  std::vector<fs::path> folders;
  for (const std::string& line : split(read_file_if_present("/proc/self/cgroup"), '\n')) {
    // "4:cpu,cpuacct:/slurm/job_7", and in version 2 "0::/slurm/job_7".
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() < 3) continue;
    const bool is_unified = fields[1].empty();
    if (!is_unified && std::ranges::count(split(fields[1], ','), controller) == 0) continue;
    const fs::path root = fs::path("/sys/fs/cgroup") / (is_unified ? "" : controller);
    for (fs::path group = line.substr(line.find('/'));; group = group.parent_path()) {
      folders.push_back(root / group.relative_path());
      if (!group.has_relative_path()) break;
    }
  }
  return folders;
}

}  // namespace

std::string named_field(const fs::path& path, std::string_view name) {
  std::ifstream in(path);
  for (std::string line; std::getline(in, line);) {
    if (!line.starts_with(name)) continue;
    const auto value = line.find_first_not_of(" \t:", name.size());
    if (value > name.size() && value != std::string::npos) return line.substr(value);
  }
  return "";
}

AvailableMemory available_memory() {
  AvailableMemory available{size_field("/proc/meminfo", "MemAvailable")};
  // Containers and Slurm jobs are killed at the limit of their group or of one above it.
  for (const fs::path& folder : cgroup_folders("memory")) {
    for (const auto& [file, own, shared] :
         {std::tuple("memory.max", "anon", "shmem"),
          std::tuple("memory.limit_in_bytes", "total_rss", "total_shmem")}) {
      const auto limit = parse_size(read_file_if_present(folder / file));
      if (!limit) continue;
      const auto most = static_cast<std::size_t>(*limit);
      const std::size_t held =
          size_field(folder / "memory.stat", own) + size_field(folder / "memory.stat", shared);
      if (const std::size_t left = most - std::min(most, held); left < available.bytes) {
        available = {left, fmt::format("a cgroup's limit of {}", format_rough_size(double(most)))};
      }
    }
  }
  return available;
}

std::size_t resident_memory_bytes() { return size_field("/proc/self/status", "VmRSS"); }

std::string note_on_address_space() {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return "";
  return fmt::format("; ulimit -v limits the address space to {}",
                     format_rough_size(static_cast<double>(limit.rlim_cur)));
}

CpuQuota cpu_quota() {
  CpuQuota least;
  for (const fs::path& folder : cgroup_folders("cpu")) {
    // "QUOTA PERIOD" in one file, or a file for each; "max" or -1 is no quota.
    const std::string both = read_file_if_present(folder / "cpu.max") +
                             read_file_if_present(folder / "cpu.cfs_quota_us") +
                             read_file_if_present(folder / "cpu.cfs_period_us");
    const std::vector<std::string> times = split(replace_all(trim(both), "\n", " "), ' ');
    const double cores =
        parse_real(times.front()).value_or(-1) / parse_real(times.back()).value_or(1);
    if (cores > 0 && cores < least.cores) least = {cores, folder};
  }
  return least;
}

}  // namespace ranksweep
