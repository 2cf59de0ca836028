#pragma once

#include <memory>

#include "kernels/compiler.hpp"
#include "kernels/device.hpp"
#include "kernels/machine.hpp"

// What each back end provides. In a host-only build the CUDA ones throw.
namespace ranksweep {

std::unique_ptr<Compiler> make_host_compiler();
std::unique_ptr<Device> make_host_device();

std::unique_ptr<Compiler> make_cuda_compiler();
std::unique_ptr<Device> make_cuda_device(int ordinal);
/// Fills in the GPUs and the driver's version, or throws why there are none.
void find_gpus(Machine& machine);

/// Exists in a host-only build, and throws how to get the other kind.
[[noreturn]] void refuse_cuda();

}  // namespace ranksweep
