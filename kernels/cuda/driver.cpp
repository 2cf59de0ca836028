#include "kernels/cuda/driver.hpp"

#include <array>

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/program.hpp"
#include "kernels/backends.hpp"

namespace ranksweep {
namespace {

std::string_view advice_for(CUresult result) {
  switch (result) {
    case CUDA_ERROR_STUB_LIBRARY:
      return "; this libcuda.so.1 is the toolkit's stub: take its folder out of LD_LIBRARY_PATH";
    case CUDA_ERROR_NO_DEVICE: return "; check nvidia-smi and CUDA_VISIBLE_DEVICES";
    case CUDA_ERROR_SYSTEM_NOT_READY: return "; is nvidia-fabricmanager running?";
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH: return "; reboot, or reload the driver's module";
    case CUDA_ERROR_LAUNCH_FAILED: return "; a kernel trapped, or gave up waiting for a peer";
    default: return "";
  }
}

Gpu describe_gpu(CUdevice device) {
  std::array<char, 256> name{};
  std::array<char, 32> pci_address{};
  CUuuid uuid{};
  Gpu gpu;
  RANKSWEEP_CUDA(cuDeviceGetName, name.data(), name.size() - 1, device);
  RANKSWEEP_CUDA(cuDeviceGetPCIBusId, pci_address.data(), pci_address.size() - 1, device);
  RANKSWEEP_CUDA(cuDeviceGetUuid_v2, &uuid, device);
  RANKSWEEP_CUDA(cuDeviceTotalMem, &gpu.memory_bytes, device);
  gpu.name = name.data();
  gpu.pci_address = pci_address.data();
  for (const char byte : uuid.bytes) gpu.uuid += fmt::format("{:02x}", std::uint8_t(byte));
  gpu.architecture = fmt::format(
      "sm_{}{}", driver().attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device),
      driver().attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
  return gpu;
}

}  // namespace

Driver::Driver() { check(cuInit(0), "cuInit"); }

void Driver::check(CUresult result, std::string_view call) const {
  if (result == CUDA_SUCCESS) return;
  // The stub library leaves these untouched.
  const char* name = nullptr;
  const char* text = nullptr;
  cuGetErrorName(result, &name);
  cuGetErrorString(result, &text);
  throw Error("{} failed with {} ({}: {}){}", call, name != nullptr ? name : "an error",
              static_cast<int>(result), text != nullptr ? text : "no description",
              advice_for(result));
}

int Driver::attribute(CUdevice_attribute which, CUdevice device) const {
  int value = 0;
  check(cuDeviceGetAttribute(&value, which, device), "cuDeviceGetAttribute");
  return value;
}

const Driver& driver() {
  static const Driver instance;
  return instance;
}

void find_gpus(Machine& machine) {
  int version = 0;
  RANKSWEEP_CUDA(cuDriverGetVersion, &version);
  machine.versions["cuda_driver"] = fmt::format("{}.{}", version / 1000, version % 1000 / 10);
  // The functions in `Driver` are all in CUDA 12.0. It is NVRTC's code that needs a driver as new.
  const std::optional<int> loaded = this_program().cuda_major;
  if (const int needed = loaded.value_or(CUDA_VERSION / 1000); version / 1000 < needed) {
    throw Error("the driver supports CUDA {}, but {} needs CUDA {}; update it, or {}",
                machine.versions["cuda_driver"], loaded ? "this torch" : "this build", needed,
                loaded ? "install a torch for that version" : "build with an older toolkit");
  }

  int count = 0;
  RANKSWEEP_CUDA(cuDeviceGetCount, &count);
  if (count == 0) throw Error("the driver shows no GPU{}", advice_for(CUDA_ERROR_NO_DEVICE));
  std::vector<CUdevice> devices(static_cast<std::size_t>(count));
  for (int ordinal = 0; CUdevice & device : devices)
    RANKSWEEP_CUDA(cuDeviceGet, &device, ordinal++);

  std::vector<Gpu> gpus;
  for (const CUdevice device : devices) {
    Gpu& gpu = gpus.emplace_back(describe_gpu(device));
    gpu.ordinal = static_cast<int>(gpus.size()) - 1;
    for (const CUdevice peer : devices) {
      int reachable = 0;
      if (peer != device) RANKSWEEP_CUDA(cuDeviceCanAccessPeer, &reachable, device, peer);
      gpu.reachable_peers += reachable;
    }
  }
  machine.gpus = std::move(gpus);
}

}  // namespace ranksweep
