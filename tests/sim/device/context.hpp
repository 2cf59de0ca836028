#pragma once

#include <cuda.h>

#include <algorithm>
#include <atomic>

#include "tests/sim/device/l2_cache.hpp"

namespace sim {

// The primary context of one visible device.
struct Context {
  CUdevice device = 0;
  int gpu = 0;
  int architecture = 0;
  int sms = 0;
  std::atomic<int> retains = 0;
  L2Cache l2;
  // The latest time at which the host saw work end. What it queues afterwards starts no earlier, on
  // any stream.
  std::atomic<std::uint64_t> host_time_ns = 0;

  void host_saw(std::uint64_t ns) { host_time_ns = std::max(host_time_ns.load(), ns); }
};

void initialise();
void require_initialised();

Context& primary_context(CUdevice device);
void set_current_context(CUcontext handle);
// Null if this thread has none.
Context* bound_context();
// Throws if this thread has none, or if the device has faulted.
Context& current_context();

// After a fault on the device, every call in the process that needs a context fails the same way.
void set_sticky_error(CUresult code);
CUresult sticky_error();
void require_no_fault();

}  // namespace sim
