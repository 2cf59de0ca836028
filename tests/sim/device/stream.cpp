#include "tests/sim/device/stream.hpp"

#include <fmt/format.h>

#include <utility>

#include "tests/sim/device/failure.hpp"
#include "tests/sim/device/handles.hpp"
#include "tests/sim/device/waiting.hpp"

namespace sim {
namespace {

using OpenStreams = Handles<CUstream, Stream>;
// A destroyed stream stays here until its thread ends.
using RunningStreams = Handles<void*, Stream>;

// A real launch queue is finite too, which can deadlock a host that queues work behind a gate.
constexpr std::size_t queue_depth = 1024;

}  // namespace

CUstream Stream::create(Context& context) {
  const auto stream = std::make_shared<Stream>(context);
  std::thread([stream, running = RunningStreams::add(stream)] {
    stream->serve();
    RunningStreams::remove(running);
  }).detach();
  return OpenStreams::add(stream);
}

std::shared_ptr<Stream> Stream::find(CUstream handle) {
  require(handle != nullptr && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD,
          CUDA_ERROR_NOT_SUPPORTED, "default streams are not simulated: use cuStreamCreate");
  return OpenStreams::get(handle);
}

void Stream::destroy(CUstream handle) {
  const auto stream = OpenStreams::remove(handle);
  const std::lock_guard lock(stream->mutex_);
  stream->closed_ = true;
  stream->capture_.reset();
  stream->queued_.notify_one();
}

void Stream::submit(Operation operation, std::shared_ptr<const void> token) {
  if (const auto recording = capture()) {
    require(!recording->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    recording->graph.nodes->push_back(std::move(operation));
    if (token) recording->graph.tokens.push_back(std::move(token));
    return;
  }
  enqueue([this, operation = std::move(operation)] {
    virtual_ns_ += settings().launch_gap_ns;
    execute(operation, 0);
  });
  if (settings().launch_blocking) wait();
}

void Stream::launch(const Graph& graph) {
  enqueue([this, nodes = graph.nodes] {
    std::uint64_t node = 0;
    for (const Operation& operation : *nodes) execute(operation, ++node);
  });
  if (settings().launch_blocking) wait();
}

void Stream::mark(std::function<void(std::uint64_t)> reached) {
  enqueue([this, reached = std::move(reached)] { reached(now_ns()); });
}

void Stream::wait() {
  std::unique_lock lock(mutex_);
  drained_.wait(lock, [&] { return tasks_.empty(); });
}

bool Stream::wait_for(std::chrono::microseconds limit) {
  std::unique_lock lock(mutex_);
  return drained_.wait_for(lock, limit, [&] { return tasks_.empty(); });
}

void Stream::begin_capture(CUstreamCaptureMode mode) {
  const std::lock_guard lock(mutex_);
  require(!capture_, CUDA_ERROR_ILLEGAL_STATE, "the stream is already capturing");
  capture_ = std::make_shared<Capture>();
  capture_->mode = mode;
}

Graph Stream::end_capture() {
  const std::lock_guard lock(mutex_);
  require(capture_ != nullptr, CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
  const auto ended = std::exchange(capture_, nullptr);
  require(
      ended->mode == CU_STREAM_CAPTURE_MODE_RELAXED || ended->thread == std::this_thread::get_id(),
      CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread");
  require(!ended->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  return std::move(ended->graph);
}

std::shared_ptr<Capture> Stream::capture() {
  const std::lock_guard lock(mutex_);
  return capture_;
}

void Stream::forbid_capture(const char* call) {
  const auto recording = capture();
  if (!recording) return;
  recording->invalidated = true;
  throw Failure(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                fmt::format("{} is not allowed during a capture", call));
}

void Stream::enqueue(std::function<void()> task) {
  std::unique_lock lock(mutex_);
  drained_.wait(lock, [&] { return tasks_.size() < queue_depth; });
  tasks_.push_back(std::move(task));
  lock.unlock();
  queued_.notify_one();
}

void Stream::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    queued_.wait(lock, [&] { return closed_ || !tasks_.empty(); });
    if (tasks_.empty()) return;
    const auto& task = tasks_.front();
    lock.unlock();
    task();
    lock.lock();
    tasks_.pop_front();
    if (tasks_.empty() || tasks_.size() == queue_depth - 1) drained_.notify_all();
  }
}

void Stream::execute(const Operation& operation, std::uint64_t graph_node) {
  if (sticky_error() != CUDA_SUCCESS) return;
  Execution execution{context_, now_ns()};
  try {
    operation.run(execution);
  } catch (const Failure& failure) {
    if (*failure.what() != '\0') complain(operation.name + ": " + failure.what());
    set_sticky_error(failure.code);
    return;
  }
  virtual_ns_ += execution.cost_ns;
  if (const Tracer trace = tracer) {
    trace({operation, context_.device, execution.start_ns, now_ns(), graph_node});
  }
}

std::uint64_t Stream::now_ns() const {
  return settings().virtual_clock ? virtual_ns_ : real_time_ns();
}

void wait_for_streams(const Context& context) {
  for (const auto& stream : RunningStreams::all()) {
    if (&stream->context() == &context) stream->wait();
  }
  require_no_fault();
}

void forbid_unsafe_call(const char* call) {
  for (const auto& stream : OpenStreams::all()) {
    const auto capture = stream->capture();
    if (!capture || capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED) continue;
    if (capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL ||
        capture->thread == std::this_thread::get_id()) {
      stream->forbid_capture(call);
    }
  }
}

void forbid_any_capture(const char* call) {
  for (const auto& stream : OpenStreams::all()) stream->forbid_capture(call);
}

}  // namespace sim
