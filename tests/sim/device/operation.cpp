#include "tests/sim/device/operation.hpp"

#include <fmt/format.h>

#include <cstring>
#include <utility>

#include "tests/sim/device/failure.hpp"
#include "tests/sim/device/memory.hpp"

namespace sim {

std::byte* Execution::access(std::uint64_t address, std::size_t bytes) {
  if (bytes == 0) return nullptr;
  const Region region = find_region(address);
  if (!region.holds(address, bytes)) {
    throw Failure(CUDA_ERROR_ILLEGAL_ADDRESS,
                  fmt::format("{} bytes at {:#x} are outside every allocation", bytes, address));
  }
  if (region.behind_l2()) touch(address, bytes);
  return region.data + (address - region.base);
}

void Execution::touch(std::uint64_t address, std::size_t bytes) {
  constexpr std::uint64_t miss_ns = 10;
  if (settings().virtual_clock) cost_ns += miss_ns * context.l2.touch(address, bytes);
}

Operation device_copy(std::uint64_t destination, std::uint64_t source, std::size_t bytes) {
  return {OperationKind::copy_on_device, "copy", bytes, [=](Execution& execution) {
            const std::byte* from = execution.access(source, bytes);
            std::memmove(execution.access(destination, bytes), from, bytes);
          }};
}

Operation opaque_kernel(std::string name) {
  return {OperationKind::kernel, std::move(name), 0, [](Execution&) {}};
}

}  // namespace sim
