#include "core/secrets.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "core/program.hpp"

namespace ranksweep {
namespace {

/// The values that were taken out of a text.
using FoundSecrets = std::vector<std::string>;

bool is_name_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '-';
}

bool is_quote(char c) { return c == '\'' || c == '"'; }

bool has_lower_case(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char c) { return std::islower(c) != 0; });
}

/// As a shell would end the word that goes on at `start`, but at the line's end at the latest.
std::size_t end_of_word(std::string_view text, std::size_t start, char open_quote) {
  for (std::size_t at = start; at < text.size(); ++at) {
    if (text[at] == '\n' || (open_quote == 0 && text[at] == ' ')) return at;
    if (text[at] == open_quote) {
      open_quote = 0;
    } else if (text[at] == '\\') {
      ++at;
    } else if (open_quote == 0 && is_quote(text[at])) {
      open_quote = text[at];
    }
  }
  return text.size();
}

/// Where the value starts if `name`, which ends at `end`, is a secret that is given one there.
std::optional<std::size_t> secret_value_after(std::string_view text, std::string_view name,
                                              std::size_t end) {
  const auto after_blanks = [&](std::size_t at) {
    return std::min(text.find_first_not_of(" \t", at), text.size());
  };
  const bool is_quoted = end < text.size() && is_quote(text[end]);
  const std::size_t mark = after_blanks(end + (is_quoted ? 1 : 0));
  const std::string_view rest = text.substr(mark);
  std::size_t start = mark + 1;
  if (rest.starts_with(": ") || (is_quoted && rest.starts_with(':'))) {
    // As in "unexpected token: x".
    if (!is_quoted && (name == "key" || name == "token")) return std::nullopt;
    start = after_blanks(start);
  } else if (rest.starts_with('=') && !rest.starts_with("==")) {
    if (mark > end) start = after_blanks(start);
  } else if (name.starts_with("--") && mark > end && !rest.empty() && !rest.starts_with('-')) {
    start = mark;
  } else {
    return std::nullopt;
  }
  if (!is_secret_name(name)) return std::nullopt;
  for (const std::string_view scheme : {"Bearer ", "Basic "})
    start += text.substr(start).starts_with(scheme) ? scheme.size() : 0;
  return start;
}

std::string without_named_secrets(std::string_view text, FoundSecrets& found) {
  std::string kept;
  std::size_t copied = 0;
  for (std::size_t first = 0, end = 0; first < text.size(); first = std::max(end, first + 1)) {
    for (end = first; end < text.size() && is_name_character(text[end]);) ++end;
    const std::string_view name = text.substr(first, end - first);
    const auto start = name.empty() ? std::nullopt : secret_value_after(text, name, end);
    if (!start) continue;
    const char lead = first == 0 ? ' ' : text[first - 1];
    const bool is_in_quotes = is_quote(lead) && text[end] != lead;
    const std::size_t stop = end_of_word(text, *start, is_in_quotes ? lead : '\0');
    const std::string_view value = text.substr(*start, stop - *start);
    // Parameters, as in "key=lambda" and "num_token=4096".
    const bool is_parameter =
        (name == "key" && lead != '?' && lead != '&') ||
        (has_lower_case(name) && value.size() < shortest_secret && parse_integer(value));
    if (is_parameter || value.empty() || value.starts_with("(hidden") || value.starts_with("\"$"))
      continue;
    found.emplace_back(value);
    kept.append(text.substr(copied, *start - copied)).append(hidden_value);
    if (is_in_quotes && value.ends_with(lead)) kept += lead;
    copied = end = stop;
  }
  return kept.append(text.substr(copied));
}

/// The login in a word that has an '@', as its start and its end. Empty if there is none.
std::pair<std::size_t, std::size_t> login_in(std::string_view word) {
  if (const std::size_t scheme = word.find("://"); scheme != std::string_view::npos) {
    const std::size_t start = scheme + 3;
    const std::size_t path = word.find('/', start);
    // People leave the '/' and '@' of a password as they are. A port is followed by a path.
    const std::size_t colon = word.find(':', start);
    const bool has_password =
        colon < path && !parse_integer(word.substr(colon + 1, path - colon - 1));
    const std::size_t end = word.rfind('@', has_password ? word.size() : path);
    return {start, end == std::string_view::npos ? start : std::max(start, end)};
  }
  // A proxy may lack the scheme. Neither "variant:blocks=8@label" nor "image:tag@sha256:" is one.
  const std::size_t end = word.rfind('@');
  const std::size_t start = word.find_last_of("='\"", end) + 1;
  const bool is_proxy = word.find(':', start) < end && word.find(':', end) < word.size() &&
                        !word.substr(end).starts_with("@sha256:");
  return {start, is_proxy ? end : start};
}

std::string without_logins(std::string_view text, FoundSecrets& found) {
  constexpr std::string_view blanks = " \t\r\n";
  std::string kept;
  for (std::size_t at = 0; (at = text.find('@')) != std::string_view::npos;) {
    const std::size_t first = text.find_last_of(blanks, at) + 1;
    // To the word's end, or to its next URL.
    std::size_t stop = at;
    while (stop < text.size() && blanks.find(text[stop]) == std::string_view::npos &&
           !text.substr(stop).starts_with("://"))
      ++stop;
    const std::size_t url = text.substr(first, at - first).rfind("://");
    const std::size_t from = url == std::string_view::npos ? first : first + url;
    const auto [start, end] = login_in(text.substr(from, stop - from));
    const std::string_view login = text.substr(from + start, end - start);
    if (!login.empty() && login != hidden_value)
      found.emplace_back(login.substr(login.find(':') + 1));
    kept.append(text.substr(0, from + start)).append(login.empty() ? "" : hidden_value);
    kept.append(text.substr(from + end, stop - from - end));
    text.remove_prefix(stop);
  }
  return kept.append(text);
}

