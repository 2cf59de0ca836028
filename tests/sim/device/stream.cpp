#include "tests/sim/device/stream.hpp"

#include <fmt/format.h>

#include <map>
#include <utility>

#include "tests/sim/device/call_log.hpp"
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

std::atomic<std::uint64_t> tasks_queued = 0;
// How many had been queued when the host last waited for a stream.
std::atomic<std::uint64_t> tasks_awaited = 0;

thread_local CUstreamCaptureMode thread_capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

// It is made on first use, because a lone stream runs faster: it never gives way.
CUstream default_stream(Context& context) {
  static std::mutex mutex;
  static auto* const streams = new std::map<CUdevice, CUstream>;
  const std::lock_guard lock(mutex);
  CUstream& stream = (*streams)[context.device];
  if (stream == nullptr) stream = Stream::create(context);
  return stream;
}

}  // namespace

std::shared_ptr<Capture> Point::open_capture() const {
  const auto recording = capture.lock();
  return recording && !recording->ended ? recording : nullptr;
}

CUstream Stream::create(Context& context) {
  const auto stream = std::make_shared<Stream>(context);
  std::thread([stream, running = RunningStreams::add(stream)] {
    stream->serve();
    RunningStreams::remove(running);
  }).detach();
  return OpenStreams::add(stream);
}

std::shared_ptr<Stream> Stream::find(CUstream handle) {
  require(handle != CU_STREAM_PER_THREAD, CUDA_ERROR_NOT_SUPPORTED,
          "per-thread default streams are not simulated");
  return OpenStreams::get(is_default_stream(handle) ? default_stream(current_context()) : handle);
}

void Stream::destroy(CUstream handle) {
  const auto stream = OpenStreams::remove(handle);
  const std::lock_guard lock(stream->mutex_);
  stream->closed_ = true;
  if (stream->capture_ && stream->branch_ == 0 && !stream->capture_->ended.exchange(true)) {
    Graphs::remove(stream->capture_->handle);
  }
  stream->queued_.notify_one();
}

void Stream::submit(Operation operation, std::shared_ptr<const void> token) {
  if (const auto recording = sound_capture()) {
    recording->add(branch_, std::move(operation));
    if (token) recording->graph().tokens.push_back(std::move(token));
    return;
  }
  log_call(operation.name);
  enqueue({[this, operation = std::move(operation)] {
    timeline_.idle_for(settings().launch_gap_ns);
    timeline_.run(operation);
  }});
  if (settings().launch_blocking) wait();
}

void Stream::launch(const Graph& graph) {
  enqueue({[this, nodes = graph.nodes, user_objects = graph.user_objects]() mutable {
    replay(*nodes, timeline_);
    user_objects.clear();
  }});
  static std::atomic<long> launches = 0;
  const bool is_chosen = std::ranges::count(settings().blocking_graph_launches, ++launches) > 0;
  if (settings().launch_blocking || is_chosen) wait();
}

Point Stream::tip() {
  if (const auto recording = sound_capture()) {
    return {.captured = true, .capture = recording, .nodes = recording->tips[branch_]};
  }
  const std::lock_guard lock(mutex_);
  return last_task_;
}

Point Stream::record() {
  if (!capture()) enqueue({});
  return tip();
}

