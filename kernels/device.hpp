#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <ranksweep/kernel.hpp>

#include "core/files.hpp"
#include "kernels/stream.hpp"

namespace ranksweep {

/// Frees itself.
using Memory = std::shared_ptr<std::byte>;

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
  /// Why this device cannot run such a grid; empty if it can. Blocks that wait for each other, like
  /// those of a cooperative launch, must be resident together.
  virtual std::string why_unsupported(const Grid& grid, bool blocks_wait) = 0;
  virtual void launch(Stream& stream, const Grid& grid, void** arguments) = 0;

  /// For callers that know the exact parameter types.
  template <typename... Args>
  void operator()(Stream& stream, const Grid& grid, Args... args) {
    void* arguments[]{&args...};
    launch(stream, grid, arguments);
  }
};

/// Host memory that kernels can reach too.
struct MappedMemory {
  Memory on_host;
  void* on_device;
};

/// One GPU, or one core. It outlives all that it makes.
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
  /// 1 on host.
  virtual unsigned sm_count() const = 0;

  virtual std::unique_ptr<Stream> make_stream(Stream::WhileWaiting check) = 0;
  virtual std::unique_ptr<LoadedKernel> load(const fs::path& cache_entry,
                                             const std::string& entry) = 0;
};

}  // namespace ranksweep
