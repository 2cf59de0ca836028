// A kernel from a cubin or PTX file, which the test makes.
#include <ranksweep/ranksweep.hpp>

namespace {

namespace rs = ranksweep;

rs::KernelSpec prebuilt_kernel(const rs::Case& c) {
  rs::KernelSpec spec{c.param<std::string>("file"), c.param<std::string>("entry")};
  if (c.param<bool>("define")) spec.defines.set("FACTOR", 2);
  return spec;
}

rs::Workload prebuilt(rs::Setup& setup) {
  constexpr std::size_t count = 100;
  const auto input = setup.input<float>(count);
  const auto output = setup.output<float>(count);
  const auto twice = setup.kernel(prebuilt_kernel);
  setup.expect(output, [=](const rs::Inputs& in, std::size_t i) { return 2 * in.at(input, i); });
  return {
      .run = [=](rs::Step& step) { step.launch(twice, rs::cover(count), output, input, count); }};
}

RANKSWEEP_BENCHMARK(prebuilt)
    .axis("file", {"twice.ptx"})
    .axis("entry", {"twice"})
    .axis("define", {false})
    .world_sizes({1})
    .kernel(prebuilt_kernel);

}  // namespace
