// cuBLAS: matrix products, accumulated in double precision and rounded once.

#include <cublas_v2.h>

#include "tests/sim/device/handles.hpp"
#include "tests/sim/device/memory.hpp"
#include "tests/sim/device/narrow_float.hpp"
#include "tests/sim/device/stream.hpp"

using namespace sim;

namespace {

struct Blas {
  CUstream stream = nullptr;
};

using BlasHandles = Handles<cublasHandle_t, Blas>;

// Column-major, as stored.
struct Matrix {
  const void* address;
  cudaDataType type;
  int rows, columns, stride;

  bool is_valid() const { return rows >= 0 && columns >= 0 && stride >= std::max(rows, 1); }
  std::size_t width() const { return type == CUDA_R_64F ? 8 : type == CUDA_R_32F ? 4 : 2; }
  const NarrowFloat& format() const { return type == CUDA_R_16F ? fp16 : bf16; }

  std::byte* column(Execution& execution, int index) const {
    const auto first = static_cast<std::size_t>(index) * static_cast<std::size_t>(stride);
    return execution.access(reinterpret_cast<std::uint64_t>(address) + first * width(),
                            static_cast<std::size_t>(rows) * width());
  }

  double load(const void* data, int row) const {
    if (type == CUDA_R_64F) return static_cast<const double*>(data)[row];
    if (type == CUDA_R_32F) return static_cast<const float*>(data)[row];
    return format().decode(static_cast<const std::uint16_t*>(data)[row]);
  }

  void store(void* data, int row, double value) const {
    if (type == CUDA_R_64F) {
      static_cast<double*>(data)[row] = value;
    } else if (type == CUDA_R_32F) {
      static_cast<float*>(data)[row] = static_cast<float>(value);
    } else {
      static_cast<std::uint16_t*>(data)[row] = static_cast<std::uint16_t>(format().encode(value));
    }
  }

  // The elements, with either rows or columns contiguous.
  std::vector<double> unpack(Execution& execution, bool by_rows) const {
    std::vector<double> values(static_cast<std::size_t>(long{rows} * columns));
    for (int j = 0; j < columns; ++j) {
      const std::byte* data = column(execution, j);
      for (int i = 0; i < rows; ++i) {
        values[static_cast<std::size_t>(by_rows ? long{i} * columns + j : long{j} * rows + i)] =
            load(data, i);
      }
    }
    return values;
  }
};

Matrix factor(const void* address, cudaDataType type, bool transposed, int rows, int columns,
              int stride) {
  return {address, type, transposed ? columns : rows, transposed ? rows : columns, stride};
}

struct Gemm {
  Matrix a, b, c;
  bool transpose_a, transpose_b;
  long depth;
  double alpha, beta;

