#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>

#include "tests/sim/device/graph.hpp"

namespace sim {

// A place in a stream's work, which other streams can wait for: what an event holds.
struct Point {
  // Outside a capture. Invalid where there is nothing to wait for.
  std::shared_future<std::uint64_t> time_ns;
  // In a capture, a point is only the start of edges, and never gets a time.
  bool captured = false;
  std::weak_ptr<Capture> capture;
  NodeSet nodes;

  bool reached_within(std::chrono::microseconds limit) const {
    return !time_ns.valid() || time_ns.wait_for(limit) == std::future_status::ready;
  }
  // Null once it has ended.
  std::shared_ptr<Capture> open_capture() const;
};

// Runs its work in order on a thread of its own, or records it while capturing.
class Stream {
 public:
  static CUstream create(Context& context);
  // A null handle means the default stream of the current context.
  static std::shared_ptr<Stream> find(CUstream handle);
  // Work that is already queued still runs.
  static void destroy(CUstream handle);

  explicit Stream(Context& context) : context_(context), timeline_(context) {}
  const Context& context() const { return context_; }

  // If the operation is captured, the graph and its instances keep the token alive.
  void submit(Operation operation, std::shared_ptr<const void> token = nullptr);
  void launch(const Graph& graph);

  // The end of the work so far.
  Point tip();
  // The same, but with a time that is no earlier than this call, as an event has.
  Point record();
  // Later work waits for the point. If that is in a capture, this stream joins the capture.
  void follow(const Point& point);

  void wait();
  bool wait_for(std::chrono::microseconds limit);

  void begin_capture(CUstreamCaptureMode mode);
  CUgraph end_capture();
  std::shared_ptr<Capture> capture();
  // What the next captured node will depend on. It is valid until the next call on this stream.
  const std::vector<CUgraphNode>& capture_dependencies();
  // For calls that are illegal on a capturing stream: fails the call and spoils the capture.
  void forbid_capture(const char* call);

 private:
  struct Task {
    std::function<void()> work;  // empty for events
    Point after;
    // Counts through all streams.
    std::uint64_t number = 0;
    std::chrono::steady_clock::time_point queued_at;
    std::uint64_t not_before_ns = 0;
    std::promise<std::uint64_t> end_ns;
  };

  // Throws if the capture is spoilt.
  std::shared_ptr<Capture> sound_capture();
  void enqueue(Task task);
  void serve();
  void give_way(const Task& task) const;
  // This stream's next work, seen from another stream's task.
  Overtaker overtaker_of(const Task& task);

  Context& context_;
  Timeline timeline_;
  std::mutex mutex_;
  std::condition_variable queued_;
  std::condition_variable drained_;
  std::deque<Task> tasks_;  // the running task stays at the front
  Point last_task_;
  std::atomic<std::uint64_t> last_started_ = 0;
  bool closed_ = false;
  std::shared_ptr<Capture> capture_;
  std::size_t branch_ = 0;
  std::vector<CUgraphNode> dependencies_;
};

inline bool is_default_stream(CUstream handle) {
  return handle == nullptr || handle == CU_STREAM_LEGACY;
}

// Waits for every stream of the context, including those that have been destroyed.
void wait_for_streams(const Context& context);

// Sets which captures forbid this thread's unsafe calls, and returns the previous mode.
CUstreamCaptureMode exchange_capture_mode(CUstreamCaptureMode mode);
// For allocation and the like, which the mode of the capture or of the thread may allow.
void forbid_unsafe_call(const char* call);
// For calls that no capture mode allows.
void forbid_any_capture(const char* call);

}  // namespace sim
