#include "core/text.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/errors.hpp"

namespace ranksweep {
namespace {

constexpr std::array<std::string_view, 5> size_units{"B", "KiB", "MiB", "GiB", "TiB"};

template <typename T>
std::optional<T> parse_number(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return number;
}

std::string comparable_name(std::string_view text) {
  std::string name = lower_case(trim(text));
  std::replace(name.begin(), name.end(), '-', '_');
  return name;
}

/// How many characters must be added, dropped or changed.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> costs(to.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const char c : from) {
    std::size_t diagonal = costs[0]++;
    for (std::size_t i = 1; i < costs.size(); ++i) {
      const std::size_t changed = diagonal + (c == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(costs[i], std::min({changed, costs[i] + 1, costs[i - 1] + 1}));
    }
  }
  return costs.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const auto first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  for (;;) {
    const auto end = text.find(separator);
    pieces.emplace_back(trim(text.substr(0, end)));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::vector<std::string> take_lines(std::string& text) {
  std::vector<std::string> lines;
  std::size_t start = 0;
  for (std::size_t end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1)
    lines.push_back(text.substr(start, end - start));
  text.erase(0, start);
  return lines;
}

std::vector<std::string> list_items(std::string_view list) {
  std::vector<std::string> items = split(list, ',');
  if (items.size() > 1 && items.back().empty()) items.pop_back();
  return items;
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  return fmt::format("{}", fmt::join(pieces, separator));
}

std::string replace_all(std::string_view text, std::string_view old, std::string_view replacement) {
  std::string result;
  for (auto at = text.find(old); at != std::string_view::npos; at = text.find(old)) {
    result.append(text.substr(0, at)).append(replacement);
    text.remove_prefix(at + old.size());
  }
  return result.append(text);
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  return parse_number<std::int64_t>(text);
}

std::optional<double> parse_real(std::string_view text) {
  const auto number = parse_number<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::optional<std::int64_t> parse_size(std::string_view text) {
  if (const auto plain = parse_integer(text)) return plain;
  const std::string lower = lower_case(trim(text));
  const auto unit_start = std::min(lower.find_first_of("bkmgt"), lower.size());
  const auto number = parse_real(std::string_view(lower).substr(0, unit_start));
  if (!number) return std::nullopt;

  const std::string unit = lower.substr(unit_start);
  int shift = 0;
  if (!unit.empty() && unit != "b") {
    const std::string rest = unit.substr(1);
    if (unit[0] == 'b' || !(rest.empty() || rest == "b" || rest == "i" || rest == "ib")) {
      return std::nullopt;
    }
    shift = 10 * static_cast<int>(std::string_view("bkmgt").find(unit[0]));
  }
  const double size = std::ldexp(*number, shift);
  if (size != std::floor(size) || std::abs(size) > 0x1p62) return std::nullopt;
  return static_cast<std::int64_t>(size);
}

std::optional<bool> parse_flag(std::string_view text) {
  const std::string word = lower_case(trim(text));
  if (word == "true" || word == "1" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "0" || word == "no" || word == "off") return false;
  return std::nullopt;
}

std::vector<int> parse_ranges(std::string_view list) {
  std::vector<int> numbers;
  for (const std::string& range : split(list, ',')) {
    const std::vector<std::string> ends = split(range, '-');
    const auto last = parse_integer(ends.back()).value_or(-1);
    for (auto number = parse_integer(ends.front()).value_or(0); number <= last; ++number) {
      numbers.push_back(static_cast<int>(number));
    }
  }
  return numbers;
}

std::string format_ranges(const std::vector<int>& numbers) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(numbers[first])
                                   : fmt::format("{}-{}", numbers[first], numbers[last]));
  }
  return join(ranges, ",");
}

std::string format_hosts(const std::vector<std::string>& names) {
  // By what stands before the number, and by the number's width.
  std::map<std::pair<std::string, std::size_t>, std::set<int>> families;
  for (const std::string& name : names) {
    const std::size_t digits = name.size() - (name.find_last_not_of("0123456789") + 1);
    const std::size_t width = digits > 9 ? 0 : digits;
    const std::size_t stem = name.size() - width;
    families[{name.substr(0, stem), width}].insert(
        int(parse_integer(name.substr(stem)).value_or(0)));
  }
  std::vector<std::string> lists;
  for (const auto& [family, numbers] : families) {
    std::vector<std::string> ranges = split(format_ranges({numbers.begin(), numbers.end()}), ',');
    for (std::string& range : ranges) {
      std::vector<std::string> ends = split(range, '-');
      for (std::string& end : ends)
        end = fmt::format("{:0>{}}", end, std::max(family.second, end.size()));
      range = join(ends, "-");
    }
    const std::string list = family.second == 0 ? "" : join(ranges, ",");
    lists.push_back(family.first + (numbers.size() > 1 ? "[" + list + "]" : list));
  }
  return join(lists, ",");
}

std::string format_size(std::int64_t bytes) {
  std::size_t unit = 0;
  for (; bytes != 0 && bytes % 1024 == 0 && unit + 1 < size_units.size(); ++unit) bytes /= 1024;
  return fmt::format("{} {}", bytes, size_units[unit]);
}

std::string format_rough_size(double bytes) {
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < size_units.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.{}f} {}", bytes, unit == 0 ? 0 : 1, size_units[unit]);
}

