#include "analysis/report/html/scale.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include <fmt/format.h>

namespace ranksweep {
namespace {

constexpr double most_ticks = 7;

std::vector<double> even_ticks(double low, double high) {
  double step = std::pow(10, std::floor(std::log10((high - low) / most_ticks)));
  for (const double factor : {2.0, 2.5, 2.0}) {
    if ((high - low) / step > most_ticks) step *= factor;
  }
  std::vector<double> ticks;
  for (int i = 0; i <= most_ticks; ++i) {
    const double tick = (std::ceil(low / step) + i) * step;
    if (tick <= high) ticks.push_back(tick);
  }
  return ticks;
}

}  // namespace

Scale::Scale(const std::vector<double>& values, bool logarithmic, double from, double to)
    : from_(from), to_(to) {
  const auto [least, most] = std::minmax_element(values.begin(), values.end());
  logarithmic_ = logarithmic && *least > 0;
  low_ = logarithmic_ ? warp(*least) : std::min(warp(*least), 0.0);
  high_ = warp(*most);
  const double margin = high_ - low_ > 1e-9 ? (high_ - low_) * 0.04 : 0.1;
  if (low_ != 0 || logarithmic_) low_ -= margin;
  high_ += margin;
}

double Scale::warp(double value) const {
  // The bounds keep the arithmetic finite, whatever a file holds.
  constexpr double bound = 1e30;
  return logarithmic_ ? std::log10(std::clamp(value, 1 / bound, bound))
                      : std::clamp(value, -bound, bound);
}

double Scale::operator()(double value) const {
  return from_ + (to_ - from_) * (warp(value) - low_) / std::max(high_ - low_, 1e-12);
}

std::vector<double> Scale::ticks() const {
  if (!logarithmic_) return even_ticks(low_, high_);
  const double decades = high_ - low_;
  if (decades < 0.6) return even_ticks(std::pow(10, low_), std::pow(10, high_));
  std::vector<double> ticks;
  constexpr std::array<double, 5> digits{1, 2, 5, 3, 7};
  const std::size_t digit_count = decades > 3 ? 1 : decades > 1.3 ? 3 : 5;
  const int stride = static_cast<int>(std::ceil(decades / most_ticks));
  for (int power = static_cast<int>(std::floor(low_)); power <= high_; power += stride) {
    for (const double digit : std::span(digits).first(digit_count)) {
      const double place = power + std::log10(digit);
      if (place >= low_ && place <= high_) ticks.push_back(digit * std::pow(10, power));
    }
  }
  return ticks;
}

std::string tick_label(double value) {
  std::string_view prefix;
  for (const std::string_view next : {"k", "M", "G", "T"}) {
    if (std::abs(value) < 1000) break;
    value /= 1000;
    prefix = next;
  }
  return fmt::format("{:.5g}{}", value, prefix);
}

}  // namespace ranksweep
