#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>

#include <ranksweep/benchmark.hpp>

namespace ranksweep {

class Rank;
class VariantRun;
struct VariantSpec;

struct RegisteredVariant : Variant {
  /// Makes its run for one case. Empty for a C++ variant, whose `setup` is recorded.
  std::function<std::unique_ptr<VariantRun>(Rank&, const VariantSpec&)> make_run = {};
};

struct BenchmarkDefinition {
  std::string name;
  std::string description;
  std::vector<Axis> axes;
  std::vector<Params> scenarios;
  std::vector<int> world_sizes{2, 4, 8};
  std::vector<RegisteredVariant> variants;
  /// The variants that run in isolation, with no other one set up.
  std::set<std::string> lone_variants;
  /// By variant: the name of the mode that it is timed in, whatever --mode says.
  std::map<std::string, std::string> own_modes;
  std::vector<KernelChoice> kernels;
  std::vector<SkipReason> skip_reasons;
  std::function<Params(const Case&)> normalize;
  std::function<void(const std::vector<int>&)> before_launch;
};

/// Code that each rank runs before the first case of a launch, and after the last. In a process
/// that outlives an error, `end` runs then too, even if `begin` has not.
struct LaunchHooks {
  std::function<void(Rank&)> begin;
  std::function<void()> end;
};
inline std::vector<LaunchHooks> launch_hooks;

/// Replaces the registry, and returns what it held. The caller has validated the new definitions.
std::deque<BenchmarkDefinition> exchange_benchmarks(std::deque<BenchmarkDefinition> others);
/// Throws if the definition is invalid, apart from having no variant yet.
void validate_so_far(const BenchmarkDefinition& benchmark);
/// Throws if the definition is invalid.
void validate(const BenchmarkDefinition& benchmark);

/// In the order of registration. Throws if a definition is invalid: registration itself runs
/// before main, where nothing can report an error.
const std::deque<BenchmarkDefinition>& benchmarks();

// For an unknown name, these throw an error that lists the valid names.
const BenchmarkDefinition& find_benchmark(std::string_view name);
const RegisteredVariant& find_variant(const BenchmarkDefinition& benchmark, std::string_view name,
                                      Backend backend);

std::string variant_name(const Variant& variant, Backend backend);
/// What a variant's code sees: the case's parameters, and its tunables as `config` sets them.
Params with_tunables(Params params, const Variant& variant, const Params& config);

}  // namespace ranksweep
