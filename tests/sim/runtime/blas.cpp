// cuBLAS as torch calls it: each product is an opaque kernel. Its factors come from kernels that
// computed nothing, so the arithmetic of libraries/cublas.cpp would be wasted on them. cuBLASLt's
// descriptors are plain host structures, and are left to the real library.

#include <cublasLt.h>
#include <cublas_v2.h>

#include "tests/sim/device/handles.hpp"
#include "tests/sim/device/stream.hpp"
#include "tests/sim/runtime/call.hpp"

using namespace sim;
using namespace sim::runtime;

namespace {

struct BlasState {
  CUstream stream = nullptr;
  cublasMath_t math_mode = CUBLAS_DEFAULT_MATH;
  cublasPointerMode_t pointer_mode = CUBLAS_POINTER_MODE_HOST;
};

using BlasStates = Handles<cublasHandle_t, BlasState>;

template <class Body>
cublasStatus_t blas_call(const Body& body) {
  const CUresult result = driver_call([&] {
    initialise();
    ensure_context();
    body();
  });
  return result == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

cublasStatus_t queue_product(cublasHandle_t handle, const char* name) {
  return blas_call(
      [&] { Stream::find(BlasStates::get(handle)->stream)->submit(opaque_kernel(name)); });
}

}  // namespace

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return blas_call([&] {
    forbid_unsafe_call("cublasCreate");
    out(handle) = BlasStates::add(std::make_shared<BlasState>());
  });
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  return blas_call([&] { BlasStates::remove(handle); });
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return blas_call([&] { BlasStates::get(handle)->stream = stream; });
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* /*workspace*/, size_t /*bytes*/) {
  return blas_call([&] { BlasStates::get(handle); });
}

cublasStatus_t cublasSetSmCountTarget(cublasHandle_t handle, int /*count*/) {
  return blas_call([&] { BlasStates::get(handle); });
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  return blas_call([&] { BlasStates::get(handle)->math_mode = mode; });
}

cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t* mode) {
  return blas_call([&] { out(mode) = BlasStates::get(handle)->math_mode; });
}

cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode) {
  return blas_call([&] { BlasStates::get(handle)->pointer_mode = mode; });
}

cublasStatus_t cublasGetPointerMode(cublasHandle_t handle, cublasPointerMode_t* mode) {
  return blas_call([&] { out(mode) = BlasStates::get(handle)->pointer_mode; });
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatmulPreference_t, int /*wanted*/,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* count) {
  return blas_call([&] {
    out(results) = {.state = CUBLAS_STATUS_SUCCESS};
    out(count) = 1;
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t, const void*, const void*,
                              cublasLtMatrixLayout_t, const void*, cublasLtMatrixLayout_t,
                              const void*, const void*, cublasLtMatrixLayout_t, void*,
                              cublasLtMatrixLayout_t, const cublasLtMatmulAlgo_t*, void*, size_t,
                              cudaStream_t stream) {
  return blas_call([&] { Stream::find(stream)->submit(opaque_kernel("cublasLtMatmul")); });
}

// The handle comes first in each, and the calling convention lets the other arguments go unread.
#define PRODUCT(name)                                                  \
  cublasStatus_t product_##name(cublasHandle_t handle) __asm__(#name); \
  cublasStatus_t product_##name(cublasHandle_t handle) { return queue_product(handle, #name); }

PRODUCT(cublasCdotc_v2)
PRODUCT(cublasCdotu_v2)
PRODUCT(cublasCgemmStridedBatched)
PRODUCT(cublasCgemm_v2)
PRODUCT(cublasCgemv_v2)
PRODUCT(cublasDdot_v2)
PRODUCT(cublasDgemmStridedBatched)
PRODUCT(cublasDgemm_v2)
PRODUCT(cublasDgemv_v2)
PRODUCT(cublasDotEx)
PRODUCT(cublasGemmEx)
PRODUCT(cublasGemmStridedBatchedEx)
PRODUCT(cublasSdot_v2)
PRODUCT(cublasSgemmEx)
PRODUCT(cublasSgemv_v2)
PRODUCT(cublasZdotc_v2)
PRODUCT(cublasZdotu_v2)
PRODUCT(cublasZgemmStridedBatched)
PRODUCT(cublasZgemm_v2)
PRODUCT(cublasZgemv_v2)
