// Times a kernel that nvcc has built, through the native escape hatch.
#include <ranksweep/ranksweep.hpp>

#include "square.hpp"

namespace rs = ranksweep;
using namespace rs::literals;

static rs::Workload square(rs::Setup& setup) {
  const auto count = setup.param<std::size_t>("bytes") / sizeof(float);
  const auto input = setup.input<float>(count);
  const auto output = setup.output<float>(count);
  setup.expect(output, [=](const rs::Inputs& in, std::size_t i) {
    return in.at(input, i) * in.at(input, i);
  });
  const auto enqueue = [=](const rs::Native& native) {
    enqueue_square(native.pointer<float>(input), native.pointer<float>(output), count,
                   native.stream());
  };
  return {.run = [=](rs::Step& step) { step.native(enqueue); },
          .work = {.memory_bytes = input.bytes() + output.bytes()}};
}

RANKSWEEP_BENCHMARK(square)
    .description("squares each element, with a kernel built by nvcc")
    .axis("bytes", /*full=*/rs::doubling(4_KiB, 64_MiB), /*ci=*/{4_KiB})
    .world_sizes({1})
    .skip_if([](const rs::Case& c) {
      return c.backend() == rs::Backend::cuda ? "" : "this kernel needs a GPU";
    });
