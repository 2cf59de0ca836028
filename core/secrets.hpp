#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/process.hpp"
#include "core/results.hpp"

// Results are shared, and variables, commands and messages may hold credentials. This is the one
// rule for what is recorded of them.
namespace ranksweep {

/// Stands for any secret value. No hash does, since a weak secret could be guessed from one.
constexpr std::string_view hidden_value = "(hidden)";
/// Hiding every "1" or "true" would ruin a text, and give the value away.
constexpr std::size_t shortest_secret = 6;

/// Only these variables are recorded, since no list of secret names can be complete.
bool bears_on_results(std::string_view name);
/// Those of this process, with their secrets still in them.
Variables variables_that_bear_on_results();

/// API_KEY, HF_TOKEN, db_password; not MAX_TOKENS, nor InfiniBand's NCCL_IB_PKEY.
bool is_secret_name(std::string_view name);
/// Whether it has a URL's "user:password@" or "?token=...".
bool has_login(std::string_view value);
/// By its name, or by anything that would be hidden in its value.
bool is_secret_variable(std::string_view name, std::string_view value);

/// Hides the secrets that a text or a command itself gives away: logins in URLs, and what follows a
/// secret name in NAME=VALUE, NAME: VALUE or --NAME VALUE.
std::string without_secrets(std::string_view text);
std::vector<std::string> without_secrets(std::vector<std::string> command);
/// Hides them in the variables, the settings, the command, and the rows' parameters and messages.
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
  void hide_in_messages(Row& row) const;

 private:
  void add(std::string value);
  std::string without_values(std::string text) const;

  std::vector<std::string> longest_first_;
  Variables unrecorded_;
};

}  // namespace ranksweep
