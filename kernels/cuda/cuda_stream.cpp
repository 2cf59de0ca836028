#include "kernels/cuda/cuda_objects.hpp"

#include <algorithm>
#include <chrono>
#include <thread>
#include <vector>

#include "core/errors.hpp"
#include "kernels/cuda/driver.hpp"

namespace ranksweep {
namespace {

Owned<CUstream> create_stream() {
  CUstream stream = nullptr;
  RANKSWEEP_CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  return {stream, driver().cuStreamDestroy};
}

Owned<CUevent> create_event(CUevent_flags flags) {
  CUevent event = nullptr;
  RANKSWEEP_CUDA(cuEventCreate, &event, flags);
  return {event, driver().cuEventDestroy};
}

std::vector<CUgraphNode> nodes_of(CUgraph graph) {
  std::size_t count = 0;
  RANKSWEEP_CUDA(cuGraphGetNodes, graph, nullptr, &count);
  std::vector<CUgraphNode> nodes(count);
  if (count > 0) RANKSWEEP_CUDA(cuGraphGetNodes, graph, nodes.data(), &count);
  return nodes;
}

bool is_host_node(CUgraphNode node) {
  CUgraphNodeType type{};
  RANKSWEEP_CUDA(cuGraphNodeGetType, node, &type);
  return type == CU_GRAPH_NODE_TYPE_HOST;
}

class CudaStream final : public Stream {
 public:
  explicit CudaStream(WhileWaiting check) : while_waiting_(std::move(check)) {}

  void set(void* to, std::uint8_t byte, std::size_t bytes) override {
    RANKSWEEP_CUDA(cuMemsetD8Async, device_address(to), byte, bytes, stream());
  }
  void copy(void* to, const void* from, std::size_t bytes) override {
    RANKSWEEP_CUDA(cuMemcpyDtoDAsync, device_address(to), device_address(from), bytes, stream());
  }

  // A copy with pageable memory may block on the stream, with no deadline: hence the first waits.
  void upload(void* to, const void* from, std::size_t bytes) override {
    wait();
    RANKSWEEP_CUDA(cuMemcpyHtoDAsync, device_address(to), from, bytes, stream());
    wait();
  }
  void download(void* to, const void* from, std::size_t bytes) override {
    wait();
    RANKSWEEP_CUDA(cuMemcpyDtoHAsync, to, device_address(from), bytes, stream());
    wait();
  }

  /// A wait holds on to the record that it saw, so one event serves for all of them.
  void follow(Stream& other) override {
    RANKSWEEP_CUDA(cuEventRecord, dependency_.get(), static_cast<CUstream>(other.native()));
    RANKSWEEP_CUDA(cuStreamWaitEvent, stream(), dependency_.get(), CU_EVENT_WAIT_DEFAULT);
  }

  Graph capture(Enqueue calls, Upload when) override {
    const Owned<CUgraph> graph = record(calls);
    const std::vector<CUgraphNode> nodes = nodes_of(graph.get());
    if (nodes.empty()) return {};

    CUgraphExec instance = nullptr;
    RANKSWEEP_CUDA(cuGraphInstantiateWithFlags, &instance, graph.get(), 0);
    const std::shared_ptr<CUgraphExec_st> executable(instance, driver().cuGraphExecDestroy);
    if (when == Upload::at_once) RANKSWEEP_CUDA(cuGraphUpload, instance, stream());
    return {[this, executable] { RANKSWEEP_CUDA(cuGraphLaunch, executable.get(), stream()); },
            std::ranges::any_of(nodes, is_host_node)};
  }

  Graph captured_so_far(Enqueue launch) override {
    CUstreamCaptureStatus status{};
    CUgraph graph = nullptr;
    RANKSWEEP_CUDA(capture_info, stream(), &status, nullptr, &graph, nullptr, nullptr);
    if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) throw Error("the capture has been spoilt");
    const std::vector<CUgraphNode> nodes = nodes_of(graph);
    if (nodes.empty()) return {};
    return {std::move(launch), std::ranges::any_of(nodes, is_host_node)};
  }

  void start_clock() override { RANKSWEEP_CUDA(cuEventRecord, start_.get(), stream()); }
  void stop_clock() override { RANKSWEEP_CUDA(cuEventRecord, stop_.get(), stream()); }
  double clock_us() override {
    wait();
    float milliseconds = 0;
    RANKSWEEP_CUDA(elapsed_time, &milliseconds, start_.get(), stop_.get());
    return static_cast<double>(milliseconds) * 1000;
  }

  /// Polls, since a blocking wait would outlast a dead peer.
  void wait() override {
    const auto start = std::chrono::steady_clock::now();
    for (;;) {
      const CUresult result = driver().cuStreamQuery(stream());
      if (result != CUDA_ERROR_NOT_READY) return driver().check(result, "work on the GPU");
      const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - start;
      while_waiting_(waited.count());
      // By now a nap is under 0.1% of what sync mode measures.
      if (waited.count() > 0.2) std::this_thread::sleep_for(std::chrono::microseconds(100));
      std::this_thread::yield();
    }
  }

  void wait_for_device() override {
    driver().check(driver().cuCtxSynchronize(), "work on the GPU");
  }

  void* native() const override { return stream(); }

 private:
  CUstream stream() const { return stream_.get(); }

  Owned<CUgraph> record(const Enqueue& calls) {
    // Thread-local, because NCCL's own threads may allocate meanwhile.
    RANKSWEEP_CUDA(cuStreamBeginCapture, stream(), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    std::exception_ptr first_error;
    try {
      calls();
    } catch (...) {
      first_error = std::current_exception();
    }
    // The stream is unusable until the capture has ended, whatever went wrong.
    CUgraph recorded = nullptr;
    const CUresult ended = driver().cuStreamEndCapture(stream(), &recorded);
    Owned<CUgraph> graph(recorded, driver().cuGraphDestroy);
    if (first_error) std::rethrow_exception(first_error);
    driver().check(ended, "cuStreamEndCapture");
    return graph;
  }

  WhileWaiting while_waiting_;
  Owned<CUstream> stream_ = create_stream();
  Owned<CUevent> start_ = create_event(CU_EVENT_DEFAULT);
  Owned<CUevent> stop_ = create_event(CU_EVENT_DEFAULT);
  Owned<CUevent> dependency_ = create_event(CU_EVENT_DISABLE_TIMING);
};

}  // namespace

std::unique_ptr<Stream> make_cuda_stream(Stream::WhileWaiting check) {
  return std::make_unique<CudaStream>(std::move(check));
}

}  // namespace ranksweep
