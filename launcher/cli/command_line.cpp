#include <ranksweep/main.hpp>

#include <pwd.h>
#include <unistd.h>

#include <CLI/CLI.hpp>

#include "core/errors.hpp"
#include "core/process.hpp"
#include "core/program.hpp"
#include "launcher/cli/add_flag.hpp"
#include "launcher/cli/command_flags.hpp"
#include "launcher/cli/completion.hpp"
#include "launcher/cli/examples.hpp"
#include "launcher/cli/settings.hpp"
#include "launcher/commands.hpp"
#include "launcher/jobs/child_sweeps.hpp"
#include "launcher/jobs/enclosing_job.hpp"
#include "launcher/jobs/guardian.hpp"
#include "launcher/sweep/precompile.hpp"
#include "worker/worker.hpp"

namespace ranksweep {
namespace {

void add_selection_flags(CLI::App& command, RunFlags& flags) {
  command.add_option("BENCHMARK", flags.benchmarks, "Benchmarks, as `list` names them")
      ->type_name("NAME");
  using namespace selection_flag;
  for (const Flag& flag : {num_gpu, backend, ci, full, set, variant, cache_dir, kernel_dir})
    add_flag(command, "What to run", flag, flags.typed);
}

void add_run_flags(CLI::App& command, RunFlags& flags, bool (*takes)(const Flag&) = nullptr) {
  const auto add = [&](const char* heading, const Flag& flag) {
    if (takes == nullptr || takes(flag)) add_flag(command, heading, flag, flags.typed);
  };
  add_selection_flags(command, flags);
  for (const Flag& flag : {selection_flag::algorithm, selection_flag::env})
    add("What to run", flag);
  for (const SettingGroup& group : setting_groups()) {
    for (const RunSetting& setting : group.settings) add(group.heading, setting.flag);
  }
  for (const Flag& flag : nccl_tests_flags()) add("As in nccl-tests", flag);
  for (const auto& list : {fixed_flags(), flags_fixed_in_run()}) {
    for (const FixedFlag& fixed : list) add("", fixed.flag);
  }
}

/// For a word that is neither a subcommand nor one of its flags.
std::string suggestion_for_slip(const CLI::App& app) {
  std::vector<std::string> known;
  const CLI::App& chosen = app.get_subcommands().empty() ? app : *app.get_subcommands().front();
  for (const CLI::App* command : chosen.get_subcommands({})) known.push_back(command->get_name());
  for (const CLI::Option* option : chosen.get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  for (const std::string& word : app.remaining(true)) {
    const std::string typed = word.substr(0, word.find('='));
    std::vector<std::string> takers;
    for (const CLI::App* command : app.get_subcommands({})) {
      const CLI::Option* flag = command->get_option_no_throw(typed);
      if (flag != nullptr && flag->nonpositional() && !flag->get_group().empty())
        takers.push_back(command->get_name());
    }
    if (&chosen != &app && !takers.empty()) {
      return fmt::format("{} does not take it, unlike {}; see --help", chosen.get_name(),
                         join(takers));
    }
    if (const auto name = similar_name(typed, known)) return fmt::format("did you mean {}?", *name);
  }
  return "see --help";
}

/// False after --help or --version.
bool parse(CLI::App& app, const std::vector<std::string>& words) try {
  app.parse(std::vector<std::string>(words.rbegin(), words.rend() - 1));
  return true;
} catch (const CLI::Success& asked) {
  app.exit(asked);
  return false;
} catch (const CLI::ExtrasError& error) {
  throw Error("{}; {}", error.what(), suggestion_for_slip(app));
} catch (const CLI::ParseError& error) {
  throw Error("{}; see --help", error.what());
}

std::optional<int> size_of(const EnclosingJob* enclosing) {
  return enclosing != nullptr ? std::optional(enclosing->size()) : std::nullopt;
}

void add_perf_flags(CLI::App& app, TypedFlags& typed) {
  app.set_version_flag("--version", "ranksweep " RANKSWEEP_VERSION);
  for (const Flag& flag : perf_flags()) add_flag(app, "As in nccl-tests", flag, typed);
  for (const FixedFlag& fixed : fixed_flags()) add_flag(app, "", fixed.flag, typed);
  for (const Flag& flag : own_perf_flags()) add_flag(app, "Added by ranksweep", flag, typed);
}

void print_completion(const CLI::App& app, const std::string& shell) {
  CLI::App perf;
  TypedFlags unused;
  add_perf_flags(perf, unused);
  std::cout << completion_script(parse_name<Shell>(shell), app, perf);
}

/// `invocation` is the program's name, or ranksweep's with the program as its command.
int parse_and_run_perf(const std::vector<std::string>& words, const std::string& invocation,
                       EnclosingJob* enclosing) {
  CLI::App app("Measures one collective, with the flags and the output of nccl-tests.", invocation);
  app.footer(examples_of("perf", invocation));
  TypedFlags typed;
  add_perf_flags(app, typed);
  if (!parse(app, words)) return exit_status::ok;
  return run_perf(perf_command_from(words, typed, size_of(enclosing)), enclosing);
}

int parse_and_run(const std::vector<std::string>& words,
                  const std::vector<std::string>& default_benchmarks, EnclosingJob* enclosing) {
  int status = exit_status::ok;
  CLI::App app("Benchmarks collectives and kernels across world sizes.",
               fs::path(words.front()).filename());
  app.set_version_flag("--version", "ranksweep " RANKSWEEP_VERSION);
  app.require_subcommand(0, 1);

  RunFlags flags{.words = words, .default_benchmarks = default_benchmarks};
  TypedFlags& typed = flags.typed;
  CLI::Option* completion =
      add_flag(app, "Options",
               {"--completion", choices_of<Shell>(),
                "Print a script for tab completion in that shell", Flag::refused},
               typed);
  CLI::App& run = *app.add_subcommand("run", "Time and check benchmarks over their cases");
  add_run_flags(run, flags);
  run.callback(
      [&] { status = run_benchmarks(run_command_from(flags, size_of(enclosing)), enclosing); });

  CLI::App& tune = *app.add_subcommand("tune", "Find the best variant and tunables for each size");
  for (const Flag& flag : tune_flags()) add_flag(tune, "Tuning", flag, typed);
  add_run_flags(tune, flags, tune_takes);
  tune.callback([&] { status = run_tune(tune_options_from(flags)); });

  app.add_subcommand("list", "Show the benchmarks, their variants and axes")
      ->callback(list_benchmarks);

  CLI::App& doctor = *app.add_subcommand("doctor", "Show what is installed and what is missing");
  add_flag(doctor, "Options", selection_flag::cache_dir, typed);
  add_flag(doctor, "Options", flag_of_setting("--nccl-lib"), typed);
  doctor.callback(
      [&] { status = run_doctor(cache_directory(typed), typed.value_or("--nccl-lib", "").text); });

  CLI::App& precompile =
      *app.add_subcommand("precompile", "Compile the kernels of a sweep into the cache");
  add_selection_flags(precompile, flags);
  add_flag(
      precompile, "Options",
      {"--arch", "LIST",
       "Compile for these architectures, such as sm_90, which needs no GPU (default: this host's)",
       Flag::adds_up},
      typed);
  precompile.callback(
      [&] { status = precompile_only(selection_from(flags), typed.all("--arch")); });

  std::string action;
  CLI::App& cache = *app.add_subcommand("cache", "Show or empty the kernel cache");
  constexpr auto actions = name_list("info", "clear");
  cache.add_option("ACTION", action, "Show the cache's size, or delete its kernels")
      ->required()
      ->type_name("info|clear");
  add_flag(cache, "Options", selection_flag::cache_dir, typed);
  cache.callback([&] {
    (actions[index_of_name("action", action, actions)] == "clear" ? clear_cache : show_cache)(
        cache_directory(typed));
  });

  std::vector<std::string> own_words = words;
  const std::vector<std::string> run_arguments = take_run_arguments(own_words);
  add_ab_command(app, flags, status, run_arguments);
  add_analysis_commands(app, typed, status);

  // Python's own name is not among the words.
  const std::string program = this_program().words.empty()
                                  ? shell_quoted({app.get_name()})
                                  : "python " + shell_quoted({words.front()});
  for (CLI::App* command : app.get_subcommands({})) {
    command->excludes(completion);
    command->footer(examples_of(command->get_name(), program, default_benchmarks));
  }
  app.footer("all_reduce_perf and the other programs of nccl-tests are subcommands too.\n\n" +
             examples_of("", program, default_benchmarks));

  if (!parse(app, own_words)) return exit_status::ok;
  if (const auto shell = typed.text("--completion")) {
    print_completion(app, *shell);
    return exit_status::ok;
  }
  if (!app.get_subcommands().empty()) return status;
  std::cerr << app.help();
  return exit_status::refused;
}

int dispatch(std::vector<std::string> words, const std::vector<std::string>& defaults) {
  // PMIx crashes for a user who has neither, as in some containers.
  if (!variable("HOME") && getpwuid(geteuid()) == nullptr) setenv("HOME", "/", 1);
  const std::string command = words.size() > 1 ? words[1] : "";
  if (command == guardian_command) return guard({words.begin() + 2, words.end()});
  if (command == watchdog_command) return watch_rank({words.begin() + 2, words.end()});
  if (command == child_sweep_command) return run_child_sweep({words.begin() + 2, words.end()});
  if (command == variables_command) return classify_variables();
  if (command == worker_command) {
    serve_jobs();
    return exit_status::ok;
  }

  std::string invocation = fs::path(words.front()).filename();
  if (is_perf_program(command)) {
    invocation += " " + command;
    words.erase(words.begin());
  }
  const bool is_perf = is_perf_program(words.front());
  const auto run = [&](EnclosingJob* enclosing) {
    return is_perf ? parse_and_run_perf(words, invocation, enclosing)
                   : parse_and_run(words, defaults, enclosing);
  };
  const auto info = is_perf || command == "run" ? enclosing_rank_info() : std::nullopt;
  if (!info) return run(nullptr);
  yield_if_oversubscribed();
  // The standard output of `run` is for results alone. Scripts find NCCL's log in nccl-tests'.
  const int rank_output = is_perf ? STDOUT_FILENO : STDERR_FILENO;
  if (info->rank != 0) serve_as_other_rank(*info, rank_output);
  // Before anything can go wrong: the other ranks are waiting in MPI_Init for this one.
  EnclosingJob enclosing(*info, rank_output);
  return run(&enclosing);
}

}  // namespace

RunFlags parse_run_arguments(Arguments arguments, bool is_strict) {
  RunFlags flags;
  CLI::App app;
  app.set_help_flag();
  app.allow_extras(!is_strict);
  add_run_flags(app, flags);
  for (const Flag& flag : compare_flags()) {
    if (app.get_option_no_throw(flag.name()) == nullptr) add_flag(app, "", flag, flags.typed);
  }
  arguments.insert(arguments.begin(), "run");
  parse(app, arguments);
  return flags;
}

int run_command_line(int argc, char** argv, const std::vector<std::string>& default_benchmarks) {
  try {
    const int status = dispatch({argv, argv + argc}, default_benchmarks);
    if (!std::cout.flush()) throw Error("cannot write to standard output");
    return status;
  } catch (const Interrupted&) {
    return exit_status::interrupted_by(interrupting_signal());
  } catch (const std::bad_alloc&) {
    Console().note(fmt::format("ranksweep: out of memory: the limit of this process is {}",
                               format_rough_size(static_cast<double>(memory_limit()))));
    return exit_status::refused;
  } catch (const std::exception& error) {
    const SecretValues secrets(all_variables(), {argv, argv + argc});
    Console().note("ranksweep: " + secrets.hide_in(error.what()));
    return exit_status::refused;
  }
}

}  // namespace ranksweep
