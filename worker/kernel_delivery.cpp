#include "worker/kernel_delivery.hpp"

#include <set>

#include "core/text.hpp"
#include "kernels/cache.hpp"

namespace ranksweep {

KernelPaths deliver_kernels(KernelPaths kernels, const Control& ranks, RankLink& link) {
  // For the life of the process: the loader knows a library by its path, which must not come again.
  static std::map<std::string, Descriptor> in_memory;
  std::set<std::string> lacking;
  for (const auto& [architecture, paths] : kernels) {
    for (const auto& [id, path] : paths) {
      if (!in_memory.contains(path) && !KernelCache::has(path)) lacking.insert(path);
    }
  }
  if (!ranks.all(lacking.empty())) {
    std::set<std::string> wanted;
    for (const std::string& list : ranks.gather(join({lacking.begin(), lacking.end()}, "\n"))) {
      for (std::string& path : split(list, '\n')) wanted.insert(std::move(path));
    }
    std::string answer;
    if (ranks.is_root()) {
      link.report(KernelsWanted{{wanted.begin(), wanted.end()}});
      answer = link.next_order();
    }
    ranks.barrier_within();
    for (const auto& [path, entry] : parse_cache_entries(ranks.broadcast(std::move(answer)))) {
      if (lacking.contains(path) && !KernelCache::store(path, entry)) in_memory[path].write(entry);
    }
  }
  for (auto& [architecture, paths] : kernels) {
    for (auto& [id, path] : paths) {
      if (const auto kept = in_memory.find(path); kept != in_memory.end())
        path = kept->second.path();
    }
  }
  return kernels;
}

}  // namespace ranksweep
