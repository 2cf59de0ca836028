#pragma once

#include <map>
#include <string>
#include <string_view>

// What each of a row's metrics means, and how several of one name become one.
namespace ranksweep {

/// Numbers by name. What was not measured is absent.
using Metrics = std::map<std::string, double, std::less<>>;

enum class Better { unknown, lower, higher };
enum class Keep { latest, largest, smallest };
/// When a table has the metric without --columns. `first_of_unit`: unless one before it has its
/// unit.
enum class Shown { on_request, always, first_of_unit, above_zero };

struct Metric {
  /// In the JSON.
  const char* name;
  /// In tables, with the unit of the value times `scale`.
  const char* label;
  const char* unit;
  Better better;
  Shown shown;
  /// Over ranks and over launches.
  Keep keep = Keep::latest;
  double scale = 1;
};

namespace metric {

using enum Better;
using enum Keep;
using enum Shown;
constexpr double mib = 0x1p-20;

inline constexpr Metric tokens{"tokens_per_s", "tokens", "/s", higher, always};
inline constexpr Metric tflops{"tflop_per_s", "TFLOP", "/s", higher, always};
inline constexpr Metric busbw{"busbw_gb_per_s", "busbw", "GB/s", higher, always};
inline constexpr Metric algbw{"algbw_gb_per_s", "algbw", "GB/s", higher, first_of_unit};
inline constexpr Metric memory_rate{"memory_gb_per_s", "memory", "GB/s", higher, first_of_unit};
inline constexpr Metric elements{"elements_per_s", "elements", "/s", higher, first_of_unit};
inline constexpr Metric scaling{"scaling_efficiency", "scaling", "%", higher, always, latest, 100};
inline constexpr Metric hidden{"hidden_fraction", "hidden", "%", higher, always, latest, 100};
inline constexpr Metric max_error{"max_error", "max_err", "", lower, above_zero, largest};
inline constexpr Metric rms_error{"rms_error", "rms_err", "", lower, on_request, largest};
inline constexpr Metric peak_memory{"peak_memory_bytes", "peak",  "MiB", lower,
                                    on_request,          largest, mib};
inline constexpr Metric harness_memory{
    "harness_memory_bytes", "harness", "MiB", unknown, on_request, largest, mib};
inline constexpr Metric memory_increase{
    "memory_increase_bytes", "growth", "MiB", unknown, on_request, largest, mib};
inline constexpr Metric busy{"device_busy_us", "busy", "us", lower, always, largest};
inline constexpr Metric kernels{"kernels_per_call", "kernels", "/call", unknown, always, largest};
inline constexpr Metric sm_clock{"sm_clock_mhz", "sm_clock", "MHz", unknown, on_request, smallest};
inline constexpr Metric memory_clock{"memory_clock_mhz", "mem_clock", "MHz", unknown,
                                     on_request,         smallest};
inline constexpr Metric temperature{"temperature_c", "temp", "C", unknown, on_request, largest};

/// In the order of their interest.
inline constexpr const Metric* all[]{
    &tokens,          &tflops, &busbw,     &algbw,     &memory_rate,  &elements,
    &scaling,         &hidden, &max_error, &rms_error, &peak_memory,  &harness_memory,
    &memory_increase, &busy,   &kernels,   &sm_clock,  &memory_clock, &temperature};

}  // namespace metric

/// Null for a benchmark's own metric.
const Metric* find_metric(std::string_view name);

/// Adds `more` to `kept`. Of a benchmark's own metrics, the latest stays.
void merge_metrics(Metrics& kept, const Metrics& more);

}  // namespace ranksweep
