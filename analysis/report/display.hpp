#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/text.hpp"
#include "core/results.hpp"

// How figures and other people's text are put before a reader.
namespace ranksweep {

/// COLUMNS, else the width of the terminal at standard output, else 100.
std::size_t page_width();

/// The lines of `text`, each printable, with their indentation.
std::vector<std::string> printable_lines(std::string_view text);
std::size_t width_of(std::string_view text);
/// Printable lines within the page, broken at spaces. Each ends in a newline.
std::string wrapped(std::string_view text, std::size_t indent = 0);

/// "busbw (GB/s)", "tokens/s"
std::string with_unit(const std::string& name, const std::string& unit);
/// "8 x NVIDIA H100, NVIDIA A100"
std::string counted_names(const std::vector<std::string>& names);

std::optional<double> figure_of(const Metrics& figures, std::string_view name);
/// The entry of a row's latency_us that stands for it: the run's choice, where the row has that.
std::string shown_statistic(const Results& results, const Row& row);
std::optional<double> shown_latency(const Results& results, const Row& row);
std::optional<Interval> interval_of(const Speedup& speedup);
/// It has an interval, and that includes 1.
bool is_unclear(const Speedup& speedup);
/// It has figures, and nothing shows that its result is right.
bool is_unchecked(const Row& row);
bool has_warning_mark(const Row& row);
std::string_view status_word(Status status);

}  // namespace ranksweep
