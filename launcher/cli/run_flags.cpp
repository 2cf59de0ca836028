#include "core/errors.hpp"
#include "launcher/cli/nccl_tests_flags.hpp"
#include "launcher/cli/settings.hpp"
#include "launcher/command_files.hpp"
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

void refuse_what_needs_a_launch(const TypedFlags& typed, const RunOptions& options) {
  const auto refuse = [](std::string_view name) {
    throw Error(
        "{} needs new processes, which cannot be started from inside a job; run ranksweep "
        "without mpirun or srun in front",
        name);
  };
  if (options.launches > 1)
    refuse(typed.has("-N") ? "-N, which all_reduce_perf and its siblings take anywhere, here"
                           : "--launches");
  if (!options.selection.variable_axes.empty()) refuse("--env with several values");
  for (const auto& [name, value] : options.selection.variables) {
    if (name.starts_with("OMPI_") || name.starts_with("LD_")) refuse("--env for MPI or the loader");
  }
  for (const char* name :
       {"--host", "--hostfile", "--ranks-per-node", "--mpirun-arg", "--launcher", "--wrap"}) {
    if (typed.has(name)) refuse(name);
  }
}

}  // namespace

RunOptions run_options_from(RunFlags flags, std::optional<int> enclosing_job_size) {
  translate_nccl_tests_flags(flags, enclosing_job_size);
  const TypedFlags& typed = flags.typed;
  if (typed.has("--host") && typed.has("--hostfile")) throw Error("--host excludes --hostfile");

  if (typed.has("--nccl-lib")) refuse_library_choice_in_python();

  const bool ci = flags.uses_ci_range();
  RunOptions options{.method = {.max_seconds = ci ? std::optional(0.05) : std::nullopt,
                                .min_samples = ci ? 6U : 10U,
                                .max_batch = ci ? 16U : 256U},
                     .report = ReportStyle{},
                     .command = flags.words};
  note_for_repeating(options, ci ? selection_flag::ci : selection_flag::full, "");
  if (const auto directory = typed.find("--cache-dir"))
    note_for_repeating(options, selection_flag::cache_dir, directory->text);
  read_settings(options, typed);
  apply_nccl_tests_variables(flags, options);
  options.selection.job_size = enclosing_job_size;
  if (options.report->format == Format::nccl_tests) {
    flags.set_where_possible.emplace_back("placement=all");
    options.selection.keeps_to_common_variants = true;
  }
  options.selection = selection_from(flags, std::move(options.selection));
  options.job.secrets = SecretValues(all_variables(), flags.words);

  if (options.resume && options.json && is_stream(*options.json))
    throw Error("{} needs the --json FILE to go on with", options.retry ? "--retry" : "--resume");
  if (options.json) options.outputs.emplace_back(*options.json);
  require_outputs(options.outputs, {});
  if (enclosing_job_size) refuse_what_needs_a_launch(typed, options);
  return options;
}

}  // namespace ranksweep
