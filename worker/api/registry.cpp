#include "worker/api/registry.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "core/axes.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace ranksweep {
namespace {

std::deque<BenchmarkDefinition>& definitions() {
  static std::deque<BenchmarkDefinition> all;
  return all;
}

template <typename Items>
void require_distinct_names(const Items& items, const std::string& what) {
  std::set<std::string> seen;
  for (const auto& item : items) {
    if (item.name.empty() || item.name.find_first_of(",=#") != std::string::npos) {
      throw Error("'{}' cannot name {}: a name is not empty and has no , = or #", item.name, what);
    }
    if (!seen.insert(item.name).second) throw Error("'{}' names {} twice", item.name, what);
  }
}

/// JSON has no such number, so neither the ranks nor a result file could be given it.
void require_finite(const Values& values, const std::string& subject) {
  for (const Value& value : values) {
    if (const auto* real = std::get_if<double>(&value.storage());
        real != nullptr && !std::isfinite(*real))
      throw Error("{} has the value {}; give it as text, or use a finite number", subject, *real);
  }
}

void validate_tunables(const BenchmarkDefinition& benchmark, const Variant& variant) {
  require_distinct_names(variant.tunables, "a tunable of " + variant.name);
  for (const auto& [name, values, backends] : variant.tunables) {
    const std::string subject = fmt::format("the tunable {} of {}", name, variant.name);
    if (values.empty()) throw Error("{} has no value", subject);
    require_finite(values, subject);
    if (std::ranges::count(benchmark.axes, name, &Axis::name) > 0)
      throw Error("{} has the name of an axis", subject);
    // They are spelled out in the names of rows, as in "push:blocks=16".
    for (const Value& value : values) {
      if ((name + value.text()).find_first_of(",=#:@") != std::string::npos)
        throw Error("{} cannot have , = # : or @ in its name or its values", subject);
    }
  }
}

void validate_parts(const BenchmarkDefinition& benchmark) {
  for (const Variant& variant : benchmark.variants) validate_tunables(benchmark, variant);
  require_distinct_names(benchmark.variants, "a variant of " + benchmark.name);
  require_distinct_names(benchmark.axes, "an axis of " + benchmark.name);
  for (const Axis& axis : benchmark.axes) {
    if (axis.full.empty()) throw Error("the axis {} of {} has no value", axis.name, benchmark.name);
    for (const Values* range : {&axis.full, &axis.ci})
      require_finite(*range, "the axis " + axis.name);
  }
  for (const Params& scenario : benchmark.scenarios) {
    for (const auto& [name, value] : scenario) {
      const auto axis = std::ranges::find(benchmark.axes, name, &Axis::name);
      if (axis == benchmark.axes.end() || std::ranges::count(axis->full, value) == 0) {
        throw Error("a scenario of {} has {}={}, which is not in its full range", benchmark.name,
                    name, value.text());
      }
    }
  }
  for (const int size : benchmark.world_sizes) {
    if (size < 1 || size > max_world_size) {
      throw Error("{} declares the world size {}; valid: 1 to {}", benchmark.name, size,
                  max_world_size);
    }
  }
}

}  // namespace

void validate(const BenchmarkDefinition& benchmark) {
  if (benchmark.variants.empty()) throw Error("{} has no variant", benchmark.name);
  validate_parts(benchmark);
}

void validate_so_far(const BenchmarkDefinition& benchmark) {
  require_distinct_names(std::span(&benchmark, 1), "a benchmark");
  validate_parts(benchmark);
}

std::deque<BenchmarkDefinition> exchange_benchmarks(std::deque<BenchmarkDefinition> others) {
  return std::exchange(definitions(), std::move(others));
}

Benchmark::Benchmark(std::string name)
    : definition_(&definitions().emplace_back(BenchmarkDefinition{.name = std::move(name)})) {}

Benchmark& Benchmark::description(std::string text) {
  definition_->description = std::move(text);
  return *this;
}

Benchmark& Benchmark::axis(std::string name, Values full, Values ci) {
  return axis({std::move(name), std::move(full), std::move(ci)});
}

Benchmark& Benchmark::axis(Axis axis) {
  if (axis.ci.empty()) axis.ci = axis.full;
  definition_->axes.push_back(std::move(axis));
  return *this;
}

Benchmark& Benchmark::scenarios(std::vector<Params> scenarios) {
  definition_->scenarios = std::move(scenarios);
  return *this;
}

Benchmark& Benchmark::world_sizes(std::vector<int> sizes) {
  definition_->world_sizes = std::move(sizes);
  return *this;
}

Benchmark& Benchmark::variant(std::string name, SetupFunction setup,
                              std::vector<KernelChoice> kernels) {
  return variant({std::move(name), std::move(setup), std::move(kernels)});
}

Benchmark& Benchmark::variant(Variant variant) {
  definition_->variants.push_back({std::move(variant)});
  return *this;
}

Benchmark& Benchmark::kernel(KernelChoice choice) {
  definition_->kernels.push_back(std::move(choice));
  return *this;
}

Benchmark& Benchmark::skip_if(SkipReason reason) {
  definition_->skip_reasons.push_back(std::move(reason));
  return *this;
}

Benchmark& Benchmark::normalize(std::function<Params(const Case&)> normalized) {
  definition_->normalize = std::move(normalized);
  return *this;
}

Benchmark& Benchmark::before_launch(std::function<void(const std::vector<int>&)> hook) {
  definition_->before_launch = std::move(hook);
  return *this;
}

const std::deque<BenchmarkDefinition>& benchmarks() {
  static const auto* const validated = [] {
    require_distinct_names(definitions(), "a benchmark");
    std::for_each(definitions().begin(), definitions().end(), validate);
    return &definitions();
  }();
  return *validated;
}

const BenchmarkDefinition& find_benchmark(std::string_view name) {
  std::vector<std::string_view> names;
  for (const BenchmarkDefinition& benchmark : benchmarks()) names.emplace_back(benchmark.name);
  return benchmarks()[index_of_name("benchmark", name, names)];
}

const RegisteredVariant& find_variant(const BenchmarkDefinition& benchmark, std::string_view name,
                                      Backend backend) {
  std::vector<std::string> texts;
  for (const Variant& variant : benchmark.variants) texts.push_back(variant_name(variant, backend));
  const std::vector<std::string_view> names(texts.begin(), texts.end());
  return benchmark.variants[index_of_name(benchmark.name + " variant", name, names)];
}

Params with_tunables(Params params, const Variant& variant, const Params& config) {
  for (const Tunable& tunable : variant.tunables) {
    const Value* chosen = config.find(tunable.name);
    params.set(tunable.name, chosen != nullptr ? *chosen : tunable.values.front());
  }
  return params;
}

std::string variant_name(const Variant& variant, Backend backend) {
  if (variant.name != library_variant) return variant.name;
  return backend == Backend::cuda ? "nccl" : "mpi";
}

}  // namespace ranksweep
