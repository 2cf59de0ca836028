#pragma once

#include "tests/sim/device/handles.hpp"
#include "tests/sim/device/stream.hpp"
#include "tests/sim/ptx/kernel.hpp"

namespace sim {

struct Function {
  ptx::Kernel kernel;
  std::size_t dynamic_shared_limit = 0;
  bool allows_large_clusters = false;
  // Its cubin had no PTX, so only its name is known.
  bool is_opaque = false;
  bool loaded = false;
  std::atomic<bool> unloaded = false;

  // Lazy loading waits for running kernels, so a first launch behind a shut gate deadlocks.
  void finish_loading(const Context& context) {
    if (!loaded) wait_for_streams(context);
    loaded = true;
  }
};

using Functions = Handles<CUfunction, Function>;

}  // namespace sim
