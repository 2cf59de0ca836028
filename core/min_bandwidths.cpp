#include "core/min_bandwidths.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/warnings.hpp"

namespace ranksweep {
namespace {

Warning shortfall(std::string_view what, double busbw, double minimum, std::string_view source) {
  return make_warning("below_floor",
                      fmt::format("{} is {:.4g} GB/s, {:.3g}% below the minimum of {:g} GB/s ({})",
                                  what, busbw, 100 * (1 - busbw / minimum), minimum, source));
}

}  // namespace

void MinBandwidths::add(std::string_view list) {
  for (const std::string& item : list_items(list)) {
    const std::vector<std::string> parts = split(item, '=');
    const std::int64_t size = parts.size() == 2 ? parse_size(parts.front()).value_or(-1) : 0;
    const double minimum = parse_real(parts.back()).value_or(0);
    if (parts.size() > 2 || size < 0 || minimum <= 0) {
      throw Error("bad value '{}' for --min-busbw; valid: GB/s above 0, as 400 or 1M=50,1G=400",
                  item);
    }
    if (by_size.emplace(size, minimum).first->second != minimum)
      throw Error("--min-busbw has two values for one size");
  }
}

std::optional<std::int64_t> MinBandwidths::size_for(const Row& row) const {
  if (!row.metrics.contains(metric::busbw.name)) return std::nullopt;
  const Value* typed = row.params.find("bytes");
  const auto* size = typed != nullptr ? std::get_if<std::int64_t>(&typed->storage()) : nullptr;
  // Each rank's block may have been rounded down by up to 15 bytes.
  const auto above = by_size.upper_bound((size != nullptr ? *size : std::int64_t(row.work.bytes)) +
                                         std::int64_t{15} * row.world_size);
  return above == by_size.begin() ? std::nullopt : std::optional(std::prev(above)->first);
}

std::optional<Warning> MinBandwidths::judge(const Row& row) const {
  const auto size = size_for(row);
  if (!size) return std::nullopt;
  const double busbw = row.metrics.at(metric::busbw.name);
  if (busbw >= by_size.at(*size)) return std::nullopt;
  return shortfall("busbw", busbw, by_size.at(*size), "--min-busbw");
}

std::optional<Warning> MinBandwidths::judge_mean(double busbw) const {
  if (!of_mean || busbw >= 0.9 * *of_mean) return std::nullopt;
  return shortfall("the mean busbw", busbw, *of_mean,
                   fmt::format("{}, which allows 10%", min_bandwidth_variable));
}

bool is_below_floor(const Row& row) {
  return std::ranges::count(row.warnings, below_floor, &Warning::code) > 0;
}

}  // namespace ranksweep
