#pragma once

#include <cuda.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#define EXPECT_OK(call) EXPECT_EQ(static_cast<int>(call), 0)

namespace sim::test {

// RANKSWEEP_SIM_ is put before every name except CUDA_VISIBLE_DEVICES and NCCL_HOSTID.
using Switches = std::map<std::string, std::string>;

// The simulator reads its switches once and a fault poisons the process, so every test forks.
void in_processes(int count, const Switches& switches, const std::function<void(int)>& body);

// Inside in_processes: waits for all of them, and returns the bytes that each brought.
std::vector<std::string> meet(const std::string& mine = "");

// Compiles with the real NVRTC: to a cubin, or to PTX for an architecture such as "compute_80".
std::string compile(const std::string& source, const std::string& architecture = "sm_90",
                    bool line_info = true);

// Takes as many nanoseconds as its argument says.
inline constexpr const char* spin_kernel = R"(
  __device__ unsigned long long timer() {
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
  }
  KERNEL(unsigned ns) { for (auto start = timer(); timer() - start < ns;) {} })";

struct Shape {
  unsigned blocks = 1;
  unsigned threads = 1;
  unsigned shared_bytes = 0;
};

// A context with one stream. A second Gpu in a process is a second stream.
struct Gpu {
  explicit Gpu(int device = 0);

  CUdeviceptr allocate(std::size_t bytes) const;
  // Every test kernel is called "kernel".
  CUfunction load(const std::string& source) const;
  CUresult synchronise() const { return cuStreamSynchronize(stream); }
  CUgraphExec capture(const std::function<void()>& work) const;
  // The time between two events around the work.
  long nanoseconds(const std::function<void()>& work) const;
  // Later work on this stream waits for the work so far on the other.
  CUresult follow(const Gpu& other) const;
  // Queues a kernel that spins until the returned flag is set.
  volatile int* shut_gate() const;

  template <class T>
  CUdeviceptr upload(const std::vector<T>& values) const {
    const CUdeviceptr pointer = allocate(values.size() * sizeof(T));
    EXPECT_OK(cuMemcpyHtoDAsync(pointer, values.data(), values.size() * sizeof(T), stream));
    return pointer;
  }

  template <class T>
  std::vector<T> download(CUdeviceptr pointer, std::size_t count) const {
    std::vector<T> values(count);
    EXPECT_OK(cuMemcpyDtoHAsync(values.data(), pointer, count * sizeof(T), stream));
    return values;
  }

  template <class... Arguments>
  CUresult launch(CUfunction kernel, Shape shape, Arguments... arguments) const {
    void* pointers[] = {&arguments..., nullptr};
    return cuLaunchKernel(kernel, shape.blocks, 1, 1, shape.threads, 1, 1, shape.shared_bytes,
                          stream, pointers, nullptr);
  }

  int rank;
  CUstream stream = nullptr;
};

// One process for each GPU.
void on_gpus(int count, Switches switches, const std::function<void(Gpu&)>& body);
inline void on_gpu(const std::function<void(Gpu&)>& body) { on_gpus(1, {}, body); }

inline void* as_pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

}  // namespace sim::test
