#pragma once

#include <cstddef>

/// Enqueues output[i] = input[i]^2 on a cudaStream_t. Throws if the launch fails.
void enqueue_square(const float* input, float* output, std::size_t count, void* stream);
