// Ordinary CUDA, built by nvcc. It knows nothing of ranksweep.
#include "square.hpp"

#include <stdexcept>

__global__ void square(const float* input, float* output, std::size_t count) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) output[i] = input[i] * input[i];
}

void enqueue_square(const float* input, float* output, std::size_t count, void* stream) {
  const auto blocks = static_cast<unsigned>(count / 256 + 1);
  square<<<blocks, 256, 0, static_cast<cudaStream_t>(stream)>>>(input, output, count);
  const cudaError_t error = cudaGetLastError();
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}
