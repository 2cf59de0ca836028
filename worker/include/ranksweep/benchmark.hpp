#pragma once

#include <functional>
#include <string>
#include <vector>

#include <ranksweep/axis.hpp>
#include <ranksweep/setup.hpp>
#include <ranksweep/workload.hpp>

namespace ranksweep {

struct BenchmarkDefinition;

using SetupFunction = std::function<Workload(Setup&)>;
/// Returns why a case cannot run, or nothing if it can. It runs in the launcher.
using SkipReason = std::function<std::string(const Case&)>;

/// A variant of this name is called "nccl" on CUDA and "mpi" on host.
inline constexpr const char* library_variant = "library";

/// A parameter of one variant, for `tune` to choose. The variant's set-up, kernels and `skip_if`
/// read it as they read an axis.
struct Tunable {
  std::string name;
  /// The first is the default.
  Values values;
  /// On other back ends it makes no difference, and keeps its default.
  std::vector<Backend> matters_on = {Backend::cuda, Backend::host};
};

/// One of the implementations that a benchmark compares.
struct Variant {
  std::string name;
  SetupFunction setup;
  /// The kernels that it needs besides the benchmark's.
  std::vector<KernelChoice> kernels = {};
  SkipReason skip_if = {};
  /// A piece of what the other variants do, measured in isolation and not ranked with them. With
  /// two parts or more, they get a `hidden_fraction`.
  bool is_part = false;
  /// On other back ends it runs only if --variant names it.
  std::vector<Backend> default_on = {Backend::cuda, Backend::host};
  /// `skip_if` rules out the combinations that are invalid.
  std::vector<Tunable> tunables = {};
  /// A plain call of NCCL or MPI, as `library_variant` always is. Where a case has several, the
  /// other variants also get a speed-up over the fastest of them.
  bool is_library = false;
};

/// Describes a benchmark to the launcher.
class Benchmark {
 public:
  /// Registers a benchmark of this name.
  explicit Benchmark(std::string name);

  /// One line for `list`.
  Benchmark& description(std::string text);
  Benchmark& axis(std::string name, Values full, Values ci = {});
  Benchmark& axis(Axis axis);
  /// Narrows the full range to the combinations that agree with one of these. An axis that is
  /// given with --set takes the values given, in every scenario.
  Benchmark& scenarios(std::vector<Params> scenarios);
  /// The sizes to run without --num-gpu: 2, 4 and 8 unless given.
  Benchmark& world_sizes(std::vector<int> sizes);
  /// The first variant that is not a part is the reference for speed-ups.
  Benchmark& variant(std::string name, SetupFunction setup, std::vector<KernelChoice> kernels = {});
  Benchmark& variant(Variant variant);
  /// A kernel that all variants use.
  Benchmark& kernel(KernelChoice choice);
  Benchmark& skip_if(SkipReason reason);
  /// Turns the parameters asked for into those that will run, by rounding a size, say. Cases
  /// that become equal run once.
  Benchmark& normalize(std::function<Params(const Case&)> normalized);
  /// Runs once in the launcher, before any rank starts, with the world sizes that will run.
  Benchmark& before_launch(std::function<void(const std::vector<int>& world_sizes)> hook);

 private:
  BenchmarkDefinition* definition_;
};

}  // namespace ranksweep

/// Registers a benchmark whose variants follow: `RANKSWEEP_VARIANTS(name).variant(...)...;`
#define RANKSWEEP_VARIANTS(name)                                                    \
  [[maybe_unused]] static const ::ranksweep::Benchmark ranksweep_benchmark_##name = \
      ::ranksweep::Benchmark(#name)

/// Registers a set-up function as a benchmark of its name, with the one variant "default".
#define RANKSWEEP_BENCHMARK(setup) RANKSWEEP_VARIANTS(setup).variant("default", setup)
