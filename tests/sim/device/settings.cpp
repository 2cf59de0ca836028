#include "tests/sim/device/settings.hpp"

#include <fmt/format.h>

#include <atomic>
#include <charconv>
#include <cstdlib>

#include "tests/sim/device/failure.hpp"
#include "tests/sim/device/text.hpp"

namespace sim {
namespace {

std::string variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

// A mistyped switch would silently turn a fault test into a test of nothing.
[[noreturn]] void reject_switch(const std::string& name) {
  complain(fmt::format("cannot understand {}={}", name, variable(name)));
  std::_Exit(2);
}

std::vector<long> numbers(const std::string& name) {
  std::vector<long> values;
  for (const auto& piece : split(variable(name), ",:")) {
    const char* end = piece.data() + piece.size();
    const auto parsed = std::from_chars(piece.data(), end, values.emplace_back());
    if (parsed.ptr != end || parsed.ec != std::errc{} || values.back() < 0) reject_switch(name);
  }
  return values;
}

template <class T>
T number(const std::string& name, T fallback) {
  const auto values = numbers(name);
  if (values.size() > 1) reject_switch(name);
  return values.empty() ? fallback : static_cast<T>(values[0]);
}

// The last value repeats.
std::vector<int> for_each_gpu(const std::string& name, int gpus, int fallback) {
  std::vector<int> values;
  for (const long value : numbers(name)) values.push_back(static_cast<int>(value));
  const int last = values.empty() ? fallback : values.back();
  values.resize(static_cast<std::size_t>(gpus), last);
  return values;
}

// Like the real driver, stops at the first entry that names no GPU.
std::vector<int> visible_gpus(int count) {
  std::vector<int> gpus;
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
  if (list == nullptr) {
    for (int gpu = 0; gpu < count; ++gpu) gpus.push_back(gpu);
    return gpus;
  }
  for (const auto& entry : split(list, ", ")) {
    int gpu = 0;
    while (gpu < count && entry != std::to_string(gpu) &&
           !("GPU" + uuid_text(gpu)).starts_with(entry))
      ++gpu;
    if (gpu == count) break;
    if (std::count(gpus.begin(), gpus.end(), gpu) != 0) return {};
    gpus.push_back(gpu);
  }
  return gpus;
}

Settings read_settings() {
  Settings read{};
  const int count = number("RANKSWEEP_SIM_GPUS", 1);
  read.architectures = for_each_gpu("RANKSWEEP_SIM_ARCH", count, 90);
  read.sms = for_each_gpu("RANKSWEEP_SIM_SMS", count, 16);
  read.visible_gpus = visible_gpus(count);
  read.slices = number("RANKSWEEP_SIM_SLICES", 1);
  if (read.slices == 0) reject_switch("RANKSWEEP_SIM_SLICES");
  read.memory_bytes = number("RANKSWEEP_SIM_MEMORY", std::size_t{16} << 30);
  read.seed = number("RANKSWEEP_SIM_SEED", 1U);
  read.peer_access = !number("RANKSWEEP_SIM_NO_PEER_ACCESS", false) && read.slices == 1;
  read.launch_blocking = number("RANKSWEEP_SIM_LAUNCH_BLOCKING", false);
  read.blocking_graph_launches = numbers("RANKSWEEP_SIM_BLOCKING_GRAPH_LAUNCHES");
  const auto clock = variable("RANKSWEEP_SIM_CLOCK");
  read.virtual_clock = clock == "virtual";
  if (!read.virtual_clock && !clock.empty() && clock != "real") {
    reject_switch("RANKSWEEP_SIM_CLOCK");
  }
  read.launch_gap_ns = number("RANKSWEEP_SIM_LAUNCH_GAP_NS", std::uint64_t{0});
  read.opaque_cubins = number("RANKSWEEP_SIM_OPAQUE_CUBINS", false);
  read.driver_version = number("RANKSWEEP_SIM_DRIVER_VERSION", CUDA_VERSION);
  read.nccl_version = number("RANKSWEEP_SIM_NCCL_VERSION", 22809);
  read.nccl_needs_newer_driver = number("RANKSWEEP_SIM_NCCL_NEEDS_NEWER_DRIVER", false);
  if (const auto error = numbers("RANKSWEEP_SIM_NCCL_ERROR"); !error.empty()) {
    if (error.size() != 2) reject_switch("RANKSWEEP_SIM_NCCL_ERROR");
    read.nccl_error = {static_cast<int>(error[0]), static_cast<std::size_t>(error[1])};
  }
  read.nvlink_domain = number("RANKSWEEP_SIM_NVLINK_DOMAIN", 0);
  read.ll128_is_safe = read.peer_access && !number("RANKSWEEP_SIM_NO_LL128", false);
  read.has_rdma = !number("RANKSWEEP_SIM_NO_RDMA", false);
  read.has_net_plugin = number("RANKSWEEP_SIM_NET_PLUGIN", false);
  read.slow_gpu = number("RANKSWEEP_SIM_SLOW", -1);
  read.throttled_gpu = number("RANKSWEEP_SIM_THROTTLED", -1);
  read.foreign_process_gpu = number("RANKSWEEP_SIM_FOREIGN_PROCESS", -1);
  read.cupti_busy = number("RANKSWEEP_SIM_CUPTI_BUSY", false);
  return read;
}

}  // namespace

// Global state is never destroyed, here or elsewhere: stream threads may outlive main().
const Settings& settings() {
  static const auto* const instance = new Settings(read_settings());
  return *instance;
}

bool start_net_plugin() {
  static std::atomic<bool> is_started = false;
  return settings().has_net_plugin && !is_started.exchange(true);
}

std::string pci_bus_id(int gpu) {
  return fmt::format("0000:{:02X}:00.0", 0x18 + gpu / settings().slices);
}

CUuuid gpu_uuid(int gpu) {
  CUuuid uuid{"?simulated gpu"};
  uuid.bytes[0] = static_cast<char>(0xa0 + gpu);
  return uuid;
}

std::string uuid_text(int gpu) {
  std::string text;
  const auto uuid = gpu_uuid(gpu);
  for (int i = 0; i < 16; ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(uuid.bytes[i]));
  }
  return text;
}

}  // namespace sim
