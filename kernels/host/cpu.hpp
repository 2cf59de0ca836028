#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

// What Linux says of this host's processors and memory.
namespace ranksweep {

std::string cpu_model();
/// The instructions that host kernels may use: a level and its extras, as "x86-64-v3+clflushopt".
std::string cpu_architecture();
std::size_t last_level_cache_bytes();
/// From every cache of every core.
void evict_from_caches(std::span<const std::byte> memory);

/// The CPUs this process may run on, in ascending order.
std::vector<int> allowed_cpus();
/// Applies to the calling thread and to the threads that it starts later.
void bind_to_cpus(const std::vector<int>& cpus);
/// The same CPUs with one of each core first, so that ranks share a core only when they must.
std::vector<int> whole_cores_first(std::vector<int> cpus);
/// Empty where the kernel does not say.
std::vector<int> cpus_near_device(const std::string& pci_address);

}  // namespace ranksweep