  void operator()(Execution& execution) const {
    const auto left = a.unpack(execution, !transpose_a);
    const auto right = b.unpack(execution, transpose_b);
    for (int j = 0; j < c.columns; ++j) {
      std::byte* data = c.column(execution, j);
      for (int i = 0; i < c.rows; ++i) {
        const double* x = left.data() + i * depth;
        const double* y = right.data() + j * depth;
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (long k = 0; k < depth; ++k) sum += x[k] * y[k];
        // With beta zero, C is not read: it may hold NaN.
        c.store(data, i, alpha * sum + (beta == 0 ? 0 : beta * c.load(data, i)));
      }
    }
  }
};

// The type of alpha and beta. Throws if cuBLAS has no such combination of types.
cudaDataType scalar_type(cublasComputeType_t compute, cudaDataType in, cudaDataType out) {
  const bool narrow = in == CUDA_R_16F || in == CUDA_R_16BF;
  const bool single = compute == CUBLAS_COMPUTE_32F || compute == CUBLAS_COMPUTE_32F_PEDANTIC;
  const bool fast = compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  if (single && narrow && (out == in || out == CUDA_R_32F)) return CUDA_R_32F;
  const bool uniform = (in == CUDA_R_32F && (single || fast)) ||
                       (in == CUDA_R_16F && compute == CUBLAS_COMPUTE_16F) ||
                       (in == CUDA_R_64F && compute == CUBLAS_COMPUTE_64F);
  require(uniform && out == in, CUDA_ERROR_NOT_SUPPORTED, "cublasGemmEx: unsupported types");
  return in;
}

template <class Body>
cublasStatus_t blas_call(const Body& body) {
  try {
    body();
    return CUBLAS_STATUS_SUCCESS;
  } catch (const Failure& failure) {
    complain(failure.what());
    switch (failure.code) {
      case CUDA_ERROR_INVALID_VALUE: return CUBLAS_STATUS_INVALID_VALUE;
      case CUDA_ERROR_NOT_SUPPORTED: return CUBLAS_STATUS_NOT_SUPPORTED;
      case CUDA_ERROR_NOT_INITIALIZED:
      case CUDA_ERROR_INVALID_CONTEXT:
      case CUDA_ERROR_INVALID_HANDLE: return CUBLAS_STATUS_NOT_INITIALIZED;
      default: return CUBLAS_STATUS_EXECUTION_FAILED;
    }
  }
}

}  // namespace

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return blas_call([&] {
    require(handle != nullptr, CUDA_ERROR_INVALID_VALUE);
    current_context();
    forbid_unsafe_call("cublasCreate");
    *handle = BlasHandles::add(std::make_shared<Blas>());
  });
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  return blas_call([&] { BlasHandles::remove(handle); });
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return blas_call([&] { BlasHandles::get(handle)->stream = stream; });
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  return blas_call([&] {
    BlasHandles::get(handle);
    const auto address = reinterpret_cast<std::uint64_t>(workspace);
    require(address % 256 == 0 && (bytes == 0 || find_region(address).holds(address, bytes)),
            CUDA_ERROR_INVALID_VALUE, "the cuBLAS workspace is misaligned or not allocated");
  });
}

const char* cublasGetStatusString(cublasStatus_t status) {
  switch (status) {
    case CUBLAS_STATUS_SUCCESS: return "success";
    case CUBLAS_STATUS_NOT_INITIALIZED: return "the library was not initialized";
    case CUBLAS_STATUS_INVALID_VALUE: return "an unsupported value or parameter was passed";
    case CUBLAS_STATUS_NOT_SUPPORTED: return "the requested functionality is not supported";
    case CUBLAS_STATUS_EXECUTION_FAILED: return "the function failed to launch on the GPU";
    default: return "<unknown>";
  }
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                            int m, int n, int k, const void* alpha, const void* a,
                            cudaDataType a_type, int lda, const void* b, cudaDataType b_type,
                            int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/) {
  return blas_call([&] {
    current_context();
    const auto stream = Stream::find(BlasHandles::get(handle)->stream);
    require(alpha != nullptr && beta != nullptr, CUDA_ERROR_INVALID_VALUE);
    require(a_type == b_type, CUDA_ERROR_NOT_SUPPORTED, "cublasGemmEx: A and B differ in type");
    const Matrix scalar{.type = scalar_type(compute, a_type, c_type)};
    const bool transpose_a = op_a != CUBLAS_OP_N, transpose_b = op_b != CUBLAS_OP_N;
    const Gemm gemm{.a = factor(a, a_type, transpose_a, m, k, lda),
                    .b = factor(b, b_type, transpose_b, k, n, ldb),
                    .c = {c, c_type, m, n, ldc},
                    .transpose_a = transpose_a,
                    .transpose_b = transpose_b,
                    .depth = k,
                    .alpha = scalar.load(alpha, 0),
                    .beta = scalar.load(beta, 0)};
    require(gemm.a.is_valid() && gemm.b.is_valid() && gemm.c.is_valid(), CUDA_ERROR_INVALID_VALUE,
            "cublasGemmEx: a negative size, or a leading dimension that is too small");
    if (m > 0 && n > 0) stream->submit({OperationKind::kernel, "simulated_gemm", 0, gemm});
  });
}
