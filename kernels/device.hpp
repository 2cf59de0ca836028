#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <ranksweep/kernel.hpp>

#include "core/files.hpp"

namespace ranksweep {

/// Frees itself.
using Memory = std::shared_ptr<std::byte>;
/// Puts work on the device. On CUDA it returns before the work is done.
using Enqueue = std::function<void()>;

struct KernelParameter {
  std::size_t size;
  /// 'p'ointer, 'i'nteger, 'f'loating point or 's'truct; 0 when unknown.
  char kind = 0;
};

class LoadedKernel {
 public:
  virtual ~LoadedKernel() = default;

  /// Nothing where the driver cannot tell.
  virtual std::optional<std::vector<KernelParameter>> parameters() const = 0;
  virtual void launch(const Grid& grid, void** arguments) = 0;

  /// For callers that know the exact parameter types.
  template <typename... Args>
  void operator()(const Grid& grid, Args... args) {
    void* arguments[]{&args...};
    launch(grid, arguments);
  }
};

/// Host memory that kernels can reach too.
struct MappedMemory {
  Memory on_host;
  void* on_device;
};

/// One GPU with one stream, or one core. Work runs in the order it was enqueued.
class Device {
 public:
  virtual ~Device() = default;

  /// Null when there is not enough.
  virtual Memory allocate(std::size_t bytes) = 0;
  virtual MappedMemory allocate_mapped(std::size_t bytes) = 0;
  virtual std::size_t free_bytes() const = 0;
  /// Of the whole GPU, or of this process.
  virtual std::size_t used_bytes() const = 0;
  /// The L2 of a GPU, the last-level cache of a CPU.
  virtual std::size_t cache_bytes() const = 0;

  virtual void set(void* to, std::uint8_t byte, std::size_t bytes) = 0;
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  /// These two wait for the device.
  virtual void upload(void* to, const void* from, std::size_t bytes) = 0;
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;

  virtual std::unique_ptr<LoadedKernel> load(const fs::path& cache_entry,
                                             const std::string& entry) = 0;

  /// Records what `calls` enqueues, and returns what replays it. Throws if that cannot be done;
  /// the result is empty if nothing was enqueued.
  virtual Enqueue capture(Enqueue calls) = 0;

  virtual void start_clock() = 0;
  virtual void stop_clock() = 0;
  /// Waits for the device.
  virtual double clock_us() = 0;

  virtual void wait() = 0;
  /// `check` is called again and again during each wait, and ends it by throwing.
  void while_waiting(std::function<void(double seconds_waited)> check) {
    while_waiting_ = std::move(check);
  }

  /// The CUstream, or null.
  virtual void* native_stream() const = 0;

 protected:
  std::function<void(double)> while_waiting_ = [](double) {};
};

}  // namespace ranksweep
