#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "tests/sim/device/operation.hpp"

namespace sim {

struct Capture {
  CUstreamCaptureMode mode;
  std::thread::id thread = std::this_thread::get_id();
  std::atomic<bool> invalidated = false;
  Graph graph;
};

// Runs its work in order on a thread of its own, or records it while capturing.
class Stream {
 public:
  static CUstream create(Context& context);
  static std::shared_ptr<Stream> find(CUstream handle);
  // Work that is already queued still runs.
  static void destroy(CUstream handle);

  explicit Stream(Context& context) : context_(context) {}
  const Context& context() const { return context_; }

  // If the operation is captured, the graph and its instances keep the token alive.
  void submit(Operation operation, std::shared_ptr<const void> token = nullptr);
  void launch(const Graph& graph);
  // Calls back with the stream's time once the work before it has run.
  void mark(std::function<void(std::uint64_t)> reached);

  void wait();
  bool wait_for(std::chrono::microseconds limit);

  void begin_capture(CUstreamCaptureMode mode);
  Graph end_capture();
  std::shared_ptr<Capture> capture();
  // For calls that are illegal on a capturing stream: fails the call and spoils the capture.
  void forbid_capture(const char* call);

 private:
  void enqueue(std::function<void()> task);
  void serve();
  void execute(const Operation& operation, std::uint64_t graph_node);
  std::uint64_t now_ns() const;

  Context& context_;
  std::mutex mutex_;
  std::condition_variable queued_;
  std::condition_variable drained_;
  std::deque<std::function<void()>> tasks_;  // the running task stays at the front
  bool closed_ = false;
  std::shared_ptr<Capture> capture_;
  // Not zero, which CUPTI uses for "no data".
  std::uint64_t virtual_ns_ = 1'000'000'000;
};

// Waits for every stream of the context, including those that have been destroyed.
void wait_for_streams(const Context& context);

// For allocation and the like, which the capture's mode may allow.
void forbid_unsafe_call(const char* call);
// For calls that no capture mode allows.
void forbid_any_capture(const char* call);

}  // namespace sim
