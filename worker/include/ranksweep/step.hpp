#pragma once

#include <cstddef>
#include <cstring>
#include <functional>
#include <type_traits>
#include <variant>
#include <vector>

#include <ranksweep/buffer.hpp>
#include <ranksweep/collective.hpp>
#include <ranksweep/kernel.hpp>

namespace ranksweep {

class LoadedKernel;
struct Recording;

// Defined in <ranksweep/device/peers.h>.
namespace device {
template <typename T>
struct Peers;
struct BarrierState;
}  // namespace device

/// A handle to a loaded kernel.
class Kernel {
 private:
  friend class Setup;
  friend class Step;
  Kernel(LoadedKernel& loaded, std::string entry) : loaded_(&loaded), entry_(std::move(entry)) {}

  LoadedKernel* loaded_;
  std::string entry_;
};

/// The escape hatch: what cuBLAS, kernels built with nvcc, or raw NCCL and MPI calls need.
class Native {
 public:
  /// The cudaStream_t to enqueue on; null on host.
  virtual void* stream() const = 0;
  /// The ncclComm_t of the step's group; on host, a pointer to the MPI_Comm.
  virtual void* communicator() const = 0;
  /// Where `buffer` is in this call. It moves from one call to the next.
  virtual void* address(Buffer buffer) const = 0;

  template <typename T>
  T* pointer(Buffer buffer) const {
    return static_cast<T*>(address(buffer));
  }

  /// What a kernel would receive for `shared`, which `Step::native` must have been given.
  template <typename T>
  device::Peers<T> peers(const PeerBuffers& shared) const {
    device::Peers<T> all{};
    find_peers(shared, &all);
    return all;
  }
  template <typename State = device::BarrierState>
  device::Peers<State> barrier(const PeerBuffers& declared) const {
    return peers<State>(declared);
  }

  /// A function of the NCCL or MPI that `communicator` belongs to. Throws if it has none.
  template <typename Function>
  Function* symbol(const char* name) const {
    return reinterpret_cast<Function*>(find_symbol(name));
  }

 protected:
  ~Native() = default;

 private:
  virtual void find_peers(const PeerBuffers& shared, void* all) const = 0;
  virtual void* find_symbol(const char* name) const = 0;
};

using NativeHook = std::function<void(const Native&)>;

/// A buffer that goes to `peer`, or comes from it.
struct Transfer {
  int peer;
  Buffer buffer;
};

namespace detail {

struct PlainArgument {
  std::vector<std::byte> bytes;
  /// 'p'ointer, 'i'nteger, 'f'loating point or 's'truct.
  char kind;
};

using Argument = std::variant<Buffer, PeerBuffers, PlainArgument>;

template <typename T>
Argument argument(const T& value) {
  if constexpr (std::is_same_v<T, Buffer> || std::is_same_v<T, PeerBuffers>) {
    return value;
  } else {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_array_v<T>,
                  "a kernel takes buffers, numbers and plain structs");
    const auto* bytes = reinterpret_cast<const std::byte*>(&value);
    return PlainArgument{{bytes, bytes + sizeof value},
                         std::is_pointer_v<T> || std::is_null_pointer_v<T> ? 'p'
                         : std::is_floating_point_v<T>                     ? 'f'
                         : std::is_scalar_v<T>                             ? 'i'
                                                                           : 's'};
  }
}

}  // namespace detail

/// Says what one call is. Operations are recorded here, and run later in this order.
class Step {
 public:
  explicit Step(Recording& recording) : recording_(recording) {}

  /// Records into the same call, but its collectives, exchanges, peers and barriers stay within
  /// `group`, and ranks are numbered there.
  Step within(Group group) const;

  /// Runs the branches side by side, each on a stream of its own, and goes on when all have ended.
  /// None may wait for another: on host they run in order.
  void parallel(const std::vector<std::function<void(Step&)>>& branches);

  /// The arguments must have the kernel's own parameter types: nothing is converted.
  template <typename... Arguments>
  void launch(const Kernel& kernel, const Grid& grid, const Arguments&... arguments) {
    record_launch(kernel, grid, {detail::argument(arguments)...});
  }

  // The library's collectives: NCCL or MPI. All ranks must record the same ones.
  void all_reduce(Buffer send, Buffer receive, Op op = Op::sum);
  void all_gather(Buffer send, Buffer receive);
  void reduce_scatter(Buffer send, Buffer receive, Op op = Op::sum);
  void collective(const CollectiveCall& call, Buffer send, Buffer receive);
  /// The library's sends and receives, all at once. Only the ranks named take part; between two of
  /// them, transfers are paired in order, and must agree in type and count. Empty ones are dropped.
  void exchange(const std::vector<Transfer>& sends, const std::vector<Transfer>& receives);

  void copy(Buffer from, Buffer to);
  void zero(Buffer buffer);

  /// `hook` is called whenever a call is enqueued or captured. It must not wait for the device.
  void native(NativeHook hook);
  /// The same, for a hook that asks for the peers of these buffers and barriers.
  void native(NativeHook hook, const std::vector<PeerBuffers>& shared);

 private:
  void record_launch(const Kernel& kernel, const Grid& grid,
                     std::vector<detail::Argument> arguments);

  Recording& recording_;
  std::size_t group_ = 0;
};

}  // namespace ranksweep
