// Each thread's last error, and the names of errors.

#include <utility>

#include "tests/sim/runtime/call.hpp"

namespace {

thread_local cudaError_t last_error = cudaSuccess;

const char* error_text(decltype(cuGetErrorName)* look_up, cudaError_t error) {
  const char* text = nullptr;
  look_up(static_cast<CUresult>(error), &text);
  return text != nullptr ? text : "unrecognized error code";
}

}  // namespace

cudaError_t sim::runtime::note_result(CUresult result) {
  const auto error = static_cast<cudaError_t>(result);
  if (error != cudaSuccess && error != cudaErrorNotReady) last_error = error;
  return error;
}

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

cudaError_t cudaPeekAtLastError() { return last_error; }

// The name is the driver's, such as CUDA_ERROR_INVALID_VALUE.
const char* cudaGetErrorName(cudaError_t error) { return error_text(cuGetErrorName, error); }

const char* cudaGetErrorString(cudaError_t error) { return error_text(cuGetErrorString, error); }
