// A matrix product through the vendor's library. Each rank multiplies matrices of its own.
#include "gemm.hpp"

#include "check_sizes.hpp"

namespace builtin {

rs::KernelSpec check_gemm_kernel(const rs::Case& what) {
  return {"check_gemm", "check_gemm", {{"DTYPE", what.param<rs::DataType>("dtype")}}};
}

rs::Workload gemm_workload(rs::Setup& setup) {
  const auto type = setup.param<rs::DataType>("dtype");
  const auto m = setup.param<std::size_t>("m");
  const auto n = setup.param<std::size_t>("n");
  const auto k = setup.param<std::size_t>("k");
  if (!std::in_range<int>(m | n | k)) setup.skip("BLAS takes sizes below 2^31");
  const Blas blas(setup, type);
  const auto a = setup.input(type, {m, k});
  const auto b = setup.input(type, {k, n});
  const auto c = setup.output(type, {m, n});

  const double multiply_adds = static_cast<double>(c.count()) * static_cast<double>(k);
  setup.check(c, [=, check = setup.kernel(check_gemm_kernel),
                  stride = check_stride(setup, multiply_adds, n)](
                     rs::Step& step, const rs::Inputs& inputs, rs::Buffer mismatches) {
    step.launch(check, check_grid(c.count() / stride), a, b, c, m, n, k, stride,
                inputs.key(c) % stride, rs::epsilon(type), mismatches);
  });
  return {.run =
              [=](rs::Step& step) {
                blas.multiply(step, {{a}, {b}, c, m, n, k});
              },
          .work = {.flops = 2 * multiply_adds * setup.world_size()}};
}

rs::Axis gemm_type_axis() {
  using enum rs::DataType;
  return {.name = "dtype", .full = {fp32, bf16}, .allowed = {bf16, fp16, fp32, fp64}};
}

RANKSWEEP_VARIANTS(gemm)
    .variant("default", gemm_workload)
    .description("an m x k by k x n matrix product on each rank, through cuBLAS or OpenBLAS")
    .axis({.name = "m", .full = {16, 256, 1024, 4096}, .ci = {64}, .minimum = 1})
    .axis({.name = "n", .full = {256, 1024, 4096}, .ci = {64}, .minimum = 1})
    .axis({.name = "k", .full = {256, 1024, 4096}, .ci = {64}, .minimum = 1})
    .axis(gemm_type_axis())
    .scenarios({{{"m", 16}, {"n", 4096}, {"k", 4096}},
                {{"m", 256}, {"n", 256}, {"k", 256}},
                {{"m", 1024}, {"n", 1024}, {"k", 1024}},
                {{"m", 4096}, {"n", 4096}, {"k", 4096}}})
    .world_sizes({1})
    .kernel(check_gemm_kernel);

}  // namespace builtin