std::string format_param(std::string_view name, const Value& value) {
  const auto* integer = std::get_if<std::int64_t>(&value.storage());
  return name == "bytes" && integer != nullptr ? format_size(*integer) : value.text();
}

std::string format_params(const Params& params) {
  std::vector<std::string> pieces;
  for (const auto& [name, value] : params) pieces.push_back(name + "=" + format_param(name, value));
  return join(pieces, " ");
}

std::string count_of(std::size_t count, std::string_view noun) {
  const std::string_view plural = noun.ends_with("ch") ? "es" : "s";
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : plural);
}

std::string shell_quoted(const std::vector<std::string>& words) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+=/.,:@%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  std::vector<std::string> quoted;
  for (const std::string& word : words) {
    if (!word.empty() && std::all_of(word.begin(), word.end(), is_plain)) {
      quoted.push_back(word);
      continue;
    }
    std::string text = "'";
    for (const char c : word) {
      if (c == '\'') {
        text += R"('\'')";
      } else if (std::iscntrl(static_cast<unsigned char>(c)) != 0) {
        // As it is, it would command the terminal that shows it.
        text += fmt::format(R"('$'\x{:02x}'')", c);
      } else {
        text += c;
      }
    }
    quoted.push_back(text + "'");
  }
  return join(quoted, " ");
}

std::string last_lines(std::string_view text, std::size_t count) {
  std::vector<std::string> lines = split(text, '\n');
  std::erase(lines, "");
  lines.erase(lines.begin(), lines.end() - std::ptrdiff_t(std::min(count, lines.size())));
  return join(lines, "\n");
}

std::size_t index_of_name(std::string_view what, std::string_view text,
                          std::span<const std::string_view> names) {
  // An exact match wins, in case two names differ only in letter case.
  auto found = std::find(names.begin(), names.end(), text);
  if (found == names.end()) {
    found = std::find_if(names.begin(), names.end(), [&](std::string_view name) {
      return comparable_name(name) == comparable_name(text);
    });
  }
  if (found == names.end()) {
    throw Error("unknown {} '{}'; valid: {}", what, text, fmt::join(names, ", "));
  }
  return static_cast<std::size_t>(found - names.begin());
}

std::optional<std::string> similar_name(std::string_view text, std::span<const std::string> names) {
  const std::string typed = comparable_name(text);
  const auto distance = [&](const std::string& name) {
    const std::string known = comparable_name(name);
    const bool is_cut_short = typed.size() > 4 && known.starts_with(typed);
    return std::min<std::size_t>(edit_distance(typed, known), is_cut_short ? 2 : SIZE_MAX);
  };
  const auto nearest = std::ranges::min_element(names, {}, distance);
  if (nearest == names.end() || distance(*nearest) > std::min<std::size_t>(2, typed.size() / 2))
    return std::nullopt;
  return *nearest;
}

}  // namespace ranksweep
