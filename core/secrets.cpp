#include "core/secrets.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include <fmt/format.h>

namespace ranksweep {
namespace {

/// The secrets that were taken out of a command.
using FoundSecrets = std::vector<std::pair<std::string, std::string>>;

bool is_name_character(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; }

bool is_quote(char c) { return c == '\'' || c == '"'; }

/// As a shell would end the word that goes on at `start`.
std::size_t end_of_word(std::string_view text, std::size_t start, char open_quote) {
  for (std::size_t at = start; at < text.size(); ++at) {
    if (text[at] == open_quote) {
      open_quote = 0;
    } else if (text[at] == '\\') {
      ++at;
    } else if (open_quote == 0 && is_quote(text[at])) {
      open_quote = text[at];
    } else if (open_quote == 0 && text[at] == ' ') {
      return at;
    }
  }
  return text.size();
}

void hide_assignments(std::string& text, bool is_one_assignment, FoundSecrets& found) {
  for (auto equals = text.find('='); equals != std::string::npos;
       equals = text.find('=', equals + 1)) {
    const std::string_view before = trim(std::string_view(text).substr(0, equals));
    const std::string name(
        std::find_if_not(before.rbegin(), before.rend(), is_name_character).base(), before.end());
    const std::size_t start = equals + 1;
    if (!is_secret_name(name) || text.substr(start).starts_with(hidden_value)) continue;
    // A word that starts with the name is the assignment alone, whatever its value holds.
    const bool is_all_value = is_one_assignment || before == name;
    const char lead = before == name ? ' ' : before[before.size() - name.size() - 1];
    const std::size_t end =
        is_all_value ? text.size() : end_of_word(text, start, is_quote(lead) ? lead : '\0');
    const std::size_t length = end - start;
    found.emplace_back(name, text.substr(start, length));
    text.replace(start, length, hidden_value);
  }
}

FoundSecrets take_secrets_from(std::vector<std::string>& command) {
  FoundSecrets found;
  std::string_view previous;
  for (std::string& word : command) {
    // A benchmark's own axis may well be called "key".
    if (previous != "--set" && !word.starts_with("--set="))
      hide_assignments(word, word.starts_with("--env="), found);
    previous = word;
  }
  return found;
}

}  // namespace

bool is_secret_name(std::string_view name) {
  constexpr auto endings = name_list("key", "token", "password", "passwd", "passphrase", "secret",
                                     "credential", "credentials");
  constexpr auto infiniband_keys = name_list("pkey", "qkey", "rkey", "lkey", "mkey");
  std::string words = lower_case(name);
  std::ranges::replace_if(
      words, [](unsigned char c) { return std::isalpha(c) == 0; }, ' ');
  return std::ranges::any_of(split(words, ' '), [&](const std::string& word) {
    return std::ranges::count(infiniband_keys, word) == 0 &&
           std::ranges::any_of(endings, [&](auto ending) { return word.ends_with(ending); });
  });
}

std::string hidden_axis_value(std::size_t index) { return fmt::format("(hidden {})", index + 1); }

std::vector<std::string> without_secrets(std::vector<std::string> command) {
  take_secrets_from(command);
  return command;
}

Results without_secrets(Results results) {
  Environment& environment = results.environment;
  const SecretValues secrets(environment.variables, environment.command);
  std::set<std::string> typed;
  for (const auto& [name, value] : take_secrets_from(environment.command)) typed.insert(name);
  for (TextByName* texts : {&environment.variables, &results.settings}) {
    for (auto& [name, value] : *texts) {
      FoundSecrets ignored;
      hide_assignments(value, false, ignored);
      if (is_secret_name(name)) value = hidden_value;
    }
  }

  std::map<std::string, std::map<std::string, std::size_t>> places_by_axis;
  for (Row& row : results.rows) {
    row.message = secrets.hide_in(std::move(row.message));
    for (const auto& [name, value] : row.params) {
      const bool is_variable =
          typed.contains(name) ||
          std::ranges::none_of(name, [](unsigned char c) { return std::islower(c) != 0; });
      if (!is_variable || !is_secret_name(name) || value.text().starts_with("(hidden ")) continue;
      auto& places = places_by_axis[name];
      const std::size_t place = places.try_emplace(value.text(), places.size()).first->second;
      row.params.set(name, hidden_axis_value(place));
    }
  }
  return results;
}

SecretValues::SecretValues(const TextByName& variables, std::vector<std::string> command) {
  FoundSecrets found = take_secrets_from(command);
  found.insert(found.end(), variables.begin(), variables.end());
  for (auto& [name, value] : found) {
    // Hiding every "1" or "true" would ruin the text, and give the value away.
    if (value.size() > 5 && is_secret_name(name)) longest_first_.push_back(std::move(value));
  }
  std::ranges::sort(longest_first_, std::greater(), &std::string::size);
}

std::string SecretValues::hide_in(std::string text) const {
  for (const std::string& value : longest_first_) text = replace_all(text, value, hidden_value);
  return text;
}

}  // namespace ranksweep
