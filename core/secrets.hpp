#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/process.hpp"
#include "core/results.hpp"
#include "core/secret_text.hpp"

// Results are shared, and variables, commands and messages may hold credentials. This is the one
// rule for what is recorded of them.
namespace ranksweep {

/// Whether a variable is recorded. This is an allowlist, since no list of secrets is complete.
bool bears_on_results(std::string_view name);
/// This process's variables that are recorded, before their secrets are hidden.
Variables variables_that_bear_on_results();

/// Removes what a scheduler or a script sets anew for each job: the choice of GPUs, logging,
/// folders and identifiers. The rest must be equal for two runs to measure the same.
Variables without_per_job_variables(Variables variables);

/// Hides secrets in the variables, the settings, the command, and the rows' parameters and
/// messages.
Results without_secrets(Results results);

/// Secret values, which are then hidden also where they stand without their names.
class SecretValues {
 public:
  SecretValues() = default;
  SecretValues(const Variables& variables, std::vector<std::string> command);

  /// Takes those that `without_secrets` would hide.
  void learn_from(std::string_view text);
  /// Hides what `without_secrets` does, too.
  std::string hide_in(std::string text) const;
  std::vector<std::string> hide_in(std::vector<std::string> command) const;
  /// For a message that goes into a file. It also hides the variables that results do not record,
  /// should a program have listed its environment.
  std::string hide_in_record(std::string text) const;
  void hide_in_messages(RowOutcome& row) const;

 private:
  void add(std::string value);
  std::string without_values(std::string text) const;

  std::vector<std::string> longest_first_;
  Variables unrecorded_;
};

}  // namespace ranksweep
