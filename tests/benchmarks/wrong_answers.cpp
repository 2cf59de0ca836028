// Benchmarks that give wrong results in ways that are easy to miss.
#include "probes.hpp"

namespace {

struct CheckedCopy {
  explicit CheckedCopy(rs::Setup& setup, std::optional<rs::Tolerance> tolerance = {})
      : in(setup.input<float>(count)), out(setup.output<float>(count)) {
    setup.expect(
        out, [in = in](const rs::Inputs& inputs, std::size_t i) { return inputs.at(in, i); },
        tolerance);
  }

  static constexpr std::size_t count = 100;
  rs::Buffer in;
  rs::Buffer out;
};

rs::Workload right_for_a_while(rs::Setup& setup) {
  const CheckedCopy copy(setup);
  const auto calls = setup.persistent(rs::DataType::int32, 1);
  const auto kernel = setup.kernel(probe("copy_for_a_while"));
  const int good_calls = setup.param<int>("good_calls");
  return {.run = [=](rs::Step& step) {
    step.launch(kernel, {}, copy.in, copy.out, copy.count, calls, good_calls);
  }};
}

RANKSWEEP_BENCHMARK(right_for_a_while).axis("good_calls", {1}).kernel(probe("copy_for_a_while"));

rs::Workload one_bad_element(rs::Setup& setup) {
  const CheckedCopy copy(setup, rs::Tolerance{.absolute = 0.25});
  const auto kernel = setup.kernel(probe("copy_with_error"));
  const float error = is_last_rank(setup) ? setup.param<float>("error") : 0;
  return {.run = [=](rs::Step& step) {
    step.launch(kernel, rs::cover(copy.count), copy.in, copy.out, copy.count, std::size_t{37},
                error);
  }};
}

RANKSWEEP_BENCHMARK(one_bad_element).axis("error", {0.125, 0.5}).kernel(probe("copy_with_error"));

rs::Workload differs_between_ranks(rs::Setup& setup) {
  const CheckedCopy copy(setup);
  setup.expect_identical(copy.out);
  return {.run = [=](rs::Step& step) { step.copy(copy.in, copy.out); }};
}

RANKSWEEP_BENCHMARK(differs_between_ranks);

}  // namespace
