#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace sim {

inline constexpr std::size_t l2_bytes = 256 << 10;
inline constexpr std::size_t default_shared_bytes = 48 << 10;
inline constexpr std::size_t opt_in_shared_bytes = 227 << 10;
inline constexpr int max_block_threads = 1024;
// What one SM holds.
inline constexpr std::size_t sm_shared_bytes = 228 << 10;
inline constexpr std::size_t sm_threads = 2048;
inline constexpr std::size_t sm_blocks = 32;
// What every kernel claims to use.
inline constexpr int kernel_registers = 32;
// Reads as NaN or as a huge number in every floating-point type.
inline constexpr int poison_byte = 0x7f;

struct InjectedError {
  int rank;
  std::size_t bytes;
};

// The environment, read once. A "gpu" is a physical index, which CUDA_VISIBLE_DEVICES leaves alone.
struct Settings {
  std::vector<int> architectures;  // one for each gpu
  std::vector<int> sms;            // likewise
  std::vector<int> visible_gpus;
  int slices;  // so many gpus in a row are MIG slices of one card
  std::size_t memory_bytes;
  std::uint32_t seed;
  bool peer_access;
  bool launch_blocking;
  std::vector<long> blocking_graph_launches;
  bool virtual_clock;
  std::uint64_t launch_gap_ns;
  bool opaque_cubins;
  int driver_version;
  int nccl_version;
  bool nccl_needs_newer_driver;
  std::optional<InjectedError> nccl_error;
  int nvlink_domain;  // 0: this host is a domain of its own
  bool ll128_is_safe;
  bool has_rdma;
  bool has_net_plugin;
  int throttled_gpu;
  int slow_gpu;
  int foreign_process_gpu;
  bool cupti_busy;
};

const Settings& settings();

// True only the first time in a process. It lives here so that all copies of NCCL share it.
bool start_net_plugin();

std::string pci_bus_id(int gpu);
CUuuid gpu_uuid(int gpu);
// What follows "GPU" or "MIG" in its name.
std::string uuid_text(int gpu);

}  // namespace sim
