#pragma once

#include <string>
#include <string_view>
#include <vector>

// The secrets that a name, a text or a command gives away by its form.
namespace ranksweep {

/// Stands for any secret value. No hash does, since a weak secret could be guessed from one.
constexpr std::string_view hidden_value = "(hidden)";
/// Hiding every "1" or "true" would ruin a text, and give the value away.
constexpr std::size_t shortest_secret = 6;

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

/// The values that were taken out of a text.
using FoundSecrets = std::vector<std::string>;
/// The same as `without_secrets`, but these also give what they hid.
std::string take_secrets_from(std::string_view text, FoundSecrets& found);
FoundSecrets take_secrets_from(std::vector<std::string>& command);

}  // namespace ranksweep
