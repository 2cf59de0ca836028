// Checks that are too weak, mistaken or slow, each as one variant around a copy.
#include <chrono>
#include <cmath>
#include <thread>

#include "probes.hpp"

namespace {
namespace weak_checks {

using namespace std::chrono_literals;

struct Copy {
  rs::Buffer in;
  rs::Buffer out;

  rs::Setup::Element element() const {
    return [in = in](const rs::Inputs& inputs, std::size_t i) { return inputs.at(in, i); };
  }
};

using Declare = std::function<void(rs::Setup&, const Copy&)>;

/// Copies the first `written` of 1000 elements.
rs::SetupFunction copying(const Declare& declare, std::size_t written = 1000,
                          rs::DataType type = rs::DataType::fp32) {
  return [=](rs::Setup& setup) -> rs::Workload {
    const Copy copy{setup.input(type, 1000), setup.output(type, 1000)};
    const auto spare = setup.scratch<float>(1);
    declare(setup, copy);
    return {.run = [=](rs::Step& step) {
      step.zero(spare);
      if (written > 0) step.copy(copy.in.slice(0, written), copy.out.slice(0, written));
    }};
  };
}

void identical(rs::Setup& setup, const Copy& copy) { setup.expect_identical(copy.out); }
void sampled(rs::Setup& setup, const Copy& copy) {
  setup.expect_sampled(copy.out, 5, copy.element());
}

Declare on_device(float tolerance) {
  return [=](rs::Setup& setup, const Copy& copy) {
    setup.check(copy.out, [=, kernel = setup.kernel(probe("compare_copy"))](
                              rs::Step& step, const rs::Inputs&, rs::Buffer mismatches) {
      step.launch(kernel, rs::cover(1000), copy.in, copy.out, copy.out.count(), tolerance,
                  mismatches);
    });
  };
}

Declare expecting(const std::function<double(const rs::Inputs&, const Copy&, std::size_t)>& value,
                  std::optional<rs::Tolerance> tolerance = {}) {
  return [=](rs::Setup& setup, const Copy& copy) {
    setup.expect(
        copy.out, [=](const rs::Inputs& inputs, std::size_t i) { return value(inputs, copy, i); },
        tolerance);
  };
}

Declare off_by(double factor, std::optional<rs::Tolerance> tolerance = {}) {
  return expecting([=](auto& inputs, auto& copy, auto i) { return factor * inputs.at(copy.in, i); },
                   tolerance);
}

void own_fill(rs::Setup& setup, const Copy& copy) {
  setup.fill(copy.in, [=](rs::Step& step, const rs::Inputs&) { step.zero(copy.in); });
  setup.expect(copy.out, copy.element());
}

void seeded_fill(rs::Setup& setup, const Copy& copy) {
  setup.fill(copy.in, [=, kernel = setup.kernel(probe("fill_seeded")), rank = setup.rank()](
                          rs::Step& step, const rs::Inputs& inputs) {
    step.launch(kernel, rs::cover(1000), copy.in, copy.in.count(), inputs.key(copy.in), rank);
  });
  off_by(1.0 / 1024)(setup, copy);
}

void collective_in_fill(rs::Setup& setup, const Copy& copy) {
  setup.fill(copy.in, [=, is_last = is_last_rank(setup)](rs::Step& step, const rs::Inputs& inputs) {
    if (is_last && inputs.round() == 2) step.all_reduce(copy.out, copy.in);
  });
}

void collective_in_check(rs::Setup& setup, const Copy& copy) {
  setup.check([=, is_last = is_last_rank(setup)](rs::Step& step, const rs::Inputs&, rs::Buffer) {
    if (is_last) step.all_reduce(copy.in, copy.out);
  });
}

RANKSWEEP_VARIANTS(doubtful)
    .kernel(probe("compare_copy"))
    .kernel(probe("fill_seeded"))
    .variant("no_check", copying([](rs::Setup&, const Copy&) {}))
    .variant("wide", copying(off_by(1, rs::Tolerance{.absolute = 10})))
    .variant("wide_on_device", copying(on_device(10)))
    .variant("on_device", copying(on_device(0)))
    .variant("short_on_device", copying(on_device(0), 990))
    .variant("quantised", copying(off_by(1.01, rs::Tolerance{.relative = 0.02})))
    .variant("slightly_off", copying(off_by(1.015), 1000, rs::DataType::bf16))
    .variant("identical_poison", copying(identical, 0))
    .variant("identical_integer_poison", copying(identical, 0, rs::DataType::uint8))
    .variant("poison_expected",
             copying(expecting([](auto&, auto&, auto) { return 255; }), 0, rs::DataType::uint8))
    .variant("sampled", copying(sampled))
    .variant("sampled_short", copying(sampled, 999))
    .variant("past_end", copying(expecting([](auto& inputs, auto& copy, auto i) {
               return inputs.at(copy.in, i + 1);
             })))
    .variant("of_output", copying(expecting([](auto& inputs, auto& copy, auto i) {
               return inputs.at(copy.out, i);
             })))
    .variant("own_fill", copying(own_fill))
    .variant("seeded_fill", copying(seeded_fill))
    .variant("collective_in_fill", copying(collective_in_fill))
    .variant("collective_in_check", copying(collective_in_check));

void slow_elements(rs::Setup& setup, const Copy& copy) {
  setup.expect(copy.out, [=, naps = is_last_rank(setup)](const rs::Inputs& inputs, std::size_t i) {
    if (naps && inputs.round() == 1) std::this_thread::sleep_for(3ms);
    return inputs.at(copy.in, i);
  });
}

void slow_whole(rs::Setup& setup, const Copy& copy) {
  setup.expect_all(copy.out, [=, naps = is_last_rank(setup)](const rs::Inputs& inputs) {
    if (naps && inputs.round() == 1) std::this_thread::sleep_for(3s);
    return inputs.values(copy.in);
  });
}

RANKSWEEP_VARIANTS(slow_reference)
    .variant("elements", copying(slow_elements))
    .variant("whole", copying(slow_whole));

rs::Workload not_a_number(rs::Setup& setup) {
  Copy copy{setup.input<float>(1000), setup.output<float>(1000)};
  const auto never_written = setup.output<float>(2);
  return {.run = [=](rs::Step& step) { step.copy(copy.in.slice(0, 997), copy.out.slice(0, 997)); },
          .metrics = [=](const rs::Measured& measured) -> std::map<std::string, double> {
            return {{"loss", measured.values(never_written)[0]}, {"one", 1}};
          }};
}

RANKSWEEP_BENCHMARK(not_a_number);

rs::Workload skipped_barrier(rs::Setup& setup) {
  const auto barrier = setup.barrier();
  const auto kernel = setup.kernel(probe("meet_unless"));
  return {.run = [=, skips = is_last_rank(setup)](rs::Step& step) {
    step.launch(kernel, {.threads = {32}}, skips, barrier);
  }};
}

RANKSWEEP_BENCHMARK(skipped_barrier).kernel(probe("meet_unless"));

}  // namespace weak_checks
}  // namespace
