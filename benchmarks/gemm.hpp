#pragma once

#include "blas.hpp"

namespace builtin {

/// The checked product of a case's "m", "n", "k" and "dtype". It needs `check_gemm_kernel`.
rs::Workload gemm_workload(rs::Setup& setup);
rs::KernelSpec check_gemm_kernel(const rs::Case& what);
/// "dtype", with the types that BLAS multiplies.
rs::Axis gemm_type_axis();

}  // namespace builtin
