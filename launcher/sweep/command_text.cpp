#include "launcher/sweep/command_text.hpp"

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

std::string repeat_command(const RunOptions& options, const Plan& plan, const PlannedLaunch& launch,
                           const PlannedCase& planned, const PlannedVariant& variant,
                           const Row& row) {
  std::vector<std::string> words = this_program().typed_words;
  if (words.empty()) words = {options.command.front()};
  words.insert(words.end(), {"run", row.benchmark});
  const auto add = [&](const char* flag, const std::string& value) {
    words.insert(words.end(), {flag, value});
  };
  const Rival& rival = variant.chosen.rival;
  add("--variant", variant.chosen.name);
  for (const fs::path& directory : rival.kernel_directories)
    add("--kernel-dir", rival.label + "=" + directory.string());
  if (!rival.library.path.empty()) add("--nccl-lib", rival.label + "=" + rival.library.path);
  add("--num-gpu", std::to_string(launch.world_size));
  for (const auto& [name, value] : planned.axis_values) {
    // --set cannot say these, which are therefore among the axis's own values.
    const std::string text = value.text();
    if (!text.empty() && text.find(',') == std::string::npos)
      add("--set", fmt::format("{}={}", name, text));
  }
  add("--backend", row.backend);

  std::vector<KernelSpec> kernels;
  for (const std::size_t index : variant.kernels) kernels.push_back(plan.kernels[index].spec);
  const std::vector<fs::path>& directories = options.selection.kernel_directories;
  const auto files = overridden_files(directories, kernels, parse_name<Backend>(row.backend));
  for (std::size_t i = 0; i < directories.size(); ++i) {
    if (!files[i].empty()) add("--kernel-dir", directories[i]);
  }
  words.insert(words.end(), options.repeated_flags.begin(), options.repeated_flags.end());

  std::string text = shell_quoted(options.job.secrets.hide_in(std::move(words)));
  for (const auto& [name, value] : launch.variables)
    text += " --env " + quoted_assignment(name, value, options.job.secrets);
  return text;
}

}  // namespace

std::string describe_dry_run(const RunOptions& options, const Plan& plan, const Results& results,
                             const Cluster& cluster) {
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
  for (const PlannedLaunch& launch : plan.launches)
    text += "  " +
            quoted_command(cluster.command_for(launch.world_size, launch.variables),
                           options.job.secrets) +
            "\n";
  return text;
}

std::string repeat_commands(const RunOptions& options, const Plan& plan, const Results& results,
                            const Cluster& cluster) {
  std::size_t broken = 0;
  std::string commands;
  for (const PlannedLaunch& launch : plan.launches) {
    for (const PlannedCase& planned : launch.cases) {
      for (std::size_t i = 0; i < planned.variants.size(); ++i) {
        const Row& row = results.rows[planned.first_row + i];
        if (!is_broken(row.status) || ++broken > most_repeat_commands) continue;
        commands +=
            "\n  " + repeat_command(options, plan, launch, planned, planned.variants[i], row);
      }
    }
  }
  if (broken == 0) return "";
  const std::string which = broken > most_repeat_commands
                                ? fmt::format("one of the first {} bad rows", most_repeat_commands)
                                : "a bad row";
  return fmt::format("to run {} alone{}:{}", which,
                     cluster.can_relaunch() ? "" : ", behind the same mpirun or srun", commands);
}

}  // namespace ranksweep
