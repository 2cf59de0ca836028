#include "launcher/jobs/command_text.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "analysis/report/display.hpp"
#include "core/program.hpp"
#include "launcher/sweep/kernel_overrides.hpp"
#include "launcher/sweep/precompile.hpp"

namespace ranksweep {
namespace {

constexpr std::size_t most_repeat_commands = 10;

bool is_shell_name(const std::string& name) {
  return std::isdigit(static_cast<unsigned char>(name.front())) == 0 &&
         std::ranges::all_of(name,
                             [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

/// A secret is left for the shell to fill in, from the variable of its name.
std::string quoted_assignment(const std::string& name, const std::string& value,
                              const SecretValues& secrets) {
  if (!is_shell_name(name)) return shell_quoted(secrets.hide_in(std::vector{name + "=" + value}));
  if (is_secret_name(name) || secrets.hide_in(value) != value)
    return fmt::format("{0}=\"${0}\"", name);
  return name + "=" + shell_quoted({value});
}

std::string quoted_command(const Command& command, const SecretValues& secrets) {
  std::string assignments;
  bool needs_env = false;
  for (const auto& [name, value] : command.variables) {
    assignments += quoted_assignment(name, value, secrets) + " ";
    needs_env = needs_env || !is_shell_name(name);
  }
  return (needs_env ? "env " : "") + assignments + shell_quoted(secrets.hide_in(command.words));
}

std::string repeat_command(const Sweep& sweep, std::size_t index,
                           const std::vector<std::string>& repeated_flags) {
  const Plan& plan = sweep.plan();
  const Row& row = sweep.results().rows[index];
  const PlannedVariant& variant = plan.variants[index];
  const PlannedCase& planned = plan.cases[variant.case_index];
  const PlannedJob& job = plan.jobs[planned.job];
  const SecretValues secrets = sweep.spec().secrets();
  std::vector<std::string> words = this_program().typed_words;
  if (words.empty()) words = {sweep.spec().command.front()};
  words.insert(words.end(), {"run", row.benchmark});
  const auto add = [&](const char* flag, const std::string& value) {
    words.insert(words.end(), {flag, value});
  };
  const Build& build = variant.chosen.build;
  add("--variant", variant.chosen.id.text());
  for (const fs::path& directory : build.kernel_directories)
    add("--kernel-dir", build.label + "=" + directory.string());
  if (!build.library.path.empty()) add("--nccl-lib", build.label + "=" + build.library.path);
  add("--num-gpu", std::to_string(job.world_size));
  for (const auto& [name, value] : planned.axis_values) {
    // --set cannot say these, which are therefore among the axis's own values.
    const std::string text = value.text();
    if (!text.empty() && text.find(',') == std::string::npos)
      add("--set", fmt::format("{}={}", name, text));
  }
  add("--backend", row.backend);

  std::vector<KernelSpec> kernels;
  for (const std::size_t kernel : variant.kernels) kernels.push_back(plan.kernels[kernel].spec);
  const std::vector<fs::path>& directories = sweep.spec().selection.kernel_directories;
  const auto files = overridden_files(directories, kernels, parse_name<Backend>(row.backend));
  for (std::size_t i = 0; i < directories.size(); ++i) {
    if (!files[i].empty()) add("--kernel-dir", directories[i]);
  }
  words.insert(words.end(), repeated_flags.begin(), repeated_flags.end());

  std::string text = shell_quoted(secrets.hide_in(std::move(words)));
  for (const auto& [name, value] : job.variables)
    text += " --env " + quoted_assignment(name, value, secrets);
  return text;
}

}  // namespace

std::string describe_dry_run(const Sweep& sweep, const Cluster& cluster) {
  const Plan& plan = sweep.plan();
  const Results& results = sweep.results();
  std::string text = fmt::format("{}:\n", count_of(results.rows.size(), "row"));
  for (const Row& row : results.rows) {
    const std::string outcome = row.status == Status::planned
                                    ? ""
                                    : fmt::format(" ({} {})", name_of(row.status), row.message);
    text += fmt::format("  {}\n", printable(describe(row) + outcome));
  }
  const auto will_run = [&](std::size_t row) {
    return results.rows[row].status == Status::planned;
  };
  const std::set<std::string> architectures = cluster.architectures();
  text += fmt::format("\nkernels, for {}:\n", join({architectures.begin(), architectures.end()}));
  for (const PlannedKernel& kernel : needed_kernels(plan, cluster.backend(), will_run))
    text += "  " + printable(kernel.id()) + "\n";

  if (!cluster.can_relaunch()) return text + "\ncommands: none, since the ranks are running\n";
  text += "\ncommands:\n";
  const SecretValues secrets = sweep.spec().secrets();
  for (const PlannedJob& job : plan.jobs)
    text +=
        "  " + quoted_command(cluster.command_for(job.world_size, job.variables), secrets) + "\n";
  return text;
}

std::string repeat_commands(const Sweep& sweep, const std::vector<std::string>& repeated_flags,
                            const Cluster& cluster) {
  const std::vector<Row>& rows = sweep.results().rows;
  std::size_t broken = 0;
  std::string commands;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    if (is_broken(rows[index].status) && ++broken <= most_repeat_commands)
      commands += "\n  " + repeat_command(sweep, index, repeated_flags);
  }
  if (broken == 0) return "";
  const std::string which = broken > most_repeat_commands
                                ? fmt::format("one of the first {} bad rows", most_repeat_commands)
                                : "a bad row";
  return fmt::format("to run {} alone{}:{}", which,
                     cluster.can_relaunch() ? "" : ", behind the same mpirun or srun", commands);
}

}  // namespace ranksweep
