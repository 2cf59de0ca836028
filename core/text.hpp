#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <ranksweep/value.hpp>

namespace ranksweep {

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
/// Trimmed pieces, empty ones included.
std::vector<std::string> split(std::string_view text, char separator);
/// Split at commas. A trailing one is a slip of the hand; a hole elsewhere may be a lost value.
std::vector<std::string> list_items(std::string_view list);
std::string_view without_byte_order_mark(std::string_view text);
/// Removes the whole lines from `text`, and returns them as they are. A line without its end stays.
std::vector<std::string> take_lines(std::string& text);
std::string join(const std::vector<std::string>& pieces, std::string_view separator = ", ");
std::string replace_all(std::string_view text, std::string_view old, std::string_view replacement);

std::optional<std::int64_t> parse_integer(std::string_view text);
/// Finite numbers only.
std::optional<double> parse_real(std::string_view text);
/// 4096, 4K, 4KiB, 4 kB, 1.5M: suffixes are powers of 1024, and the result must be whole.
std::optional<std::int64_t> parse_size(std::string_view text);
std::optional<bool> parse_flag(std::string_view text);

/// Ascending numbers as Linux lists CPUs: "0-3,8".
std::vector<int> parse_ranges(std::string_view list);
std::string format_ranges(const std::vector<int>& numbers);

/// As Slurm takes them, sorted: "login,node[01-03,07]".
std::string format_hosts(const std::vector<std::string>& names);

/// "4 KiB" where that is exact, else "4100 B".
std::string format_size(std::int64_t bytes);
/// "1.5 GiB": rounded, for messages.
std::string format_rough_size(double bytes);
/// A parameter's value for people: "bytes" is shown as a size.
std::string format_param(std::string_view name, const Value& value);
/// "bytes=4 KiB dtype=bf16"
std::string format_params(const Params& params);
/// "1 rank", "2 ranks"
std::string count_of(std::size_t count, std::string_view noun);
/// The words of a command, quoted so that a shell reads them back unchanged.
std::string shell_quoted(const std::vector<std::string>& words);
/// The last `count` lines that are not blank.
std::string last_lines(std::string_view text, std::size_t count);

/// Where `text` stands in `names`, ignoring letter case and '-' against '_'. Throws with `what`
/// and the valid names when it does not.
std::size_t index_of_name(std::string_view what, std::string_view text,
                          std::span<const std::string_view> names);
/// The one of `names` that `text` may be a slip for, if any.
std::optional<std::string> similar_name(std::string_view text, std::span<const std::string> names);

}  // namespace ranksweep
