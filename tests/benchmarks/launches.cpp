// Kernels that need a special launch, or compiler options.
#include <sstream>

#include "probes.hpp"

namespace {

rs::KernelChoice launched(const char* entry) {
  return [=](const rs::Case&) { return rs::KernelSpec{"launches", entry}; };
}

/// Block b must give the next number in its run of `run_length`.
rs::Buffer next_numbers(rs::Setup& setup, unsigned blocks, unsigned run_length) {
  const auto out = setup.output<int>(blocks);
  setup.expect(out, [=](const rs::Inputs&, std::size_t block) {
    return static_cast<double>(block - block % run_length + (block + 1) % run_length);
  });
  return out;
}

rs::Workload clustered(rs::Setup& setup) {
  const auto size = setup.param<unsigned>("size");
  const auto out = next_numbers(setup, 64 * 2, size);
  const rs::Grid grid{.blocks = {64, 2}, .threads = {64}, .cluster = {size}};
  return {.run = [=, kernel = setup.kernel(launched("next_in_cluster"))](rs::Step& step) {
    step.launch(kernel, grid, out);
  }};
}

rs::Workload cooperative(rs::Setup& setup) {
  const unsigned blocks = setup.param<unsigned>("size") * setup.sm_count();
  const auto numbers = setup.scratch<int>(blocks);
  const auto out = next_numbers(setup, blocks, blocks);
  const rs::Grid grid{.blocks = {blocks}, .threads = {256}, .cooperative = true};
  return {.run = [=, kernel = setup.kernel(launched("next_in_grid"))](rs::Step& step) {
    step.launch(kernel, grid, numbers, out);
  }};
}

rs::Workload programmatic(rs::Setup& setup) {
  const auto numbers = setup.scratch<int>(8);
  const auto out = next_numbers(setup, 8, 8);
  const auto first = setup.kernel(launched("number_blocks"));
  const auto second = setup.kernel(launched("next_after_kernel"));
  return {.run = [=](rs::Step& step) {
    step.launch(first, {.blocks = {8}, .programmatic = true}, numbers);
    step.launch(second, {.blocks = {8}, .programmatic = true}, numbers, out);
  }};
}

rs::Workload on_each_sm(rs::Setup& setup) {
  const unsigned blocks = setup.param<unsigned>("size") * setup.sm_count();
  const auto numbers = setup.scratch<int>(blocks);
  const auto out = next_numbers(setup, blocks, blocks);
  const auto kernel = setup.kernel(launched("next_from_peer"));
  const rs::Grid grid{
      .blocks = {blocks}, .threads = {32, 2}, .shared_bytes = setup.param<unsigned>("shared")};
  return {
      .run = [=, barrier = setup.barrier()](
                 rs::Step& step) { step.launch(kernel, grid, rs::peers(numbers), out, barrier); },
      .work = {.elements = blocks}};
}

RANKSWEEP_VARIANTS(launches)
    .axis("size", {1})
    .axis("shared", {0})
    .variant("clustered", clustered, {launched("next_in_cluster")})
    .variant("cooperative", cooperative, {launched("next_in_grid")})
    .variant("programmatic", programmatic,
             {launched("number_blocks"), launched("next_after_kernel")})
    .variant("on_each_sm", on_each_sm, {launched("next_from_peer")});

rs::KernelSpec with_options(const rs::Case& what) {
  rs::KernelSpec spec{what.param<std::string>("source"), "compiled"};
  std::istringstream options(what.param<std::string>("options"));
  for (std::string option; options >> option;) spec.options.push_back(option);
  return spec;
}

rs::Workload compiled(rs::Setup& setup) {
  const auto out = setup.output<int>(2);
  return {.run = [=, kernel = setup.kernel(with_options)](
                     rs::Step& step) { step.launch(kernel, {}, out); },
          .metrics = [=](const auto& measured) -> std::map<std::string, double> {
            const std::vector<double> values = measured.values(out);
            return {{"answer", values[0]}, {"instruction_set", values[1]}};
          }};
}

RANKSWEEP_BENCHMARK(compiled)
    .axis("source", {"compiled"})
    .axis("options", {"-DANSWER=1"})
    .world_sizes({1})
    .kernel(with_options);

}  // namespace
