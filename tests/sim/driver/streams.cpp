// Streams, capture and graphs.

#include "tests/sim/device/call_log.hpp"
#include "tests/sim/device/handles.hpp"
#include "tests/sim/device/stream.hpp"
#include "tests/sim/driver/call.hpp"

using namespace sim;

namespace {

using ExecutableGraphs = Handles<CUgraphExec, Graph>;

}  // namespace

// No stream waits for the default stream, so blocking and non-blocking streams are alike.
CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return context_call([&](Context& context) {
    require(flags <= CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE);
    out(stream) = Stream::create(context);
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  return context_call([&](Context&) { Stream::destroy(stream); });
}

CUresult cuStreamQuery(CUstream handle) {
  bool idle = false;
  const CUresult result = context_call([&](Context&) {
    const auto stream = Stream::find(handle);
    stream->forbid_capture("cuStreamQuery");
    // Callers poll in a loop, which would otherwise take a core from the stream's own thread.
    idle = stream->wait_for(std::chrono::microseconds(200));
    require_no_fault();
  });
  return result == CUDA_SUCCESS && !idle ? CUDA_ERROR_NOT_READY : result;
}

CUresult cuStreamSynchronize(CUstream handle) {
  return context_call([&](Context&) {
    const auto stream = Stream::find(handle);
    stream->forbid_capture("cuStreamSynchronize");
    stream->wait();
    require_no_fault();
  });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return context_call([&](Context&) {
    out(status) = CU_STREAM_CAPTURE_STATUS_NONE;
    if (const auto capture = Stream::find(stream)->capture()) {
      *status = capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                     : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    }
  });
}

extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status,
                                              cuuint64_t* id, CUgraph* graph,
                                              const CUgraphNode** dependencies, size_t* count) {
  const CUresult result = cuStreamIsCapturing(stream, status);
  if (result != CUDA_SUCCESS || *status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return result;
  return context_call([&](Context&) {
    const auto capture = Stream::find(stream)->capture();
    if (id != nullptr) *id = capture->id();
    if (graph != nullptr) *graph = capture->handle;
    const auto& nodes = Stream::find(stream)->capture_dependencies();
    if (dependencies != nullptr) *dependencies = nodes.data();
    if (count != nullptr) *count = nodes.size();
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return context_call([&](Context&) {
    require(!is_default_stream(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
            "the default stream cannot be captured");
    Stream::find(stream)->begin_capture(mode);
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return context_call([&](Context&) {
    out(graph) = nullptr;
    *graph = Stream::find(stream)->end_capture();
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return driver_call([&] { *mode = exchange_capture_mode(out(mode)); });
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  return context_call([&](Context&) {
    auto& operations = *Graphs::get(graph)->nodes;
    const std::size_t room = nodes != nullptr ? out(count) : 0;
    for (std::size_t i = 0; i < room; ++i) {
      nodes[i] = i < operations.size() ? reinterpret_cast<CUgraphNode>(&operations[i]) : nullptr;
    }
    out(count) = nodes != nullptr ? std::min(room, operations.size()) : operations.size();
  });
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  return context_call([&](Context&) {
    switch (out(reinterpret_cast<Node*>(node)).operation.kind) {
      case OperationKind::kernel: out(type) = CU_GRAPH_NODE_TYPE_KERNEL; break;
      case OperationKind::memset: out(type) = CU_GRAPH_NODE_TYPE_MEMSET; break;
      case OperationKind::host_function: out(type) = CU_GRAPH_NODE_TYPE_HOST; break;
      default: out(type) = CU_GRAPH_NODE_TYPE_MEMCPY;
    }
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long flags) {
  return context_call([&](Context&) {
    // No node allocates or has a priority, so these change nothing.
    constexpr unsigned long long harmless = CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH |
                                            CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;
    require((flags & ~harmless) == 0, CUDA_ERROR_NOT_SUPPORTED,
            "these instantiation flags are not simulated");
    out(executable) = ExecutableGraphs::add(std::make_shared<Graph>(*Graphs::get(graph)));
  });
}

CUresult cuGraphUpload(CUgraphExec executable, CUstream stream) {
  return context_call([&](Context&) {
    ExecutableGraphs::get(executable);
    Stream::find(stream)->forbid_capture("cuGraphUpload");
    log_call("cuGraphUpload");
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle) {
  return context_call([&](Context&) {
    const auto stream = Stream::find(handle);
    stream->forbid_capture("cuGraphLaunch");
    log_call("cuGraphLaunch");
    stream->launch(*ExecutableGraphs::get(executable));
  });
}

// Graphs can be destroyed after a fault, since a communicator cannot be aborted while they live.
CUresult cuGraphDestroy(CUgraph graph) {
  return driver_call([&] { Graphs::remove(graph); });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return driver_call([&] { ExecutableGraphs::remove(executable); });
}
