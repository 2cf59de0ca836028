#include "core/secret_text.hpp"

#include <algorithm>
#include <cctype>

#include "core/names.hpp"

namespace ranksweep {
namespace {

bool is_name_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '-';
}

bool is_quote(char c) { return c == '\'' || c == '"'; }

bool has_lower_case(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char c) { return std::islower(c) != 0; });
}

std::string_view without_blanks_in_front(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
}

/// The quote that `text` starts with, if any. In JSON within JSON, it has a backslash.
std::string_view opening_quote(std::string_view text) {
  const std::size_t at = text.find_first_not_of('\\');
  return at < 4 && is_quote(text[at]) ? text.substr(0, at + 1) : "";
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

/// What stands within the quotes that `text` starts with; or else its first word, or its line.
std::string_view quoted_or_plain(std::string_view text, bool takes_line) {
  const std::string_view quote = opening_quote(text);
  if (quote.empty()) return text.substr(0, takes_line ? text.find('\n') : end_of_word(text, 0, 0));
  std::size_t end = quote.size();
  while (end < text.size() && text[end] != '\n' && !text.substr(end).starts_with(quote))
    end += text[end] == '\\' ? 2 : 1;
  return text.substr(quote.size(), end - quote.size());
}

/// The value that `name` is given in the text `after` it, if the name is a secret one. `lead` is
/// the character before the name.
std::string_view secret_value_of(char lead, std::string_view name, std::string_view after) {
  constexpr std::string_view as_nccl_says = "set by environment to ";
  const std::string_view closing_quote = opening_quote(after);
  const std::string_view rest = without_blanks_in_front(after.substr(closing_quote.size()));
  if (rest.empty()) return {};
  const std::string_view next = without_blanks_in_front(rest.substr(1));
  const bool has_blank = rest.size() + closing_quote.size() < after.size();
  const bool is_everyday_word = name == "key" || name == "token";

  if (rest.starts_with('=') && !rest.starts_with("==")) {
    const std::string lower = lower_case(name);
    const bool signs_url = (lead == '?' || lead == '&') &&
                           (lower == "key" || lower == "sig" || lower.ends_with("signature"));
    // As in "sorted(x, key=len)".
    if (!signs_url && (name == "key" || !is_secret_name(name))) return {};
    const std::string_view value = has_blank ? next : rest.substr(1);
    if (!is_quote(lead) || !closing_quote.empty()) return value.substr(0, end_of_word(value, 0, 0));
    const std::string_view word = value.substr(0, end_of_word(value, 0, lead));
    return word.substr(0, word.rfind(lead));
  }
  // A field of an object, a header, or a list as Python prints it.
  if (closing_quote.empty()
          ? rest.starts_with(": ") && !is_everyday_word
          : rest.starts_with(':') ||
                (rest.starts_with(',') && !is_everyday_word && !opening_quote(next).empty())) {
    return is_secret_name(name) ? quoted_or_plain(next, lower_case(name).ends_with("cookie")) : "";
  }
  if (!has_blank || !closing_quote.empty()) return {};
  if (rest.starts_with(as_nccl_says))
    return is_secret_name(name) ? quoted_or_plain(rest.substr(as_nccl_says.size()), true) : "";
  if (!name.starts_with('-') || rest.starts_with("--")) return {};
  const std::string_view value = quoted_or_plain(rest, false);
  const bool is_login = (name == "-u" || name == "--user") && value.find(':') < value.size();
  return is_login || is_secret_name(name) ? value : "";
}

std::string without_named_secrets(std::string_view text, FoundSecrets& found) {
  std::string kept;
  std::size_t copied = 0;
  for (std::size_t first = 0, end = 0; first < text.size(); first = std::max(end, first + 1)) {
    for (end = first; end < text.size() && is_name_character(text[end]);) ++end;
    const std::string_view name = text.substr(first, end - first);
    if (name.empty()) continue;
    std::string_view value =
        secret_value_of(first == 0 ? ' ' : text[first - 1], name, text.substr(end));
    if (value.empty()) continue;
    auto start = static_cast<std::size_t>(value.data() - text.data());
    for (const std::string_view scheme : {"Bearer ", "Basic "}) {
      if (!text.substr(start).starts_with(scheme)) continue;
      start += scheme.size();
      value = text.substr(start, text.find_first_of(" \n\\'\"", start) - start);
    }
    // As in "num_token=4096".
    const bool is_count =
        has_lower_case(name) && value.size() < shortest_secret && parse_integer(value);
    if (is_count || value.starts_with("(hidden") || value.starts_with("\"$")) continue;
    found.emplace_back(value);
    kept.append(text.substr(copied, start - copied)).append(hidden_value);
    copied = end = start + value.size();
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

}  // namespace

bool is_secret_name(std::string_view name) {
  constexpr auto endings =
      name_list("key", "token", "password", "passwd", "passphrase", "sshpass", "secret", "secrets",
                "credential", "credentials", "jwt", "cookie", "authorization");
  constexpr auto infiniband_keys = name_list("pkey", "qkey", "rkey", "lkey", "mkey");
  std::string letters = lower_case(name);
  std::ranges::replace_if(
      letters, [](unsigned char c) { return std::isalpha(c) == 0; }, ' ');
  const std::vector<std::string> words = split(letters, ' ');
  const auto is_among = [](const auto& names, const std::string& word) {
    return std::ranges::count(names, word) > 0;
  };
  const auto is_secret_word = [&](const std::string& word) {
    return !is_among(infiniband_keys, word) &&
           std::ranges::any_of(endings, [&](auto ending) { return word.ends_with(ending); });
  };
  if (std::ranges::any_of(words, is_secret_word)) return true;
  // These count only at the end of a longer name: not in PWD, nor in NCCL_PAT_ENABLE.
  if (words.size() < 2) return name == "Pwd";  // Of ODBC.
  const std::string& before = words[words.size() - 2];
  if (words.back() == "keys") return before == "api";
  if (words.back() == "pass") {
    return !is_among(name_list("forward", "backward", "fwd", "bwd", "first", "second", "one", "two",
                               "single", "multi"),
                     before);
  }
  return is_among(name_list("pat", "pwd", "auth", "creds"), words.back());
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

}  // namespace ranksweep
