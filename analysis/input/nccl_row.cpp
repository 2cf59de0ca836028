// Reads the words of one row of an nccl-tests table.
#include <algorithm>
#include <cmath>
#include <span>

#include "analysis/input/readers.hpp"
#include "core/errors.hpp"

namespace ranksweep {
namespace {

constexpr std::size_t cells_in_use = 4;

bool starts_with_letter(std::string_view word) {
  return !word.empty() && std::isalpha(static_cast<unsigned char>(word[0])) != 0;
}

bool is_not_finite(std::string_view word) {
  return word == "nan" || word == "-nan" || word == "inf";
}

/// The operator's column may be blank.
bool shows_op(const NcclColumns& columns, const Words& row) {
  return columns.has_op && row.size() > 3 && !is_nccl_cell(row[3]);
}

std::size_t first_cell(const NcclColumns& columns, const Words& row) {
  return 3 + (shows_op(columns, row) ? 1 : 0) + (columns.has_root ? 1 : 0);
}

/// Empty for "N/A".
std::optional<double> cell_number(std::string_view word) {
  if (word == "N/A") return std::nullopt;
  const auto number = parse_real(word);
  if (!number || *number < 0 || *number > longest_time_us / 1e3) throw Error("bad value");
  return number;
}

std::optional<Cell> read_cell(const NcclColumns& columns, std::span<const std::string_view> words) {
  // A time of 0 has no bandwidth, while a difference that is no number is a wrong result.
  const auto bandwidth = [](std::string_view word) {
    return is_not_finite(word) ? std::nullopt : cell_number(word);
  };
  Cell cell{cell_number(words[0]), bandwidth(words[1]), bandwidth(words[2])};
  if (words[3] != "N/A") cell.fault = is_not_finite(words[3]) ? HUGE_VAL : parse_real(words[3]);
  if (words[3] != "N/A" && !(cell.fault >= 0)) throw Error("bad count of errors");
  if (cell.time_us && columns.in_milliseconds) *cell.time_us *= 1e3;
  const bool is_wrong = cell.fault > 0 && columns.fault == LogTable::Fault::wrong_elements;
  return cell.time_us || is_wrong ? std::optional(cell) : std::nullopt;
}

CellKey read_key(const NcclColumns& columns, const Words& row) {
  CellKey key{.type = parse_data_type(row[2]), .bytes = parse_integer(row[0]).value_or(0)};
  if (shows_op(columns, row) && row[3] != "none") key.op = parse_op(row[3]);
  if (columns.has_root) {
    const auto root = parse_integer(row[first_cell(columns, row) - 1]);
    if (!root || !std::in_range<int>(*root)) throw Error("bad root");
    if (*root >= 0) key.root = static_cast<int>(*root);
  }
  return key;
}

/// How much of `word` is the end of a row, when a host's name follows it.
std::size_t length_before_host(std::string_view word, const HostNames& hosts) {
  constexpr std::size_t longest_cell = 12;
  const std::size_t most = std::min(word.size(), longest_cell);
  for (std::size_t length = 0; length <= most; ++length) {
    if (hosts.contains(word.substr(length))) return length;
  }
  constexpr auto last_words =
      name_list("none", "sum", "prod", "min", "max", "avg", "float", "half", "double", "bfloat16",
                "int8", "uint8", "int32", "uint32", "int64", "uint64");
  for (std::size_t length = most; length > 0; --length) {
    const std::string_view start = word.substr(0, length);
    if (!starts_with_letter(word.substr(length)) || is_not_finite(start)) continue;
    if (is_nccl_cell(start) || std::count(last_words.begin(), last_words.end(), start) > 0) {
      return length;
    }
  }
  return 0;
}

}  // namespace

std::optional<NcclColumns> nccl_columns(const Words& words) {
  const auto has = [&](std::string_view name) {
    return std::find(words.begin(), words.end(), name) != words.end();
  };
  const auto algbw = std::find(words.begin(), words.end(), "algbw");
  if (words.end() - algbw < 3 || algbw[1] != "busbw" || !has("type")) return std::nullopt;
  const auto second = std::find(algbw + 1, words.end(), "algbw");
  const bool has_second = second != words.end();
  return NcclColumns{
      .has_op = has("redop") || has("op"),
      .has_root = has("root"),
      .in_milliseconds = algbw[2] == "res",
      .has_cpu_times = has("cputime"),
      .fault = algbw[2].ends_with("wrong") ? LogTable::Fault::wrong_elements
                                           : LogTable::Fault::largest_difference,
      .placements = has_second ? 2U : 1U,
      .per_placement = std::max(cells_in_use, has_second ? std::size_t(second - algbw) : 0)};
}

std::optional<std::size_t> nccl_row_start(const Words& words) {
  for (std::size_t i = 0; i + 2 < words.size() && !words[i].starts_with('#'); ++i) {
    if (parse_integer(words[i]) >= 0 && parse_integer(words[i + 1]) >= 0 &&
        starts_with_letter(words[i + 2]) && !is_nccl_cell(words[i + 2])) {
      return i;
    }
  }
  return std::nullopt;
}

bool is_nccl_cell(std::string_view word) {
  return word == "N/A" || is_not_finite(word) || parse_real(word);
}

bool is_whole_nccl_row(const NcclColumns& columns, const Words& row) {
  return row.size() >=
         first_cell(columns, row) + (columns.placements - 1) * columns.per_placement + cells_in_use;
}

bool add_nccl_row(LogTable& table, const NcclColumns& columns, const Words& row) try {
  std::array<std::optional<Cell>, 2> cells;
  std::size_t read = 0;
  for (std::size_t at = first_cell(columns, row);
       read < columns.placements && at + cells_in_use <= row.size(); at += columns.per_placement) {
    cells.at(read++) = read_cell(columns, std::span(row).subspan(at));
  }
  if (read == 0) return false;
  if (columns.is_in_place) std::swap(cells[0], cells[1]);
  table.add(read_key(columns, row), parse_integer(row[1]).value_or(0), cells[0], cells[1]);
  return read == columns.placements;
} catch (const Error&) {
  return false;
}

std::string_view without_nccl_message(std::string_view text, const HostNames& hosts) {
  const std::size_t level = std::min(text.find("NCCL INFO"), text.find("NCCL WARN"));
  if (level == std::string_view::npos) return text;
  const std::size_t gpu = text.rfind(" [", level);
  if (gpu == std::string_view::npos) return {};
  text = text.substr(0, gpu);
  const std::size_t start = text.find_last_of(" \t") + 1;
  const std::string_view word = text.substr(start, text.find(':', start) - start);
  return text.substr(0, start + length_before_host(word, hosts));
}

}  // namespace ranksweep
