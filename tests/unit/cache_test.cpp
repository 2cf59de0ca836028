#include "kernels/cache.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "core/errors.hpp"

namespace ranksweep {
namespace {

/// Slow enough for callers to meet.
struct CountingCompiler final : Compiler {
  std::string version() const override { return "counting"; }
  std::string identity() const override { return version(); }
  void require_architecture(const std::string& /*architecture*/) const override {}
  CompileJob prepare(const KernelSpec& spec, const std::string& /*architecture*/,
                     const KernelSources& /*sources*/) const override {
    return {spec.source};
  }
  std::string compile(const CompileJob& job) const override {
    ++calls;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    if (job.main_file == "bad") throw Error("the log");
    return job.main_file;
  }

  mutable std::atomic<int> calls = 0;
};

TEST(KernelCache, CompilesOneKeyOnceAndSharesTheOutcome) {
  const TemporaryDirectory root(fs::temp_directory_path());
  const KernelCache cache(root.path());
  const CountingCompiler compiler;
  std::atomic<int> compiled = 0;
  const auto obtain_both = [&] {
    const KernelCache::Entry entry = cache.obtain(compiler, {"good"});
    compiled += entry.was_compiled ? 1 : 0;
    EXPECT_EQ(KernelCache::read(entry.path), "good");
    EXPECT_THROW(cache.obtain(compiler, {"bad"}), Error);
  };
  {
    std::vector<std::jthread> threads(8);
    for (std::jthread& thread : threads) thread = std::jthread(obtain_both);
  }
  obtain_both();
  EXPECT_EQ(compiler.calls, 2);
  EXPECT_EQ(compiled, 1);
}

}  // namespace
}  // namespace ranksweep
