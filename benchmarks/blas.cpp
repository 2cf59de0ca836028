// cuBLAS's few prototypes and constants are declared here, so that a host-only build has them too.
#include "blas.hpp"

#include <cblas.h>
#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>

namespace builtin {
namespace {

using namespace rs::literals;

struct BlasSizes {
  int m, n, k, a_stride, b_stride;
};

BlasSizes sizes_of(const Product& product) {
  const auto m = static_cast<int>(product.m);
  const auto n = static_cast<int>(product.n);
  const auto k = static_cast<int>(product.k);
  return {m, n, k, product.a.is_transposed ? m : k, product.b.is_transposed ? k : n};
}

/// Opens the first of `paths` that loads, for good: these libraries leave threads behind.
void* open_first(const std::vector<std::string>& paths, const std::string& remedy) {
  std::string reason;
  for (const std::string& path : paths) {
    if (void* library = dlopen(path.c_str(), RTLD_NOW)) return library;
    if (reason.empty()) reason = dlerror();
  }
  throw std::runtime_error(reason + "; " + remedy);
}

template <typename Function>
Function* function_in(void* library, const char* name) {
  if (void* address = dlsym(library, name)) return reinterpret_cast<Function*>(address);
  throw std::runtime_error(dlerror());
}

class Cublas {
 public:
  static const Cublas& instance() {
    static const Cublas cublas;
    return cublas;
  }

  void multiply(const rs::Native& native, const Product& product, rs::Buffer workspace) const {
    // In this order, since setting the stream discards the workspace.
    check(set_stream_(handle_, native.stream()));
    check(set_workspace_(handle_, native.address(workspace), workspace.bytes()));
    if (product.c.type() == rs::DataType::fp64) {
      multiply_with<double>(compute_64f, native, product);
    } else {
      multiply_with<float>(compute_32f, native, product);
    }
  }

 private:
  using SetStream = int(void*, void*);
  using SetWorkspace = int(void*, void*, std::size_t);
  using GemmEx = int(void*, int, int, int, int, int, const void*, const void*, int, int,
                     const void*, int, int, const void*, void*, int, int, int, int);
  static constexpr int compute_32f = 68;
  static constexpr int compute_64f = 70;
  static constexpr int default_algorithm = -1;

  Cublas() { check(function_in<int(void**)>(library_, "cublasCreate_v2")(&handle_)); }

  /// Of the build's major alone: the driver may be too old for a later one.
  static std::vector<std::string> paths() {
    const std::string name = "libcublas.so." RANKSWEEP_CUDA_MAJOR;
    std::vector<std::string> all{name};
    for (const char* root :
         std::array<const char*, 2>{std::getenv("CUDA_HOME"), RANKSWEEP_TOOLKIT_ROOT}) {
      // The last two are those of NVIDIA's wheels.
      for (const char* folder : {"lib64", "lib", "cublas/lib", "cu" RANKSWEEP_CUDA_MAJOR "/lib"}) {
        if (root != nullptr) all.push_back(std::filesystem::path(root) / folder / name);
      }
    }
    return all;
  }

  static int cuda_data_type(rs::DataType type) {
    switch (type) {
      case rs::DataType::fp32: return 0;
      case rs::DataType::fp64: return 1;
      case rs::DataType::fp16: return 2;
      default: return 14;
    }
  }

  /// cuBLAS is column-major, so it is asked for the transpose: b' * a'.
  template <typename Scalar>
  void multiply_with(int compute, const rs::Native& native, const Product& product) const {
    const auto [m, n, k, a_stride, b_stride] = sizes_of(product);
    const auto alpha = static_cast<Scalar>(product.alpha);
    const auto beta = static_cast<Scalar>(product.beta);
    const int type = cuda_data_type(product.c.type());
    check(gemm_(handle_, product.b.is_transposed, product.a.is_transposed, n, m, k, &alpha,
                native.address(product.b.buffer), type, b_stride, native.address(product.a.buffer),
                type, a_stride, &beta, native.address(product.c), type, n, compute,
                default_algorithm));
  }

  void check(int status) const {
    if (status == 0) return;
    const auto describe = function_in<const char*(int)>(library_, "cublasGetStatusString");
    throw std::runtime_error(std::string("cuBLAS failed: ") + describe(status));
  }

  void* library_ = open_first(paths(), "install cuBLAS, and set CUDA_HOME to its toolkit");
  SetStream* set_stream_ = function_in<SetStream>(library_, "cublasSetStream_v2");
  SetWorkspace* set_workspace_ = function_in<SetWorkspace>(library_, "cublasSetWorkspace_v2");
  GemmEx* gemm_ = function_in<GemmEx>(library_, "cublasGemmEx");
  void* handle_ = nullptr;
};

class OpenBlas {
 public:
  static const OpenBlas& instance() {
    static const OpenBlas openblas;
    return openblas;
  }

  void multiply(const rs::Native& native, const Product& product) const {
    if (product.c.type() == rs::DataType::fp64) {
      multiply_with<double>(dgemm_, native, product);
    } else {
      multiply_with<float>(sgemm_, native, product);
    }
  }

 private:
  /// For a copy that was loaded before, and for builds that follow OpenMP's setting instead.
  OpenBlas() { function_in<void(int)>(library_, "openblas_set_num_threads")(1); }

  static void* open_without_threads() {
    // OpenBLAS starts its threads as it loads, and a rank is one core.
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
    return open_first({"libopenblas.so.0"}, "install OpenBLAS");
  }

  template <typename T>
  static void multiply_with(auto* gemm, const rs::Native& native, const Product& product) {
    const auto [m, n, k, a_stride, b_stride] = sizes_of(product);
    const auto form = [](const Factor& f) { return f.is_transposed ? CblasTrans : CblasNoTrans; };
    gemm(CblasRowMajor, form(product.a), form(product.b), m, n, k, static_cast<T>(product.alpha),
         native.pointer<T>(product.a.buffer), a_stride, native.pointer<T>(product.b.buffer),
         b_stride, static_cast<T>(product.beta), native.pointer<T>(product.c), n);
  }

  void* library_ = open_without_threads();
  decltype(cblas_sgemm)* sgemm_ = function_in<decltype(cblas_sgemm)>(library_, "cblas_sgemm");
  decltype(cblas_dgemm)* dgemm_ = function_in<decltype(cblas_dgemm)>(library_, "cblas_dgemm");
};

}  // namespace

std::string why_no_blas(rs::Backend backend, rs::DataType type) {
  const bool is_wide = type == rs::DataType::fp32 || type == rs::DataType::fp64;
  return backend == rs::Backend::host && !is_wide ? "OpenBLAS multiplies fp32 and fp64 only" : "";
}

Blas::Blas(rs::Setup& setup, rs::DataType type) {
  if (const std::string lack = why_no_blas(setup.backend(), type); !lack.empty()) setup.skip(lack);
  const bool on_host = setup.backend() == rs::Backend::host;
  try {
    if (on_host) {
      OpenBlas::instance();
    } else {
      Cublas::instance();
    }
  } catch (const std::runtime_error& error) {
    setup.skip(error.what());
  }
  // The size that cuBLAS recommends for Hopper, and more than older GPUs need.
  if (!on_host) workspace_ = setup.scratch(rs::DataType::uint8, 32_MiB);
}

void Blas::multiply(rs::Step& step, const Product& product) const {
  step.native([product, workspace = workspace_](const rs::Native& native) {
    if (workspace) {
      Cublas::instance().multiply(native, product, *workspace);
    } else {
      OpenBlas::instance().multiply(native, product);
    }
  });
}

}  // namespace builtin
