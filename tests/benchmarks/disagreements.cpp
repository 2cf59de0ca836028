// Variants whose set-up goes wrong, mostly on one rank only, between two that are fine.
#include <dlfcn.h>

#include <stdexcept>

#include "probes.hpp"

namespace {

rs::Workload reduce_floats(rs::Setup& setup, std::size_t count) {
  const auto in = setup.input<float>(count);
  const auto out = setup.output<float>(count);
  setup.expect(
      out, [=](const rs::Inputs& inputs, std::size_t i) { return inputs.sum_over_ranks(in, i); });
  return {.run = [=](rs::Step& step) { step.all_reduce(in, out); }};
}

/// A sound all-reduce, after `trouble` on the last rank.
rs::SetupFunction after(const std::function<void(rs::Setup&)>& trouble) {
  return [=](rs::Setup& setup) {
    if (is_last_rank(setup)) trouble(setup);
    return reduce_floats(setup, 64);
  };
}

template <typename... Arguments>
rs::SetupFunction fill_given(Arguments... arguments) {
  return [=](rs::Setup& setup) -> rs::Workload {
    const auto out = setup.output<float>(4);
    const auto kernel = setup.kernel(probe("fill_with"));
    return {.run = [=](rs::Step& step) { step.launch(kernel, {}, out, arguments...); }};
  };
}

rs::KernelChoice source_named(const char* source) {
  return [=](const rs::Case&) { return rs::KernelSpec{source, "nothing"}; };
}

const rs::SetupFunction sound = after([](rs::Setup&) {});

RANKSWEEP_VARIANTS(troubled)
    .variant("first", sound)
    .variant("skips", after([](rs::Setup& setup) { setup.skip("not today"); }))
    .variant("throws", after([](rs::Setup&) { throw std::runtime_error("no such luck"); }))
    .variant("throws_and_skips",
             [](rs::Setup& setup) -> rs::Workload {
               if (is_last_rank(setup)) throw 7;
               setup.skip("not today");
             })
    .variant("other_count",
             [](rs::Setup& setup) { return reduce_floats(setup, is_last_rank(setup) ? 32 : 64); })
    .variant("unregistered_kernel",
             after([](rs::Setup& setup) { setup.kernel(probe("unheard_of")); }))
    .variant("too_few_arguments", fill_given(std::size_t{4}), {probe("fill_with")})
    .variant("narrow_argument", fill_given(4, 1.0F), {probe("fill_with")})
    .variant("no_operation", [](rs::Setup&) { return rs::Workload{}; })
    .variant("compile_error", sound, {source_named("unfinished")})
    .variant("no_source", sound, {source_named("nowhere")})
    .variant("cuda_only", sound, {source_named("cuda_only")})
    .variant({.name = "precondition",
              .setup = sound,
              .skip_if = [](const rs::Case&) { return "never"; }})
    .variant("last", sound);

rs::SetupFunction natively(const rs::NativeHook& hook) {
  return
      [=](rs::Setup&) { return rs::Workload{.run = [=](rs::Step& step) { step.native(hook); }}; };
}

void wait_for_stream(const rs::Native& native) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  reinterpret_cast<int (*)(void*)>(dlsym(driver, "cuStreamSynchronize"))(native.stream());
}

RANKSWEEP_VARIANTS(not_for_graphs)
    .variant("waits", natively(wait_for_stream))
    .variant("enqueues_nothing", natively([](const rs::Native&) {}));

}  // namespace
