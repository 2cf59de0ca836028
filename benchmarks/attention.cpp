// Scaled dot-product attention, with the heads split over the ranks as under tensor parallelism.
#include "check_sizes.hpp"

namespace builtin {
namespace {

namespace rs = ranksweep;

/// What kernels/attention.cu is written for.
constexpr std::size_t queries_per_block = 64;
constexpr unsigned attention_threads = 128;
constexpr std::size_t max_head_dim = 256;

rs::KernelChoice attention_kernel(const char* name) {
  return [name](const rs::Case& what) -> rs::KernelSpec {
    return {
        name,
        name,
        {{"DTYPE", what.param<rs::DataType>("dtype")}, {"HEAD_DIM", what.param<int>("head_dim")}}};
  };
}

rs::Workload attention(rs::Setup& setup) {
  const auto type = setup.param<rs::DataType>("dtype");
  const auto batch = setup.param<std::size_t>("batch");
  const auto heads = setup.param<std::size_t>("heads");
  const auto seq = setup.param<std::size_t>("seq");
  const auto head_dim = setup.param<std::size_t>("head_dim");
  const auto causal = setup.param<bool>("causal");
  const auto ranks = static_cast<std::size_t>(setup.world_size());
  const std::size_t own_heads = heads / ranks + std::cmp_less(setup.rank(), heads % ranks);

  const rs::Shape shape{batch, own_heads, seq, head_dim};
  const auto q = setup.input(type, shape);
  const auto k = setup.input(type, shape);
  const auto v = setup.input(type, shape);
  const auto out = setup.output(type, shape);
  const std::size_t matrices = batch * own_heads;
  const std::size_t blocks = matrices * ((seq + queries_per_block - 1) / queries_per_block);
  if (!std::in_range<int>(blocks) || !std::in_range<int>(seq + queries_per_block)) {
    setup.skip("there are too many queries for one launch");
  }

  // Two products, each with a multiply-add for every key that an element's query may see.
  const double per_element = static_cast<double>(causal ? seq + 1 : 2 * seq);
  setup.check(
      out, [=, check = setup.kernel(attention_kernel("check_attention")),
            stride = check_stride(setup, per_element * static_cast<double>(out.count()), seq)](
               rs::Step& step, const rs::Inputs& inputs, rs::Buffer mismatches) {
        step.launch(check, rs::cover(matrices * seq / stride, 32), q, k, v, out, matrices, seq,
                    causal, stride, inputs.key(out) % stride, rs::epsilon(type), mismatches);
      });

  const auto kernel = setup.kernel(attention_kernel("attention"));
  const rs::Grid grid{.blocks = {static_cast<unsigned>(blocks)}, .threads = {attention_threads}};
  const std::size_t elements = batch * heads * seq * head_dim;
  return {.run =
              [=](rs::Step& step) {
                step.launch(kernel, grid, q, k, v, out, static_cast<int>(matrices),
                            static_cast<int>(seq), causal);
              },
          .work = {.flops = 2 * per_element * static_cast<double>(elements), .elements = elements}};
}

std::string why_no_attention(const rs::Case& what) {
  if (what.param<std::size_t>("head_dim") > max_head_dim) {
    return "head_dim must be at most " + std::to_string(max_head_dim);
  }
  return what.param<std::int64_t>("heads") < what.world_size() ? "each rank needs a head" : "";
}

RANKSWEEP_BENCHMARK(attention)
    .description("flash-style scaled dot-product attention, with the heads split over the ranks")
    .axis({.name = "batch", .full = {1, 32, 64, 256}, .ci = {1}, .minimum = 1})
    .axis({.name = "heads", .full = {8}, .minimum = 1})
    .axis({.name = "seq", .full = {128, 256, 4096}, .ci = {16}, .minimum = 1})
    .axis({.name = "head_dim", .full = {64}, .ci = {16}, .minimum = 1})
    .axis("causal", {false, true})
    .axis({.name = "dtype",
           .full = {rs::DataType::fp32, rs::DataType::bf16},
           .allowed = {rs::DataType::bf16, rs::DataType::fp16, rs::DataType::fp32}})
    .scenarios({{{"batch", 1}, {"seq", 128}, {"causal", false}},
                {{"batch", 64}, {"seq", 128}, {"causal", false}},
                {{"batch", 256}, {"seq", 128}, {"causal", false}},
                {{"batch", 1}, {"seq", 128}, {"causal", true}},
                {{"batch", 32}, {"seq", 256}, {"causal", true}},
                {{"batch", 1}, {"seq", 4096}, {"causal", true}}})
    .world_sizes({1, 2, 4, 8})
    .skip_if(why_no_attention)
    .kernel(attention_kernel("attention"))
    .kernel(attention_kernel("check_attention"));

}  // namespace
}  // namespace builtin
