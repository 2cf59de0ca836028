#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/results.hpp"

// Results are shared, and the variables that they record may hold credentials.
namespace ranksweep {

/// Stands for any secret value. No hash does, since a weak secret could be guessed from one.
constexpr std::string_view hidden_value = "(hidden)";

/// API_KEY, HF_TOKEN, db_password; not MAX_TOKENS, nor InfiniBand's NCCL_IB_PKEY.
bool is_secret_name(std::string_view name);

/// What stands for a secret axis's value number `index`, from 0, so that its rows stay apart.
std::string hidden_axis_value(std::size_t index);

/// With the value of each secret NAME=VALUE hidden, wherever it stands in a word.
std::vector<std::string> without_secrets(std::vector<std::string> command);
/// Hides them in the variables, the settings, the command, and the rows' parameters and messages.
Results without_secrets(Results results);

/// Secret values, to be kept out of what other programs print.
class SecretValues {
 public:
  SecretValues() = default;
  /// Takes those of the variables, and of the NAME=VALUE in the command, that are secret.
  SecretValues(const TextByName& variables, std::vector<std::string> command);

  std::string hide_in(std::string text) const;

 private:
  std::vector<std::string> longest_first_;
};

}  // namespace ranksweep
