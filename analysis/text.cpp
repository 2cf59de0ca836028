#include "analysis/text.hpp"

#include <sys/ioctl.h>

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "core/json.hpp"
#include "core/process.hpp"

namespace ranksweep {
namespace {

std::string valid_utf8(std::string_view text) {
  const bool ascii = std::all_of(text.begin(), text.end(), [](unsigned char c) { return c < 128; });
  return ascii ? std::string(text) : Json::parse(dump(text)).get<std::string>();
}

/// "1.23e6": shorter than the exponent that printf writes.
std::string short_scientific(double value, int decimals) {
  const std::string text = fmt::format("{:.{}e}", value, decimals);
  const std::size_t exponent = text.find('e') + 1;
  return text.substr(0, exponent) + std::to_string(std::stoi(text.substr(exponent)));
}

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

/// The last space that keeps `line` within `width`. A longer word stays whole, so that a path can
/// still be copied.
std::size_t break_point(std::string_view line, std::size_t width) {
  if (line.size() <= width || width_of(line.substr(0, 4 * width + 1)) <= width) return line.size();
  const std::size_t first_word = std::min(line.find_first_not_of(' '), line.size());
  const std::size_t space = line.rfind(' ', width);
  if (space != std::string_view::npos && space > first_word) return space;
  return std::min(line.find(' ', first_word), line.size());
}

}  // namespace

std::string printable(std::string_view text) {
  const std::string valid = valid_utf8(text);
  std::string shown;
  for (std::size_t i = 0; i < valid.size(); ++i) {
    const auto byte = static_cast<unsigned char>(valid[i]);
    if (byte == '\t' || byte == '\n') {
      shown += ' ';
    } else if (byte < 0x20 || byte == 0x7f) {
      shown += fmt::format("\\x{:02x}", byte);
    } else if (byte == 0xc2 && static_cast<unsigned char>(valid[i + 1]) < 0xa0) {
      // Terminals also obey U+0080 to U+009F.
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(valid[++i]));
    } else {
      shown += valid[i];
    }
  }
  return shown;
}

std::string format_number(double value) {
  const double size = std::abs(value);
  if (size == 0 || !std::isfinite(size)) return fmt::format("{}", size == 0 ? 0 : value);
  if (size < 0.001 || size >= 9.995e9) return short_scientific(value, 1);
  if (size >= 999'999.5) return short_scientific(value, 2);
  const int decimals = size < 0.1 ? 4 : size < 1 ? 3 : size < 100 ? 2 : size < 1000 ? 1 : 0;
  return fmt::format("{:.{}f}", value, decimals);
}

std::size_t page_width(int descriptor) {
  std::int64_t width = parse_integer(variable("COLUMNS").value_or("")).value_or(0);
  if (winsize size{}; width <= 0 && ioctl(descriptor, TIOCGWINSZ, &size) == 0) {
    width = size.ws_col;
  }
  // A narrower page has no room for a name and a value.
  return width <= 0 ? 100 : static_cast<std::size_t>(std::clamp<std::int64_t>(width, 40, 10'000));
}

std::vector<std::string> printable_lines(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    lines.push_back(printable(line));
  }
  return lines;
}

std::size_t width_of(std::string_view text) {
  return text.size() - std::size_t(std::count_if(text.begin(), text.end(), continues_character));
}

std::vector<std::string> pieces_of_line(std::string_view line, std::size_t first_width,
                                        std::size_t width) {
  std::vector<std::string> pieces;
  while (!line.empty()) {
    const std::size_t end = break_point(line, pieces.empty() ? first_width : width);
    pieces.emplace_back(line.substr(0, end));
    line.remove_prefix(std::min(end + 1, line.size()));
  }
  return pieces;
}

std::string wrapped(std::string_view text, std::size_t indent) {
  const std::size_t width = page_width() - indent;
  const std::string margin(indent, ' ');
  std::string page;
  for (const std::string& line : printable_lines(text)) {
    if (!line.empty()) page += margin;
    page += join(pieces_of_line(line, width, width - 2), "\n  " + margin) + '\n';
  }
  return page;
}

std::string with_unit(const std::string& name, const std::string& unit) {
  return unit.empty() || unit.starts_with('/') ? name + unit : name + " (" + unit + ")";
}

std::string counted_names(const std::vector<std::string>& names) {
  std::map<std::string, int> counts;
  for (const std::string& name : names) ++counts[name];
  std::vector<std::string> pieces;
  pieces.reserve(counts.size());
  for (const auto& [name, count] : counts) {
    pieces.push_back(count == 1 ? name : fmt::format("{} x {}", count, name));
  }
  return join(pieces);
}

}  // namespace ranksweep
