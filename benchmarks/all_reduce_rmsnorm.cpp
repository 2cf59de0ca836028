// What follows each layer under tensor parallelism: an all-reduce, a residual add and an RMS norm.
#include <algorithm>

#include "check_sizes.hpp"
#include "collective_case.hpp"

namespace builtin {
namespace {

const rs::KernelChoice fused_kernel = peer_sum_kernel("rmsnorm", "all_reduce_add_rmsnorm");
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
      step.launch(check, grid(512), new_residual, weight, normed, tokens, hidden, epsilon,
                  mismatches);
    });
  }

  /// A block for each token, with a thread for each 16 bytes of it, in whole warps.
  rs::Grid grid(std::size_t max_blocks = 65536) const {
    const std::size_t warps = std::clamp<std::size_t>(hidden * rs::size_of(type) / 16 / 32, 1, 16);
    return {.blocks = {static_cast<unsigned>(std::min(tokens, max_blocks))},
            .threads = {static_cast<unsigned>(32 * warps)}};
  }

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
  return {.run =
              [=](rs::Step& step) {
                step.all_reduce(layer.input, reduced);
                step.launch(norm, layer.grid(), reduced, layer.residual, layer.weight,
                            layer.new_residual, layer.normed, layer.tokens, layer.hidden);
              },
          .work = layer.work};
}

rs::Workload fused(rs::Setup& setup) {
  const NormLayer layer(setup);
  const auto barrier = setup.barrier();
  const auto kernel = setup.kernel(fused_kernel);
  const rs::Grid grid = layer.grid(max_waiting_blocks(setup));
  return {.run =
              [=](rs::Step& step) {
                step.launch(kernel, grid, rs::peers(layer.input), layer.residual, layer.weight,
                            layer.new_residual, layer.normed, layer.tokens, layer.hidden, barrier);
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
    .variant({"fused", fused, {fused_kernel}, why_no_peer_sum});

}  // namespace
}  // namespace builtin
