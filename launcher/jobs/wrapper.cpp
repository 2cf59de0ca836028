#include "launcher/jobs/wrapper.hpp"

#include <fcntl.h>

#include "core/errors.hpp"
#include "worker/messages/rank_state.hpp"

namespace ranksweep {

int run_wrapped(const std::vector<std::string>& arguments) {
  const auto number = parse_integer(
      variable("OMPI_COMM_WORLD_RANK").value_or(variable("SLURM_PROCID").value_or("")));
  if (arguments.size() < 2 || !number) throw Error("{} is not for use by hand", wrapper_command);
  const int rank = static_cast<int>(*number);
  const JobSpec spec{.directory = fs::path(arguments.back()).parent_path()};
  const fs::path output_file = spec.output_file(rank);
  const int output = open(output_file.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (output < 0) throw_file_error("write", output_file);

  const std::string script = replace_all(arguments.front(), "%r", std::to_string(rank));
  Command shell{
      .words = {"/bin/sh", "-c", script + R"( "$@")", "sh"}, .output = output, .errors = output};
  shell.words.insert(shell.words.end(), arguments.begin() + 1, arguments.end());
  const int status = wait_for(spawn(shell));

  const std::optional<RankState> state = read_rank_state(spec.state_file(rank));
  const bool has_finished = state && state->ending == Ending::finished;
  // A rank that a debugger kills leaves no word, so this tells it from those that mpirun kills.
  if (!state || state->ending == Ending::none || (has_finished && status != 0)) {
    const char* when = has_finished ? "after the rank had finished"
                       : state      ? "before the rank had finished"
                                    : "before the rank had started";
    fmt::print(stderr, "{}{}: the --wrap command of rank {} ended with status {} {}\n",
               start_error_prefix, host_name(), rank, status, when);
  }
  // On any other status, mpirun would kill the wrappers that are still writing their reports.
  return has_finished ? exit_status::ok : std::max(status, exit_status::bad_result);
}

}  // namespace ranksweep
