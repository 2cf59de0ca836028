#include "launcher/sweep/precompile.hpp"

#include <atomic>
#include <mutex>
#include <thread>

#include "analysis/report/notes.hpp"
#include "core/errors.hpp"
#include "core/process.hpp"
#include "kernels/cache.hpp"
#include "kernels/host/cpu.hpp"
#include "launcher/sweep/variants.hpp"

namespace ranksweep {

std::vector<PlannedKernel> needed_kernels(const Plan& plan, Backend backend,
                                          const RowFilter& will_run) {
  std::set<std::size_t> indices;
  for (std::size_t row = 0; row < plan.variants.size(); ++row) {
    const std::vector<std::size_t>& kernels = plan.variants[row].kernels;
    if (will_run(row)) indices.insert(kernels.begin(), kernels.end());
  }
  std::vector<PlannedKernel> kernels;
  for (KernelSpec& spec : harness_kernel::all(backend)) kernels.push_back({std::move(spec)});
  for (const std::size_t index : indices) kernels.push_back(plan.kernels[index]);
  return kernels;
}

Precompiled precompile(const std::vector<PlannedKernel>& kernels,
                       const std::set<std::string>& architectures, const Compiler& compiler,
                       const Selection& selection, Console& console) {
  const auto start = std::chrono::steady_clock::now();
  const KernelCache cache(selection.cache_directory);
  const std::vector<std::string> targets(architectures.begin(), architectures.end());
  const std::size_t total = kernels.size() * targets.size();

  Precompiled done;
  std::mutex done_mutex;
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    for (std::size_t task = next++; task < total && interrupting_signal() == 0; task = next++) {
      const PlannedKernel& kernel = kernels[task / targets.size()];
      const std::string& architecture = targets[task % targets.size()];
      const std::string id = kernel.id();
      try {
        const KernelSources sources = sources_of(kernel.build, selection);
        const auto entry =
            cache.obtain(compiler, compiler.prepare(kernel.spec, architecture, sources));
        const std::lock_guard lock(done_mutex);
        done.paths[architecture][id] = entry.path;
        ++(entry.was_compiled ? done.use.compiled : done.use.reused);
      } catch (const std::exception& error) {
        const std::lock_guard lock(done_mutex);
        done.errors[id] =
            fmt::format("cannot compile {} for {}: {}", id, architecture, error.what());
      }
    }
  };
  {
    std::vector<std::jthread> threads(std::min(total, allowed_cpus().size()));
    for (std::jthread& thread : threads) thread = std::jthread(take_turns);
  }

  done.use.seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  console.note(fmt::format(
      "kernels: {} compiled, {} reused{} in {:.1f} s", done.use.compiled, done.use.reused,
      done.errors.empty() ? "" : fmt::format(", {} failed", done.errors.size()), done.use.seconds));
  return done;
}

int precompile_only(const Selection& selection,
                    const std::vector<std::string>& architecture_lists) {
  std::set<std::string> architectures;
  for (const std::string& list : architecture_lists) {
    for (const std::string& name : list_items(list)) architectures.insert(lower_case(name));
  }
  // Without --arch, for this host.
  const bool is_for_this_host = architectures.empty();
  const Machine machine = probe_machine(is_for_this_host && selection.backend != Backend::host);
  const Backend backend = selection.backend.value_or(
      is_for_this_host && machine.gpus.empty() ? Backend::host : Backend::cuda);
  for (const Gpu& gpu : machine.gpus) architectures.insert(gpu.architecture);
  if (is_for_this_host && backend == Backend::host) architectures.insert(machine.cpu_architecture);
  if (architectures.empty())
    throw Error("no GPU ({}); name one with --arch sm_90", machine.gpu_problem);

  const auto compiler = make_compiler(backend);
  for (const std::string& architecture : architectures)
    compiler->require_architecture(architecture);
  Console console;
  Plan plan;
  std::vector<Row> rows;
  std::tie(plan, rows) = make_plan(selection, backend, {}, console);
  const auto will_run = [&](std::size_t row) { return rows[row].status == Status::planned; };
  const Precompiled done = precompile(needed_kernels(plan, backend, will_run), architectures,
                                      *compiler, selection, console);

  std::set<std::string> errors;
  for (const auto& [id, log] : done.errors) errors.insert(log);
  for (const Row& row : rows) {
    if (row.status == Status::failed) errors.insert(row.message);
  }
  std::set<std::string_view> causes;
  for (const std::string& error : errors) {
    if (causes.insert(failure_cause(error)).second) console.note(error);
  }
  return errors.empty() ? exit_status::ok : exit_status::bad_result;
}

}  // namespace ranksweep
