#include <algorithm>

#include "core/errors.hpp"
#include "core/interruption.hpp"
#include "core/program.hpp"
#include "launcher/ab/ab.hpp"
#include "launcher/cli/flags.hpp"
#include "launcher/cli/settings.hpp"
#include "launcher/command_files.hpp"
#include "launcher/jobs/cluster.hpp"
#include "launcher/jobs/slurm.hpp"
#include "launcher/sweep/sweep.hpp"

namespace ranksweep {
namespace {

constexpr std::array<const char*, 2> side_names{"old", "new"};

/// Launches settle a difference better than long cases do, since each has luck of its own.
constexpr double paired_case_seconds = 0.2;

bool is_this_program(const std::string& executable) {
  if (executable.empty()) return true;
  std::error_code absent;
  return this_program().words.empty() &&
         fs::equivalent(find_program(executable).value_or(""), own_executable(), absent);
}

struct SideAsRival {
  Build build;
  std::vector<std::string> other_arguments = {};
};

SideAsRival rival_of_side(const AbSide& side, const char* name) {
  constexpr auto flags = name_list("--kernel-dir", "--nccl-lib", "--algorithm");
  SideAsRival found{{name}};
  for (auto word = side.arguments.begin(); word != side.arguments.end(); ++word) {
    const std::string flag = word->substr(0, word->find('='));
    if (std::ranges::count(flags, flag) == 0) {
      found.other_arguments.push_back(*word);
      continue;
    }
    if (flag == *word && word + 1 == side.arguments.end())
      throw Error("{} in --{} needs a value", flag, name);
    const std::string value = flag == *word ? *++word : word->substr(flag.size() + 1);
    add_to_build(found.build, flag, LabelledPath::parse(value).path);
  }
  return found;
}

/// Two NCCLs in a process share one network plugin, which may serve only the first.
bool needs_own_processes(const std::array<SideAsRival, 2>& sides, const JobOptions& job) {
  if (sides[0].build.library.path.empty() && sides[1].build.library.path.empty()) return false;
  return (job.hosts.empty() ? slurm_hosts() : job.hosts).size() > 1;
}

/// The arguments of a run that has the rival's folders and NCCL as its own.
std::vector<std::string> arguments_of(const Build& build, const std::vector<std::string>& shared) {
  std::vector<std::string> own;
  for (const fs::path& directory : build.kernel_directories)
    own.insert(own.end(), {"--kernel-dir", directory.string()});
  const auto& [path, algorithm] = build.library;
  if (!path.empty()) own.insert(own.end(), {"--nccl-lib", path});
  if (!algorithm.empty()) own.insert(own.end(), {"--algorithm", algorithm});
  for (auto word = shared.begin(); word != shared.end(); ++word) {
    if (path.empty() || word->substr(0, word->find('=')) != "--nccl-lib") {
      own.push_back(*word);
    } else if (*word == "--nccl-lib") {
      ++word;
    }
  }
  return own;
}

/// As if that side had been a run of its own.
Results results_of_side(const Results& both, const Plan& plan, const std::string& name) {
  const std::string mark = "@" + name;
  Results own{.complete = both.complete, .environment = both.environment};
  for (const auto& [setting, value] : both.settings) {
    if (setting.find('@') == std::string::npos) own.settings.emplace(setting, value);
    if (setting.ends_with(mark)) own.settings[setting.substr(0, setting.find('@'))] = value;
  }
  for (std::size_t i = 0; i < both.rows.size(); ++i) {
    if (plan.variants[i].chosen.build.label != name) continue;
    Row& row = own.rows.emplace_back(both.rows[i]);
    row.variant.erase(row.variant.rfind(mark), mark.size());
  }
  return own;
}

}  // namespace

std::optional<AbResults> measure_in_pairs(const AbPlan& plan) {
  const auto& [before, after] = plan.sides;
  if (!is_this_program(before.executable) || !is_this_program(after.executable)) return {};
  // A build against itself is asked for to see the noise between launches.
  if (!before.executable.empty() && before.arguments.empty() && after.arguments.empty()) return {};
  const std::array sides{rival_of_side(before, side_names[0]), rival_of_side(after, side_names[1])};
  if (sides[0].other_arguments != sides[1].other_arguments) return {};

  std::vector<std::string> arguments = plan.run_arguments;
  std::ranges::copy(sides[0].other_arguments, std::back_inserter(arguments));
  RunOptions options = plan.read_run(arguments);
  SweepSpec& spec = options.spec;
  Selection& selection = spec.selection;
  if (selection.builds.size() > 1 || !selection.algorithms.empty())
    throw Error("the rivals of ab are its sides: put labels and --algorithm in --old or --new");
  Console console;
  if (needs_own_processes(sides, spec.job)) {
    console.note("across hosts, each NCCL gets launches of its own");
    AbPlan apart = plan;
    apart.run_arguments.clear();
    for (std::size_t i = 0; i < sides.size(); ++i)
      apart.sides.at(i).arguments = arguments_of(sides.at(i).build, arguments);
    return measure_in_turn(apart);
  }
  selection.builds = {sides[0].build, sides[1].build};
  spec.order = VariantOrder::alternating;
  spec.launches = static_cast<std::size_t>(plan.launches);
  spec.method.max_seconds = spec.method.max_seconds.value_or(paired_case_seconds);
  spec.settings = recorded_settings(spec);

  Cluster cluster(spec, nullptr, console);
  Sweep sweep(spec, cluster, console);
  require_outputs(options.outputs, sweep.input_files());
  sweep.prepare();
  sweep.run();
  const Results& both = sweep.results();
  const Plan& planned = sweep.plan();
  if (interrupting_signal() != 0) return AbResults{.signal = interrupting_signal()};
  return AbResults{.sides = {results_of_side(both, planned, side_names[0]),
                             results_of_side(both, planned, side_names[1])},
                   .are_paired = true};
}

}  // namespace ranksweep
