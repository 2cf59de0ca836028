#include "tests/sim/nccl/registry.hpp"

#include <list>

#include "tests/sim/device/memory.hpp"
#include "tests/sim/nccl/communicator.hpp"
#include "tests/sim/nccl/error.hpp"

namespace sim::nccl {
namespace {

struct Registration {
  const Communicator* owner;
  std::uint64_t start;
  std::size_t bytes;
  bool is_window;
  // Graphs that captured a call on the range share it.
  std::shared_ptr<const void> token = std::make_shared<int>();
};

std::list<Registration> registrations;

}  // namespace

void* allocate(std::size_t bytes) {
  CUdeviceptr address = 0;
  expect(cuMemAlloc(&address, bytes) == CUDA_SUCCESS, ncclUnhandledCudaError,
         "Cuda failure in ncclMemAlloc");
  shareable_allocations().insert(address);
  return reinterpret_cast<void*>(address);
}

void release(void* memory) {
  const auto address = reinterpret_cast<std::uint64_t>(memory);
  // The real one says nothing, and a later call uses the freed pages.
  if (std::ranges::count(registrations, address, &Registration::start) > 0) {
    complain("ncclMemFree of memory that is still registered");
    std::abort();
  }
  expect(shareable_allocations().erase(address) > 0, ncclInvalidArgument, "not from ncclMemAlloc");
  cuMemFree(address);
}

bool is_allocated(std::uint64_t address) {
  return shareable_allocations().contains(find_region(address).base);
}

void* add_registration(const Communicator& owner, void* memory, std::size_t bytes, bool is_window) {
  const auto start = reinterpret_cast<std::uint64_t>(memory);
  // Without a window, NCCL only inspects the pointer.
  if (is_window) forbid_any_capture("registering a window");
  expect(find_region(start).holds(start, bytes), ncclInvalidArgument, "the range is not allocated");
  expect(!is_window || (is_allocated(start) && start % 4096 == 0), ncclUnhandledCudaError,
         "a window needs memory from ncclMemAlloc, at a multiple of 4096 bytes");
  return &registrations.emplace_back(Registration{&owner, start, bytes, is_window});
}

void remove_registration(const Communicator& owner, void* handle, bool is_window) {
  const auto found = std::ranges::find_if(registrations, [&](const Registration& known) {
    return &known == handle && known.owner == &owner && known.is_window == is_window;
  });
  expect(found != registrations.end(), ncclInvalidUsage, "no such registration");
  expect(is_window ? !owner.has_live_graphs() : found->token.use_count() == 1, ncclInvalidUsage,
         "a graph may still use the registered memory");
  registrations.erase(found);
}

void hold_registrations(const Communicator& owner, std::uint64_t address, Graph& graph) {
  for (const Registration& known : registrations) {
    if (known.owner == &owner && address - known.start < known.bytes) {
      graph.tokens.push_back(known.token);
    }
  }
}

bool is_in_window(const Communicator& owner, std::uint64_t address) {
  return std::ranges::any_of(registrations, [&](const Registration& known) {
    return known.owner == &owner && known.is_window && address - known.start < known.bytes;
  });
}

}  // namespace sim::nccl
