#pragma once

#include <cuda.h>

#include "tests/sim/device/context.hpp"
#include "tests/sim/device/failure.hpp"

namespace sim {

// Runs the body of an exported function and turns its Failure into a result code.
template <class Body>
CUresult driver_call(const Body& body) {
  try {
    body();
    return CUDA_SUCCESS;
  } catch (const Failure& failure) {
    complain(failure.what());
    return failure.code;
  }
}

// The same, for functions that need a current context on a device that has not faulted.
template <class Body>
CUresult context_call(const Body& body) {
  return driver_call([&] { body(current_context()); });
}

template <class T>
T& out(T* pointer) {
  if (pointer == nullptr) throw Failure(CUDA_ERROR_INVALID_VALUE, "a null output pointer");
  return *pointer;
}

}  // namespace sim
