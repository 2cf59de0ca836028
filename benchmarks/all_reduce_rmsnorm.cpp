// What follows each layer under tensor parallelism: an all-reduce, a residual add and an RMS norm.
#include <algorithm>

#include "check_sizes.hpp"
#include "collective_case.hpp"

namespace builtin {
namespace {

const rs::KernelChoice one_shot_norm_kernel = peer_sum_kernel("rmsnorm", "one_shot_add_rmsnorm");
const rs::KernelChoice two_shot_norm_kernel = peer_sum_kernel("rmsnorm", "two_shot_add_rmsnorm");
const rs::KernelChoice norm_kernel = peer_sum_kernel("rmsnorm", "add_rmsnorm");
const rs::KernelChoice check_residual_kernel = peer_sum_kernel("rmsnorm", "check_residual");
const rs::KernelChoice check_norm_kernel = peer_sum_kernel("rmsnorm", "check_norm");

struct NormLayer {
  explicit NormLayer(rs::Setup& setup)
      : type(setup.param<rs::DataType>("dtype")),
        tokens(setup.param<std::size_t>("tokens")),
        hidden(setup.param<std::size_t>("hidden")),
        input(setup.input(type, {tokens, hidden})),
        residual(setup.input(type, {tokens, hidden})),
        weight(setup.input(type, hidden)),
        new_residual(setup.output(type, {tokens, hidden})),
        normed(setup.output(type, {tokens, hidden})),
        work{.bytes = input.bytes(),
             .bus_factor = rs::bus_factor(rs::Collective::all_reduce, setup.world_size())} {
    const auto epsilon = static_cast<float>(rs::epsilon(type));
    setup.check(new_residual, [*this, epsilon, check = setup.kernel(check_residual_kernel)](
                                  rs::Step& step, const rs::Inputs& inputs, rs::Buffer mismatches) {
      step.launch(check, check_grid(input.count() / 8), inputs.key(input), residual, new_residual,
                  input.count(), epsilon, mismatches);
    });
    setup.check(normed, [*this, epsilon, check = setup.kernel(check_norm_kernel)](
                            rs::Step& step, const rs::Inputs&, rs::Buffer mismatches) {
      step.launch(check, norm_grid(std::min<std::size_t>(tokens, 512), token_bytes()), new_residual,
                  weight, normed, tokens, hidden, epsilon, mismatches);
    });
  }

  std::size_t token_bytes() const { return hidden * rs::size_of(type); }

  rs::DataType type;
  std::size_t tokens;
  std::size_t hidden;
  rs::Buffer input;
  rs::Buffer residual;
  rs::Buffer weight;
  rs::Buffer new_residual;
  rs::Buffer normed;
  rs::Work work;
};

rs::Workload separate(rs::Setup& setup) {
  const NormLayer layer(setup);
  const auto reduced = setup.scratch(layer.type, layer.input.count());
  const auto norm = setup.kernel(norm_kernel);
  // A thread loads four vectors of each array at once.
  const rs::Grid grid =
      norm_grid(std::min<std::size_t>(layer.tokens, 65536), layer.token_bytes() / 4);
  return {.run =
              [=](rs::Step& step) {
                step.all_reduce(layer.input, reduced);
                step.launch(norm, grid, reduced, layer.residual, layer.weight, layer.new_residual,
                            layer.normed, layer.tokens, layer.hidden);
              },
          .work = layer.work};
}

rs::Workload fused(rs::Setup& setup) {
  const NormLayer layer(setup);
  const auto barrier = setup.barrier();
  const auto kernel = setup.kernel(one_shot_norm_kernel);
  const rs::Grid grid = one_shot_norm_grid(layer.tokens, layer.token_bytes(), setup.sm_count());
  const auto posts = setup.persistent(rs::DataType::uint64, grid.blocks.x);
  return {.run =
              [=](rs::Step& step) {
                step.launch(kernel, grid, rs::peers(layer.input), layer.residual, layer.weight,
                            layer.new_residual, layer.normed, layer.tokens, layer.hidden, posts,
                            barrier);
              },
          .work = layer.work};
}

rs::Workload fused_two_shot(rs::Setup& setup) {
  const NormLayer layer(setup);
  const auto barrier = setup.barrier();
  const auto kernel = setup.kernel(two_shot_norm_kernel);
  const rs::Grid grid = two_shot_norm_grid(layer.tokens, layer.token_bytes(), setup.sm_count());
  return {.run =
              [=](rs::Step& step) {
                step.launch(kernel, grid, rs::peers(layer.input), layer.residual, layer.weight,
                            rs::peers(layer.new_residual), layer.normed, layer.tokens, layer.hidden,
                            barrier);
              },
          .work = layer.work};
}

std::string why_not_whole_vectors(const rs::Case& what) {
  return what.param<std::size_t>("hidden") % 32 == 0 ? "" : "hidden must be a multiple of 32";
}

RANKSWEEP_VARIANTS(all_reduce_rmsnorm)
    .description("all-reduce, residual add and RMS norm, as after a tensor-parallel layer")
    .axis({.name = "tokens", .full = {1, 4, 16, 64, 256, 1024}, .ci = {1, 16}, .minimum = 1})
    .axis({.name = "hidden", .full = {4096, 8192}, .ci = {1024}, .minimum = 1})
    .axis({.name = "dtype",
           .full = {rs::DataType::bf16},
           .allowed = {rs::DataType::bf16, rs::DataType::fp16, rs::DataType::fp32}})
    .skip_if(why_not_whole_vectors)
    .kernel(check_residual_kernel)
    .kernel(check_norm_kernel)
    .variant("separate", separate, {norm_kernel})
    .variant({"fused", fused, {one_shot_norm_kernel}, why_no_peer_sum})
    .variant({"fused_two_shot", fused_two_shot, {two_shot_norm_kernel}, why_no_peer_sum});

}  // namespace
}  // namespace builtin
