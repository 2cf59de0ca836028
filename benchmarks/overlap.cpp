// How much of a collective hides behind a matrix product that does not depend on it.
#include <algorithm>

#include "collective_case.hpp"
#include "gemm.hpp"

namespace builtin {
namespace {

using namespace rs::literals;

constexpr rs::Collective overlapped_collectives[]{
    rs::Collective::all_reduce, rs::Collective::all_gather, rs::Collective::reduce_scatter,
    rs::Collective::alltoall};

rs::Axis collective_axis() {
  rs::Axis axis{.name = "collective", .full = {"all_reduce"}};
  for (const rs::Collective collective : overlapped_collectives)
    axis.allowed.emplace_back(rs::to_string(collective));
  return axis;
}

rs::Collective collective_of(const rs::Case& what) {
  return *std::ranges::find(overlapped_collectives, what.param<std::string>("collective"),
                            [](rs::Collective collective) { return rs::to_string(collective); });
}

rs::Workload collective_alone(rs::Setup& setup) {
  return library_workload(setup, collective_of(setup));
}

rs::SetupFunction gemm_and_collective(bool at_once) {
  return [=](rs::Setup& setup) -> rs::Workload {
    const rs::Workload product = gemm_workload(setup);
    const rs::Workload collective = collective_alone(setup);
    rs::Work work = collective.work;
    work.flops = product.work.flops;
    return {.run =
                [=](rs::Step& step) {
                  // The collective first: behind a product that fills the GPU, it would wait for
                  // room.
                  if (at_once) return step.parallel({collective.run, product.run});
                  collective.run(step);
                  product.run(step);
                },
            .work = work};
  };
}

rs::Params with_rounded_bytes(const rs::Case& what) {
  rs::Params params = what.params();
  params.set("bytes", call_of(collective_of(what), what).bytes());
  return params;
}

std::string why_no_overlap(const rs::Case& what) {
  if (what.param<std::size_t>("bytes") == 0)
    return "the size rounds down to nothing at this type and world size";
  return why_no_blas(what.backend(), what.param<rs::DataType>("dtype"));
}

[[maybe_unused]] const rs::Benchmark overlap_benchmark =
    register_with_pattern("overlap",
                          "a matrix product and a collective: alone, in turn and together")
        .axis({.name = "m", .full = {512, 4096}, .ci = {64}, .minimum = 1})
        .axis({.name = "n", .full = {4096}, .ci = {64}, .minimum = 1})
        .axis({.name = "k", .full = {1024}, .ci = {64}, .minimum = 1})
        .axis({.name = "bytes", .full = {4_MiB, 32_MiB}, .ci = {32_KiB}, .minimum = 1})
        .axis(collective_axis())
        .axis(gemm_type_axis())
        .scenarios({{{"m", 512}, {"bytes", 4_MiB}}, {{"m", 4096}, {"bytes", 32_MiB}}})
        .normalize(with_rounded_bytes)
        .skip_if(why_no_overlap)
        .kernel(check_gemm_kernel)
        .variant({.name = "gemm", .setup = gemm_workload, .is_part = true})
        .variant({.name = "collective", .setup = collective_alone, .is_part = true})
        .variant("in_turn", gemm_and_collective(/*at_once=*/false))
        .variant("together", gemm_and_collective(/*at_once=*/true));

}  // namespace
}  // namespace builtin
