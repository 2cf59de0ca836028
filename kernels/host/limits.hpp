#pragma once

#include <cstddef>
#include <limits>
#include <string>

#include "core/files.hpp"

// What Linux lets this process have.
namespace ranksweep {

/// The value on a file's first line of the form "name: value" or "name value".
std::string named_field(const fs::path& path, std::string_view name);

struct AvailableMemory {
  /// For all processes under the same limit.
  std::size_t bytes;
  /// Empty where it is the host's own memory.
  std::string limit = {};
};

/// What can be allocated without swapping or reaching a limit.
AvailableMemory available_memory();
std::size_t resident_memory_bytes();
/// For the end of a message about memory: "; ulimit -v limits...", or nothing.
std::string note_on_address_space();

struct CpuQuota {
  double cores = std::numeric_limits<double>::infinity();
  /// The same for all processes that share it.
  std::string group = {};
};

CpuQuota cpu_quota();

}  // namespace ranksweep