void Stream::follow(const Point& point) {
  const auto own = sound_capture();
  if (!point.captured) {
    if (!point.time_ns.valid()) return;
    if (own) {
      own->spoil(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "a capture cannot wait for uncaptured work");
    }
    enqueue({.after = point});
    return;
  }
  const auto theirs = point.open_capture();
  require(theirs != nullptr, CUDA_ERROR_INVALID_VALUE, "the event's capture has ended");
  require(!theirs->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  if (own && own != theirs) {
    theirs->invalidated = true;
    own->spoil(CUDA_ERROR_STREAM_CAPTURE_MERGE, "the event belongs to another capture");
  }
  if (!own) {
    const std::lock_guard lock(mutex_);
    capture_ = theirs;
    branch_ = theirs->tips.size();
    theirs->tips.emplace_back();
  }
  theirs->tips[branch_].insert(point.nodes.begin(), point.nodes.end());
}

void Stream::wait() {
  while (!wait_for(std::chrono::hours(1))) {
  }
}

bool Stream::wait_for(std::chrono::microseconds limit) {
  tasks_awaited = tasks_queued.load();
  std::unique_lock lock(mutex_);
  if (!drained_.wait_for(lock, limit, [&] { return tasks_.empty(); })) return false;
  context_.host_saw(timeline_.now_ns());
  return true;
}

void Stream::begin_capture(CUstreamCaptureMode mode) {
  require(!capture(), CUDA_ERROR_ILLEGAL_STATE, "the stream is already capturing");
  const std::lock_guard lock(mutex_);
  capture_ = std::make_shared<Capture>();
  capture_->mode = mode;
  branch_ = 0;
}

CUgraph Stream::end_capture() {
  const auto recording = capture();
  require(recording != nullptr, CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
  if (branch_ != 0) {
    recording->spoil(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture began on another stream");
  }
  recording->ended = true;
  try {
    require(recording->mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
                recording->thread == std::this_thread::get_id(),
            CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread");
    require(!recording->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    require(recording->is_joined(), CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
            "the stream that began the capture has not waited for all of its branches");
  } catch (const Failure&) {
    Graphs::remove(recording->handle);
    throw;
  }
  return recording->handle;
}

std::shared_ptr<Capture> Stream::capture() {
  const std::lock_guard lock(mutex_);
  if (capture_ && capture_->ended) capture_.reset();
  return capture_;
}

const std::vector<CUgraphNode>& Stream::capture_dependencies() {
  dependencies_.clear();
  for (const std::size_t node : tip().nodes) {
    dependencies_.push_back(reinterpret_cast<CUgraphNode>(&(*capture()->graph().nodes)[node]));
  }
  return dependencies_;
}

std::shared_ptr<Capture> Stream::sound_capture() {
  auto recording = capture();
  require(!recording || !recording->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  return recording;
}

void Stream::forbid_capture(const char* call) {
  if (const auto recording = capture()) {
    recording->spoil(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                     fmt::format("{} is not allowed during a capture", call));
  }
}

void Stream::enqueue(Task task) {
  std::unique_lock lock(mutex_);
  drained_.wait(lock, [&] { return tasks_.size() < queue_depth; });
  task.number = ++tasks_queued;
  task.queued_at = std::chrono::steady_clock::now();
  task.not_before_ns = context_.host_time_ns;
  last_task_ = {task.end_ns.get_future()};
  tasks_.push_back(std::move(task));
  lock.unlock();
  queued_.notify_one();
}

void Stream::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    queued_.wait(lock, [&] { return closed_ || !tasks_.empty(); });
    if (tasks_.empty()) return;
    Task& task = tasks_.front();
    lock.unlock();
    timeline_.idle_until(task.not_before_ns);
    if (task.after.time_ns.valid()) timeline_.idle_until(task.after.time_ns.get());
    if (task.work) {
      give_way(task);
      last_started_ = task.number;
      task.work();
    }
    task.end_ns.set_value(timeline_.now_ns());
    lock.lock();
    tasks_.pop_front();
    if (tasks_.empty() || tasks_.size() == queue_depth - 1) drained_.notify_all();
  }
}

void Stream::give_way(const Task& task) const {
  const auto streams = RunningStreams::all();
  if (streams.size() == 1) return;
  const auto now = std::chrono::steady_clock::now;
  Backoff backoff;
  // The host may be about to queue more.
  while (tasks_awaited < task.number && now() < task.queued_at + give_way_limit) backoff.pause();
  for (auto since = now();; backoff.pause()) {
    Overtaker found = Overtaker::none;
    for (const auto& stream : streams) found = std::max(found, stream->overtaker_of(task));
    if (found == Overtaker::about_to_start) since = now();
    if (found == Overtaker::none || now() > since + give_way_limit) return;
  }
}

Overtaker Stream::overtaker_of(const Task& task) {
  const std::lock_guard lock(mutex_);
  for (const Task& own : tasks_) {
    if (!own.after.reached_within({})) break;
    if (!own.work) continue;
    if (own.number <= task.number) break;
    return own.number == last_started_ ? Overtaker::running : Overtaker::about_to_start;
  }
  return Overtaker::none;
}

void wait_for_streams(const Context& context) {
  for (const auto& stream : RunningStreams::all()) {
    if (&stream->context() == &context) stream->wait();
  }
  require_no_fault();
}

CUstreamCaptureMode exchange_capture_mode(CUstreamCaptureMode mode) {
  return std::exchange(thread_capture_mode, mode);
}

void forbid_unsafe_call(const char* call) {
  if (thread_capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (const auto& stream : OpenStreams::all()) {
    const auto capture = stream->capture();
    if (!capture || capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED) continue;
    const bool both_global = capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                             thread_capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (both_global || capture->thread == std::this_thread::get_id()) stream->forbid_capture(call);
  }
}

void forbid_any_capture(const char* call) {
  for (const auto& stream : OpenStreams::all()) stream->forbid_capture(call);
}

}  // namespace sim
