#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace ranksweep {

/// Puts work on a stream. On CUDA it returns before the work is done.
using Enqueue = std::function<void()>;

struct Graph {
  /// Empty if nothing was enqueued.
  Enqueue launch;
  /// The host must run a function of its own in each replay.
  bool has_host_nodes = false;
};

/// Runs work in the order it was enqueued. On host, that is at once.
class Stream {
 public:
  /// Called again and again during each wait, which it ends by throwing.
  using WhileWaiting = std::function<void(double seconds_waited)>;

  virtual ~Stream() = default;

  virtual void set(void* to, std::uint8_t byte, std::size_t bytes) = 0;
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  /// These two wait for the stream.
  virtual void upload(void* to, const void* from, std::size_t bytes) = 0;
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;

  /// What is enqueued here from now on comes after all that `other` holds now.
  virtual void follow(Stream& other) = 0;

  /// When a graph goes to the device. A first launch that has to take it there is slower.
  enum class Upload { at_once, at_first_launch };
  /// Records what `calls` enqueues, here and on streams that follow this one. Throws if it cannot.
  virtual Graph capture(Enqueue calls, Upload when = Upload::at_once) = 0;
  /// What a capture that another library has begun here holds so far; `launch` will replay it.
  virtual Graph captured_so_far(Enqueue launch) = 0;

  virtual void start_clock() = 0;
  virtual void stop_clock() = 0;
  /// Waits for the stream.
  virtual double clock_us() = 0;

  virtual void wait() = 0;
  /// Waits for all streams of the device, with no deadline.
  virtual void wait_for_device() = 0;

  /// The CUstream, or null.
  virtual void* native() const = 0;
};

}  // namespace ranksweep
