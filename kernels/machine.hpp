#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/results.hpp"

namespace ranksweep {

struct Gpu {
  /// CUDA's number for it.
  int ordinal = 0;
  std::string name;
  /// "sm_90"
  std::string architecture;
  std::string uuid;
  std::string pci_address;
  std::size_t memory_bytes = 0;
  /// How many of the host's other GPUs it can read and write directly.
  int reachable_peers = 0;
};

/// What one host offers this process.
struct Machine {
  std::string name;
  std::string cpu_model;
  std::string cpu_architecture;
  int cpus = 0;
  std::vector<Gpu> gpus;
  /// Why there are no GPUs.
  std::string gpu_problem;
  /// Why NCCL cannot be used on them.
  std::string nccl_problem;
  TextByName versions;
  /// Whether the rank that describes it can send its state to the launcher.
  bool can_report = true;

  /// Whether the driver is absent, as on any machine without a GPU, and not merely broken.
  bool lacks_driver() const { return gpu_problem.starts_with("libcuda.so.1: cannot open"); }
};

Machine probe_machine(bool look_for_gpus);

}  // namespace ranksweep
