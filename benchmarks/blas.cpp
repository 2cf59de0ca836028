// The few prototypes and constants are declared here, so that building needs neither library.
#include "blas.hpp"

#include <dlfcn.h>

#include <cstdlib>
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

class BlasLibrary {
 public:
  /// Opens the first of `paths` that loads, for good: these libraries leave threads behind.
  BlasLibrary(const std::vector<std::string>& paths, const std::string& remedy) {
    std::string reason;
    for (const std::string& path : paths) {
      handle_ = dlopen(path.c_str(), RTLD_NOW);
      if (handle_ != nullptr) return;
      if (reason.empty()) reason = dlerror();
    }
    throw std::runtime_error(reason + "; " + remedy);
  }

  template <typename Function>
  Function* function(const char* name) const {
    void* address = dlsym(handle_, name);
    if (address == nullptr) throw std::runtime_error(dlerror());
    return reinterpret_cast<Function*>(address);
  }

 private:
  void* handle_ = nullptr;
};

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

  Cublas() { check(library_.function<int(void**)>("cublasCreate_v2")(&handle_)); }

  static std::vector<std::string> paths() {
    const char* home = std::getenv("CUDA_HOME");
    const std::string toolkit = home != nullptr ? home : RANKSWEEP_TOOLKIT_ROOT;
    std::vector<std::string> all;
    for (const std::string& directory : {std::string(), toolkit + "/lib64/", toolkit + "/lib/"}) {
      all.insert(all.end(), {directory + "libcublas.so.13", directory + "libcublas.so.12"});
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
    const auto describe = library_.function<const char*(int)>("cublasGetStatusString");
    throw std::runtime_error(std::string("cuBLAS failed: ") + describe(status));
  }

  BlasLibrary library_{paths(), "install cuBLAS, and set CUDA_HOME to its toolkit"};
  SetStream* set_stream_ = library_.function<SetStream>("cublasSetStream_v2");
  SetWorkspace* set_workspace_ = library_.function<SetWorkspace>("cublasSetWorkspace_v2");
  GemmEx* gemm_ = library_.function<GemmEx>("cublasGemmEx");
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
      multiply_with(dgemm_, native, product);
    } else {
      multiply_with(sgemm_, native, product);
    }
  }

 private:
  template <typename T>
  using Gemm = void(int, int, int, int, int, int, T, const T*, int, const T*, int, T, T*, int);
  static constexpr int row_major = 101;
  static constexpr int no_transpose = 111;

  /// For a copy that was loaded before, and for builds that follow OpenMP's setting instead.
  OpenBlas() { library_.function<void(int)>("openblas_set_num_threads")(1); }

  static BlasLibrary open_without_threads() {
    // OpenBLAS starts its threads as it loads, and a rank is one core.
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
    return {{"libopenblas.so.0"}, "install OpenBLAS"};
  }

  template <typename T>
  static void multiply_with(Gemm<T>* gemm, const rs::Native& native, const Product& product) {
    const auto [m, n, k, a_stride, b_stride] = sizes_of(product);
    gemm(row_major, no_transpose + product.a.is_transposed, no_transpose + product.b.is_transposed,
         m, n, k, static_cast<T>(product.alpha), native.pointer<T>(product.a.buffer), a_stride,
         native.pointer<T>(product.b.buffer), b_stride, static_cast<T>(product.beta),
         native.pointer<T>(product.c), n);
  }

  BlasLibrary library_ = open_without_threads();
  Gemm<float>* sgemm_ = library_.function<Gemm<float>>("cblas_sgemm");
  Gemm<double>* dgemm_ = library_.function<Gemm<double>>("cblas_dgemm");
};

}  // namespace

Blas::Blas(rs::Setup& setup, rs::DataType type) {
  const bool on_host = setup.backend() == rs::Backend::host;
  if (on_host && type != rs::DataType::fp32 && type != rs::DataType::fp64) {
    setup.skip("OpenBLAS multiplies fp32 and fp64 only");
  }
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
