#include "analysis/text.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "core/json.hpp"

namespace ranksweep {
namespace {

std::string valid_utf8(std::string_view text) {
  const bool ascii = std::all_of(text.begin(), text.end(), [](unsigned char c) { return c < 128; });
  return ascii ? std::string(text) : Json::parse(dump(text)).get<std::string>();
}

/// "1.23e6": shorter than the exponent that printf writes.
std::string short_scientific(double figure, int decimals) {
  const std::string text = fmt::format("{:.{}e}", figure, decimals);
  const std::size_t exponent = text.find('e') + 1;
  return text.substr(0, exponent) + std::to_string(std::stoi(text.substr(exponent)));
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

std::string format_figure(double figure) {
  const double size = std::abs(figure);
  if (size == 0 || !std::isfinite(size)) return fmt::format("{}", size == 0 ? 0 : figure);
  if (size < 0.001 || size >= 9.995e9) return short_scientific(figure, 1);
  if (size >= 999'999.5) return short_scientific(figure, 2);
  const int decimals = size < 0.1 ? 4 : size < 1 ? 3 : size < 100 ? 2 : size < 1000 ? 1 : 0;
  return fmt::format("{:.{}f}", figure, decimals);
}

}  // namespace ranksweep