std::string take_secrets_from(std::string_view text, FoundSecrets& found) {
  return without_named_secrets(without_logins(text, found), found);
}

FoundSecrets take_secrets_from(std::vector<std::string>& command) {
  FoundSecrets found;
  std::string previous;
  for (std::string& word : command) {
    const std::size_t name_start = word.starts_with("--env=") ? word.find('=') + 1 : 0;
    const std::size_t equals = word.find('=', name_start);
    const std::string_view name =
        trim(std::string_view(word).substr(name_start, equals - name_start));
    const auto is_one_secret_name = [](std::string_view text) {
      return std::ranges::all_of(text, is_name_character) && is_secret_name(text);
    };
    // Such a word is a value to its end, whatever it holds.
    const auto hide_from = [&](std::size_t start) {
      if (word.substr(start) != hidden_value) found.push_back(word.substr(start));
      word.replace(start, word.size(), hidden_value);
    };
    if (previous == "--set" || word.starts_with("--set=")) {
      // A benchmark's own axis may well be called "key".
      if (has_login(word)) word = take_secrets_from(word, found);
    } else if (previous.starts_with("--") && is_one_secret_name(previous) &&
               !word.starts_with("--")) {
      hide_from(0);
    } else if (equals != std::string::npos && is_one_secret_name(name)) {
      hide_from(equals + 1);
    } else {
      word = take_secrets_from(word, found);
    }
    previous = word;
  }
  return found;
}

/// A variable with several values is a parameter. Its secret values are numbered, so that its rows
/// stay apart.
void hide_in_parameters(std::vector<Row>& rows, const std::vector<std::string>& command,
                        const SecretValues& secrets) {
  const std::string typed = replace_all(replace_all(join(command, ""), " ", ""), "--env=", "--env");
  const auto is_variable = [&](const std::string& name) {
    return typed.empty() ? !has_lower_case(name)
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
  constexpr auto for_python = name_list("PYTORCH_", "TORCH", "TRITON_", "GLOO_");
  const auto starts_name = [&](std::string_view prefix) { return name.starts_with(prefix); };
  return std::ranges::any_of(prefixes, starts_name) ||
         (this_program().is_interpreted() && std::ranges::any_of(for_python, starts_name));
}

Variables variables_that_bear_on_results() {
  Variables variables = all_variables();
  std::erase_if(variables, [](const auto& entry) { return !bears_on_results(entry.first); });
  return variables;
}

bool is_secret_name(std::string_view name) {
  constexpr auto endings =
      name_list("key", "token", "password", "passwd", "passphrase", "secret", "secrets",
                "credential", "credentials", "jwt", "cookie", "authorization", "signature");
  constexpr auto infiniband_keys = name_list("pkey", "qkey", "rkey", "lkey", "mkey");
  // Alone, these are everyday words: PWD is the working folder.
  constexpr auto short_words = name_list("pat", "pass", "pwd", "auth", "creds");
  std::string letters = lower_case(name);
  std::ranges::replace_if(
      letters, [](unsigned char c) { return std::isalpha(c) == 0; }, ' ');
  const std::vector<std::string> words = split(letters, ' ');
  return std::ranges::any_of(words, [&](const std::string& word) {
    if (std::ranges::count(short_words, word) > 0) return words.size() > 1;
    return std::ranges::count(infiniband_keys, word) == 0 &&
           std::ranges::any_of(endings, [&](auto ending) { return word.ends_with(ending); });
  });
}

bool has_login(std::string_view value) {
  FoundSecrets found;
  without_logins(value, found);
  if (const std::size_t query = value.find('?', value.find("://")); query < value.size())
    without_named_secrets(value.substr(query), found);
  return !found.empty();
}

bool is_secret_variable(std::string_view name, std::string_view value) {
  return is_secret_name(name) || without_secrets(value) != value;
}

std::string without_secrets(std::string_view text) {
  FoundSecrets ignored;
  return take_secrets_from(text, ignored);
}

std::vector<std::string> without_secrets(std::vector<std::string> command) {
  take_secrets_from(command);
  return command;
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
  for (std::string& value : take_secrets_from(command)) add(std::move(value));
  for (const auto& [name, value] : variables) {
    if (is_secret_name(name)) add(value);
    learn_from(value);
    if (value.size() >= shortest_secret && !bears_on_results(name)) unrecorded_[name] = value;
  }
}

void SecretValues::add(std::string value) {
  // A log may have any number of them, and each is looked for in every message.
  constexpr std::size_t most_values = 1000;
  while (!value.empty() && (is_quote(value.back()) || value.back() == ',')) value.pop_back();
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
  for (const auto& [name, value] : unrecorded_)
    text = replace_all(text, name + "=" + value, fmt::format("{}={}", name, hidden_value));
  return hide_in(std::move(text));
}

void SecretValues::hide_in_messages(Row& row) const {
  row.message = hide_in_record(std::move(row.message));
  for (Warning& warning : row.warnings) warning.message = hide_in(std::move(warning.message));
}

}  // namespace ranksweep
