// Sums over the ranks under the default tolerance: one with planted faults, and the library's.
#include "kernels/mutants.h"

#include <algorithm>

#include "probes.hpp"

namespace {

/// In the order of Mutation.
const rs::Values mutations{"none",
                           "zeros",
                           "writes_nothing",
                           "skips_first",
                           "skips_last",
                           "before_start",
                           "past_end",
                           "past_scratch",
                           "shifted",
                           "dropped_rank",
                           "doubled_rank",
                           "mean_for_sum",
                           "stale_output",
                           "stale_input",
                           "clobbered_input",
                           "no_entry_barrier",
                           "no_middle_barrier",
                           "no_exit_barrier"};

rs::KernelSpec mutant_kernel(const rs::Case& what) {
  return {"mutants", "mutant", {{"DTYPE", what.param<rs::DataType>("dtype")}}};
}

rs::Workload mutant(rs::Setup& setup) {
  const auto type = setup.param<rs::DataType>("dtype");
  const auto scale = setup.param<float>("scale");
  const auto fault = static_cast<Mutation>(
      std::ranges::find(mutations, setup.params().at("fault")) - mutations.begin());
  // A multiple of 256 bytes in every type, which leaves no padding.
  const rs::Shape shape{4, 256};
  const auto in = setup.input<float>(shape);
  const auto staged = setup.scratch(type, shape);
  const auto out = setup.output(type, shape);
  const auto first_input = setup.persistent(rs::DataType::fp32, 1 + in.count());
  const auto barrier = setup.barrier();
  const auto kernel = setup.kernel(mutant_kernel);
  setup.expect(out, [=](const rs::Inputs& inputs, std::size_t i) {
    return scale * inputs.sum_over_ranks(in, i);
  });
  return {.run = [=](rs::Step& step) {
    step.launch(kernel, {.threads = {64}}, rs::peers(in), rs::peers(staged), out, first_input,
                in.count(), scale, fault, barrier);
  }};
}

RANKSWEEP_BENCHMARK(mutant)
    .axis("fault", mutations)
    .axis("scale", {1.0})
    .axis("dtype", {rs::DataType::fp32})
    .kernel(mutant_kernel);

rs::KernelChoice workspace_kernel(const char* entry) {
  return [=](const rs::Case&) -> rs::KernelSpec {
    return {"mutants", entry, {{"DTYPE", rs::DataType::fp32}}};
  };
}

rs::SetupFunction staged_sum(bool waits_on_entry) {
  return [=](rs::Setup& setup) {
    const auto in = setup.input<float>(setup.param<std::size_t>("count"));
    const auto staged = setup.scratch<float>(in.count());
    const auto out = setup.output<float>(in.count());
    const auto barrier = setup.barrier();
    const auto kernel = setup.kernel(workspace_kernel("staged_sum"));
    setup.expect(
        out, [=](const rs::Inputs& inputs, std::size_t i) { return inputs.sum_over_ranks(in, i); });
    rs::Workload workload{.run = [=](rs::Step& step) {
      step.launch(kernel, {.threads = {64}}, in, rs::peers(staged), out, in.count(), waits_on_entry,
                  barrier);
    }};
    if (setup.param<bool>("resets")) workload.reset = [=](rs::Step& step) { step.zero(out); };
    return workload;
  };
}

rs::Workload round_trip(rs::Setup& setup) {
  const auto in = setup.input<float>(setup.param<std::size_t>("count"));
  const auto inbox = setup.scratch<float>(in.count());
  const auto out = setup.output<float>(in.count());
  const auto kernel = setup.kernel(workspace_kernel("round_trip"));
  setup.expect(out, [=](const rs::Inputs& inputs, std::size_t i) { return inputs.at(in, i); });
  return {.run = [=](rs::Step& step) {
    step.launch(kernel, {.threads = {64}}, in, rs::peers(inbox), out, in.count());
  }};
}

RANKSWEEP_VARIANTS(workspace)
    .axis("count", {1024})
    .axis("resets", {false, true})
    .kernel(workspace_kernel("staged_sum"))
    .variant("waits_on_entry", staged_sum(true))
    .variant("never_waits", staged_sum(false))
    .variant("round_trip", round_trip, {workspace_kernel("round_trip")});

rs::Workload library_sum(rs::Setup& setup) {
  const auto type = setup.param<rs::DataType>("dtype");
  const auto in = setup.input(type, setup.param<std::size_t>("bytes") / rs::size_of(type));
  const auto out = setup.output(type, in.count());
  setup.expect(
      out, [=](const rs::Inputs& inputs, std::size_t i) { return inputs.sum_over_ranks(in, i); });
  return {.run = [=](rs::Step& step) { step.all_reduce(in, out); }};
}

RANKSWEEP_BENCHMARK(library_sum).axis("bytes", {4096}).axis("dtype", {rs::DataType::bf16});

}  // namespace
