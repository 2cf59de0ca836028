#include "core/secrets.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/names.hpp"
#include "core/program.hpp"

namespace ranksweep {
namespace {

/// A variable with several values is a parameter. Its secret values are numbered, so that its rows
/// stay apart.
void hide_in_parameters(std::vector<Row>& rows, const std::vector<std::string>& command,
                        const SecretValues& secrets) {
  const std::string typed = replace_all(replace_all(join(command, ""), " ", ""), "--env=", "--env");
  const auto is_variable = [&](const std::string& name) {
    return typed.empty() ? name.find_first_of("abcdefghijklmnopqrstuvwxyz") == std::string::npos
                         : typed.find("--env" + name + "=") != std::string::npos;
  };
  std::map<std::pair<std::string, std::string>, std::string> shown_as;
  std::map<std::string, int> hidden_counts;
  for (Row& row : rows) {
    for (const auto& [name, value] : row.params) {
      const std::string text = value.text();
      const auto [shown, is_new] = shown_as.try_emplace({name, text});
      if (is_new && !text.starts_with("(hidden ") &&
          (is_variable(name) ? is_secret_name(name) || secrets.hide_in(text) != text
                             : has_login(text))) {
        shown->second = fmt::format("(hidden {})", ++hidden_counts[name]);
      }
      if (!shown->second.empty()) row.params.set(name, shown->second);
    }
  }
}

}  // namespace

bool bears_on_results(std::string_view name) {
  // Not all of OMPI_MCA_: mpirun passes its own bookkeeping to ranks that way.
  constexpr auto prefixes =
      name_list("NCCL_", "RCCL_", "OFI_NCCL_", "FI_", "CUDA_", "OMP_", "UCX_", "OMPI_MCA_pml",
                "OMPI_MCA_btl", "OMPI_MCA_mtl", "OMPI_MCA_osc", "OMPI_MCA_coll", "OMPI_MCA_op_",
                "OMPI_MCA_mpi_yield", "OMPI_MCA_mpi_leave_pinned");
  const auto starts_name = [&](std::string_view prefix) { return name.starts_with(prefix); };
  return std::ranges::any_of(prefixes, starts_name) ||
         std::ranges::any_of(this_program().variable_prefixes, starts_name);
}

Variables variables_that_bear_on_results() {
  Variables variables = all_variables();
  std::erase_if(variables, [](const auto& entry) { return !bears_on_results(entry.first); });
  return variables;
}

Variables without_per_job_variables(Variables variables) {
  constexpr auto words = name_list("visible", "debug", "log", "dir", "directory", "path", "id",
                                   "hostid", "torchelastic");
  std::erase_if(variables, [&](const auto& entry) {
    const std::vector<std::string> parts = split(lower_case(entry.first), '_');
    return std::ranges::find_first_of(parts, words) != parts.end();
  });
  return variables;
}

Results without_secrets(Results results) {
  Environment& environment = results.environment;
  // This process's too, as after --env LOGIN=$HF_TOKEN.
  Variables variables = environment.variables;
  variables.merge(all_variables());
  const SecretValues secrets(variables, environment.command);
  hide_in_parameters(results.rows, environment.command, secrets);
  environment.command = secrets.hide_in(std::move(environment.command));
  for (TextByName* texts : {&environment.variables, &results.settings}) {
    for (auto& [name, value] : *texts)
      value = is_secret_name(name) ? hidden_value : secrets.hide_in(std::move(value));
  }
  for (Row& row : results.rows) secrets.hide_in_messages(row);
  return results;
}

SecretValues::SecretValues(const Variables& variables, std::vector<std::string> command) {
  for (const std::string& value : take_secrets_from(command)) {
    add(value);
    // --mpirun-arg is split at spaces.
    for (const std::string& word : split(value, ' ')) add(word);
  }
  for (const auto& [name, value] : variables) {
    // A private key has many lines, and output is read a line at a time.
    if (is_secret_name(name)) {
      for (const std::string& line : split(value, '\n')) add(line);
    }
    learn_from(value);
    if (value.size() >= shortest_secret && !bears_on_results(name)) unrecorded_[name] = value;
  }
}

void SecretValues::add(std::string value) {
  // A log may have any number of them, and each is looked for in every message.
  constexpr std::size_t most_values = 1000;
  value.erase(value.find_last_not_of("'\",") + 1);
  value.erase(0, value.find_first_not_of("'\""));
  if (value.size() < shortest_secret || longest_first_.size() == most_values ||
      std::ranges::count(longest_first_, value) > 0)
    return;
  const auto place =
      std::ranges::lower_bound(longest_first_, value.size(), std::greater(), &std::string::size);
  longest_first_.insert(place, std::move(value));
}

void SecretValues::learn_from(std::string_view text) {
  FoundSecrets found;
  take_secrets_from(text, found);
  for (std::string& value : found) add(std::move(value));
}

std::string SecretValues::without_values(std::string text) const {
  for (const std::string& value : longest_first_) text = replace_all(text, value, hidden_value);
  return text;
}

std::string SecretValues::hide_in(std::string text) const {
  return without_secrets(without_values(std::move(text)));
}

std::vector<std::string> SecretValues::hide_in(std::vector<std::string> command) const {
  take_secrets_from(command);
  for (std::string& word : command) word = without_values(std::move(word));
  return command;
}

std::string SecretValues::hide_in_record(std::string text) const {
  if (text.empty()) return text;
  for (const auto& [name, value] : unrecorded_) {
    text = replace_all(text, fmt::format("{}={}", name, value),
                       fmt::format("{}={}", name, hidden_value));
  }
  return hide_in(std::move(text));
}

void SecretValues::hide_in_messages(RowOutcome& row) const {
  row.message = hide_in_record(std::move(row.message));
  for (Warning& warning : row.warnings) warning.message = hide_in(std::move(warning.message));
}

}  // namespace ranksweep
