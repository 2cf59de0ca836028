#pragma once

#include <optional>

#include <ranksweep/ranksweep.hpp>

namespace builtin {

namespace rs = ranksweep;

/// A factor of a product: a row-major matrix as it is stored, or its transpose.
struct Factor {
  rs::Buffer buffer;
  bool is_transposed = false;
};

inline Factor transposed(rs::Buffer buffer) { return {buffer, true}; }

/// c = alpha * a * b + beta * c, where a is m x k, b is k x n and c is m x n. Sizes must fit
/// in an int.
struct Product {
  Factor a;
  Factor b;
  rs::Buffer c;
  std::size_t m;
  std::size_t n;
  std::size_t k;
  double alpha = 1;
  double beta = 0;
};

/// Why that back end's library cannot multiply `type`; empty if it can.
std::string why_no_blas(rs::Backend backend, rs::DataType type);

/// Matrix products through cuBLAS, or on host through one thread of OpenBLAS. The library is
/// opened when first needed, so that the executable starts without it.
class Blas {
 public:
  /// Skips the row if the library is missing, or cannot multiply `type`.
  Blas(rs::Setup& setup, rs::DataType type);

  void multiply(rs::Step& step, const Product& product) const;

 private:
  /// On CUDA alone. Without it, cuBLAS would allocate inside the graph.
  std::optional<rs::Buffer> workspace_;
};

}  // namespace builtin
