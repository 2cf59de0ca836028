#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "tests/sim/driver/call.hpp"

namespace sim::runtime {

// Keeps an error for cudaGetLastError. The two APIs give the same numbers to the same errors.
cudaError_t note_result(CUresult result);

// Makes the device's primary context current on this thread, and retains it for good.
void use_device(int device);

// Passes on a driver call's failure. The driver has already complained of it.
inline void check(CUresult result) { require(result == CUDA_SUCCESS, result); }

// Runs the body of a function that needs no context.
template <class Body>
cudaError_t runtime_call(const Body& body) {
  return note_result(driver_call([&] {
    initialise();
    body();
  }));
}

// Like the real runtime, it takes the thread's current context, or else that of device 0.
inline void ensure_context() {
  if (bound_context() == nullptr) use_device(0);
}

template <class Body>
cudaError_t device_call(const Body& body) {
  return runtime_call([&] {
    ensure_context();
    body();
  });
}

// For a function that is the driver's under another name.
template <class Function, class... Arguments>
cudaError_t forward_to(Function* function, Arguments... arguments) {
  return device_call([&] { check(function(arguments...)); });
}

}  // namespace sim::runtime
