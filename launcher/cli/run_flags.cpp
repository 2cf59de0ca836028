#include "core/errors.hpp"
#include "launcher/cli/nccl_tests_flags.hpp"
#include "launcher/cli/settings.hpp"
#include "launcher/output/command_files.hpp"
#include "launcher/sweep/variants.hpp"

namespace ranksweep {
namespace {

void note_for_repeating(RunOptions& options, const Flag& flag, const std::string& text) {
  options.repeated_flags.push_back(flag.name());
  if (flag.value_name != nullptr) options.repeated_flags.push_back(text);
}

void read_settings(RunOptions& options, const TypedFlags& typed) {
  for (const SettingGroup& group : setting_groups()) {
    for (const auto& [flag, read, recording] : group.settings) {
      std::vector<std::string> texts = typed.all(flag.name());
      if (flag.repeat == Flag::joins && !texts.empty()) {
        for (std::string& text : texts) text = join(list_items(text), ",");
        texts = {join(texts, ",")};
      }
      for (const std::string& text : texts) {
        read(options, {flag.name(), text});
        if (group.is_repeated) note_for_repeating(options, flag, text);
      }
    }
  }
}

void refuse_what_needs_a_launch(const TypedFlags& typed, const SweepSpec& spec) {
  const auto refuse = [](std::string_view name) {
    throw Error(
        "{} needs new processes, which cannot be started from inside a job; run ranksweep "
        "without mpirun, srun or torchrun in front",
        name);
  };
  if (spec.launches > 1)
    refuse(typed.has("-N") ? "-N of run, unlike that of all_reduce_perf," : "--launches");
  if (!spec.selection.variable_axes.empty()) refuse("--env with several values");
  for (const auto& [name, value] : spec.selection.variables) {
    if (name.starts_with("OMPI_") || name.starts_with("LD_")) refuse("--env for MPI or the loader");
  }
  for (const char* name :
       {"--host", "--hostfile", "--ranks-per-node", "--mpirun-arg", "--launcher", "--wrap"}) {
    if (typed.has(name)) refuse(name);
  }
}

/// Parsers of nccl-tests' format take any table for NCCL's own, so it leaves out the variants that
/// only one back end runs by default.
void keep_to_common_variants(SelectedBenchmark& selected) {
  if (selected.variants) return;
  selected.variants.emplace();
  for (const Variant& variant : selected.definition->variants) {
    if (variant.default_on.size() > 1) selected.variants->push_back({variant.name});
  }
}

Spread default_spread(const RunFlags& flags, const SweepSpec& spec) {
  // These ask for a short run, for an exact number of samples, or for something other than times.
  if (flags.uses_ci_range() || spec.method.samples || spec.launches > 1 ||
      !spec.job.wrapper.empty() || spec.job.share_gpus)
    return Spread::none;
  const bool has_one_launch =
      spec.selection.job_size || flags.typed.has("--launches") || flags.typed.has("-N");
  return has_one_launch ? Spread::passes : Spread::launches;
}

}  // namespace

RunOptions run_options_from(RunFlags flags, std::optional<int> enclosing_job_size) {
  translate_nccl_tests_flags(flags, enclosing_job_size);
  const TypedFlags& typed = flags.typed;
  if (typed.has("--host") && typed.has("--hostfile")) throw Error("--host excludes --hostfile");

  if (typed.has("--nccl-lib")) refuse_library_choice_in_python();

  const bool ci = flags.uses_ci_range();
  RunOptions options{.spec = {.method = {.max_seconds = ci ? std::optional(0.05) : std::nullopt,
                                         .min_samples = ci ? 6U : 10U,
                                         .max_batch = ci ? 16U : 256U},
                              .command = flags.words}};
  SweepSpec& spec = options.spec;
  note_for_repeating(options, ci ? selection_flag::ci : selection_flag::full, "");
  if (const auto directory = typed.find("--cache-dir"))
    note_for_repeating(options, selection_flag::cache_dir, directory->text);
  read_settings(options, typed);
  apply_nccl_tests_variables(flags, spec);
  spec.selection.job_size = enclosing_job_size;
  const bool is_as_nccl_tests = options.report.format == Format::nccl_tests;
  if (is_as_nccl_tests) flags.set_where_possible.emplace_back("placement=all");
  spec.selection = selection_from(flags, std::move(spec.selection));
  if (is_as_nccl_tests) std::ranges::for_each(spec.selection.benchmarks, keep_to_common_variants);
  spec.settings = recorded_settings(spec);

  if (options.resume && options.json && is_stream(*options.json))
    throw Error("{} needs the --json FILE of the earlier sweep",
                options.retry ? "--retry" : "--resume");
  require_outputs({options.json}, {});
  if (enclosing_job_size) refuse_what_needs_a_launch(typed, spec);
  return options;
}

RunOptions run_command_from(const RunFlags& flags, std::optional<int> enclosing_job_size) {
  RunOptions options = run_options_from(flags, enclosing_job_size);
  SweepSpec& spec = options.spec;
  spec.spread = default_spread(flags, spec);
  if (spec.spread != Spread::none) spec.method.min_samples = 4;
  // Many launches are also how users hunt for a rare race.
  spec.repeats_whole_check = spec.launches > 1;
  spec.settings = recorded_settings(spec);
  return options;
}

}  // namespace ranksweep
