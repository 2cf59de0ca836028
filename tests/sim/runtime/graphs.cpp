// Capture, graphs and user objects.

#include <vector>

#include "tests/sim/runtime/call.hpp"

using namespace sim;
using namespace sim::runtime;

// The driver has this version, which cuda.h no longer declares.
extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream, CUstreamCaptureStatus*, cuuint64_t*,
                                              CUgraph*, const CUgraphNode**, size_t*);

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return forward_to(cuStreamBeginCapture, stream, static_cast<CUstreamCaptureMode>(mode));
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return forward_to(cuStreamEndCapture, stream, graph);
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** dependencies,
                                     const cudaGraphEdgeData** edges, size_t* count) {
  return device_call([&] {
    require(edges == nullptr || dependencies != nullptr, CUDA_ERROR_INVALID_VALUE);
    CUstreamCaptureStatus state{};
    cuuint64_t number = 0;
    size_t found = 0;
    check(cuStreamGetCaptureInfo_v2(stream, &state, &number, graph, dependencies, &found));
    if (count != nullptr) *count = found;
    if (edges != nullptr) {
      // Every edge is an ordinary one, whose data is all zero.
      thread_local std::vector<cudaGraphEdgeData> ordinary;
      ordinary.resize(found);
      *edges = ordinary.data();
    }
    out(status) = static_cast<cudaStreamCaptureStatus>(state);
    if (id != nullptr) *id = number;
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return cudaStreamGetCaptureInfo(stream, status);
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return runtime_call([&] {
    auto exchanged = static_cast<CUstreamCaptureMode>(out(mode));
    check(cuThreadExchangeStreamCaptureMode(&exchanged));
    *mode = static_cast<cudaStreamCaptureMode>(exchanged);
  });
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return forward_to(cuGraphGetNodes, graph, nodes, count);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return forward_to(cuGraphInstantiateWithFlags, executable, graph, flags);
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long flags) {
  return cudaGraphInstantiateWithFlags(executable, graph, flags);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return forward_to(cuGraphLaunch, executable, stream);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return forward_to(cuGraphDestroy, graph); }

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return forward_to(cuGraphExecDestroy, executable);
}

cudaError_t cudaUserObjectCreate(cudaUserObject_t* object, void* pointer, cudaHostFn_t destroy,
                                 unsigned references, unsigned flags) {
  return forward_to(cuUserObjectCreate, object, pointer, destroy, references, flags);
}

cudaError_t cudaUserObjectRelease(cudaUserObject_t object, unsigned count) {
  return forward_to(cuUserObjectRelease, object, count);
}

cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t object, unsigned count,
                                      unsigned flags) {
  return forward_to(cuGraphRetainUserObject, graph, object, count, flags);
}
