// Copies and memsets.

#include <cstring>
#include <vector>

#include "tests/sim/device/memory.hpp"
#include "tests/sim/device/stream.hpp"
#include "tests/sim/driver/call.hpp"

using namespace sim;

namespace {

void require_range(std::uint64_t address, std::size_t bytes) {
  require(find_region(address).holds(address, bytes), CUDA_ERROR_INVALID_VALUE,
          "a copy or memset reaches outside its allocation");
}

bool is_pinned(const void* host, std::size_t bytes) {
  const auto address = reinterpret_cast<std::uint64_t>(host);
  const Region region = find_region(address);
  require(host != nullptr && !region.behind_l2(), CUDA_ERROR_INVALID_VALUE, "not a host pointer");
  if (region.place == Place::nowhere) return false;
  require_range(address, bytes);
  return true;
}

Operation pinned_copy(OperationKind kind, std::uint64_t to, std::uint64_t from, std::size_t bytes) {
  Operation copy = device_copy(to, from, bytes);
  copy.kind = kind;
  return copy;
}

template <class Body>
CUresult transfer_call(CUstream handle, CUdeviceptr device, std::size_t bytes, const Body& body) {
  return context_call([&](Context&) {
    const auto stream = Stream::find(handle);
    if (bytes == 0) return;
    require_range(device, bytes);
    body(*stream);
  });
}

}  // namespace

// Pinned memory is read when the copy runs. Pageable memory is staged before the call returns,
// except in a capture, which keeps only the pointer.
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream handle) {
  return transfer_call(handle, to, bytes, [&](Stream& stream) {
    constexpr auto kind = OperationKind::copy_to_device;
    if (is_pinned(from, bytes)) {
      stream.submit(pinned_copy(kind, to, reinterpret_cast<std::uint64_t>(from), bytes));
      return;
    }
    const auto* source = static_cast<const std::byte*>(from);
    std::vector<std::byte> staged;
    if (!stream.capture()) staged.assign(source, source + bytes);
    stream.submit({kind, "copy", bytes, [=, staged = std::move(staged)](Execution& execution) {
                     std::memcpy(execution.access(to, bytes),
                                 staged.empty() ? source : staged.data(), bytes);
                   }});
  });
}

// A copy to pageable memory returns only when it is complete.
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream handle) {
  return transfer_call(handle, from, bytes, [&](Stream& stream) {
    constexpr auto kind = OperationKind::copy_to_host;
    if (is_pinned(to, bytes)) {
      stream.submit(pinned_copy(kind, reinterpret_cast<std::uint64_t>(to), from, bytes));
      return;
    }
    stream.submit({kind, "copy", bytes, [=](Execution& execution) {
                     std::memcpy(to, execution.access(from, bytes), bytes);
                   }});
    if (!stream.capture()) stream.wait();
    require_no_fault();
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream handle) {
  return transfer_call(handle, to, bytes, [&](Stream& stream) {
    require_range(from, bytes);
    stream.submit(device_copy(to, from, bytes));
  });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream handle) {
  return transfer_call(handle, to, bytes, [&](Stream& stream) {
    stream.submit({OperationKind::memset, "memset", bytes, [=](Execution& execution) {
                     std::memset(execution.access(to, bytes), value, bytes);
                   }});
  });
}
