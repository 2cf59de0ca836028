#include <algorithm>

#include <fmt/format.h>

#include "analysis/report/display.hpp"
#include "analysis/report/formats.hpp"
#include "analysis/report/groups.hpp"
#include "analysis/report/sections.hpp"
#include "core/errors.hpp"
#include "core/statistics.hpp"

namespace ranksweep {
namespace {

/// In the order of DataType.
constexpr auto nccl_type_names =
    name_list("bfloat16", "half", "float", "double", "int8", "uint8", "int32", "uint32", "int64",
              "uint64", "f8e4m3", "f8e5m2");

constexpr std::string_view nccl_column_heads = R"(#
#                                                              out-of-place                       in-place
#       size         count      type   redop    root     time   algbw   busbw  #wrong     time   algbw   busbw  #wrong
#        (B)    (elements)                               (us)  (GB/s)  (GB/s)             (us)  (GB/s)  (GB/s)
)";

struct Placements {
  const Row* out_of_place = nullptr;
  const Row* in_place = nullptr;
};

struct NcclTable {
  Rows rows;
  /// By the text of the leading columns.
  Groups<Placements> lines;
};

/// Empty unless the row is one of a collective.
std::string leading_columns(const Row& row) try {
  const auto collective = parse_name<Collective>(row.benchmark);
  const auto type = row.params.at("dtype").as<DataType>();
  const auto bytes = row.params.at("bytes").as<std::size_t>();
  // The size is rounded already, by whichever rule its source had.
  const std::size_t one_block = CollectiveCall{collective, type, 1, row.world_size}.bytes();
  return fmt::format("{:>12}  {:>12}  {:>8}  {:>6}  {:>6}", bytes, bytes / one_block,
                     nccl_type_names.at(static_cast<std::size_t>(type)),
                     reduces(collective) ? to_string(row.params.at("op").as<Op>()) : "none",
                     has_root(collective) ? row.params.at("root").as<int>() : -1);
} catch (const Error&) {
  return "";
}

/// With what nccl-tests' own lines cannot say, for people and for `import`.
std::string table_label(const Row& row) {
  std::string label =
      fmt::format("# Collective test starting: {}_perf\n", printable(row.benchmark));
  const auto add = [&](const std::string& name, const std::string& value) {
    label += printable(fmt::format("# ranksweep {}={}", name, value)) + '\n';
  };
  add("variant", row.variant);
  add("backend", row.backend);
  add("ranks", std::to_string(row.world_size));
  for (const auto& [name, value] : row.params) {
    constexpr auto in_columns = name_list("bytes", "dtype", "op", "root", "placement");
    if (std::count(in_columns.begin(), in_columns.end(), name) == 0) {
      add("param " + name, value.text());
    }
  }
  return label;
}

/// A wrong row whose elements nobody counted still must not read as 0.
std::string wrong_count(const Row& row) {
  if (row.status != Status::wrong) return row.check == Check::passed ? "0" : "N/A";
  return std::to_string(std::max<std::uint64_t>(row.wrong_elements.value_or(1), 1));
}

std::string placement_columns(const Results& results, const Row* row) {
  const auto time = row != nullptr ? shown_latency(results, *row) : std::nullopt;
  const auto rate = [&](const char* name) {
    return time ? fmt::format("{:.2f}", figure_of(row->metrics, name).value_or(0)) : "N/A";
  };
  const int decimals = time >= 100'000 ? 0 : time >= 10'000 ? 1 : 2;
  return fmt::format("  {:>7}  {:>6}  {:>6}  {:>6}",
                     time ? fmt::format("{:.{}f}", *time, decimals) : "N/A",
                     rate(metric::algbw.name), rate(metric::busbw.name),
                     row != nullptr ? wrong_count(*row) : "N/A");
}

void write_nccl_head(std::ostream& out, const Results& results, const Rows& rows) {
  std::size_t smallest = SIZE_MAX;
  std::size_t largest = 0;
  bool checked = false;
  for (const Row* row : rows) {
    smallest = std::min(smallest, row->params.at("bytes").as<std::size_t>());
    largest = std::max(largest, row->params.at("bytes").as<std::size_t>());
    checked |= row->check != Check::unchecked;
  }
  out << fmt::format("# nThread 1 nGpus 1 minBytes {} maxBytes {} validation: {:d} graph: {:d}\n",
                     smallest, largest, checked, rows.front()->mode == "graph");
  out << "#\n# Using devices\n";
  std::map<std::string, int> ranks_on_host;
  for (const RankPlacement& place : results.environment.ranks) {
    if (place.world_size != rows.front()->world_size) continue;
    // Parsers expect a process id, which a result file does not keep.
    out << printable(fmt::format("#  Rank {:>2} Group  0 Pid      0 on {:>10} device {:>2} [{}] {}",
                                 place.rank, place.host, ranks_on_host[place.host]++,
                                 place.pci_address.empty() ? "0x00" : place.pci_address,
                                 place.device))
        << '\n';
  }
  out << nccl_column_heads;
}

void write_nccl_footer(std::ostream& out, const Results& results, const Rows& rows) {
  std::vector<double> bandwidths;
  std::size_t wrong = 0;
  bool finished = true;
  for (const Row* row : rows) {
    wrong += row->status == Status::wrong ? 1 : 0;
    finished &= row->status == Status::ok || row->status == Status::skipped;
    if (shown_latency(results, *row)) {
      bandwidths.push_back(figure_of(row->metrics, metric::busbw.name).value_or(0));
    }
  }
  // As in nccl-tests, a run that crashed or was cut has no footer, so nothing takes it for a pass.
  if (wrong == 0 && !finished) return;
  out << fmt::format("# Out of bounds values : {} {}\n", wrong, wrong == 0 ? "OK" : "FAILED");
  if (!bandwidths.empty()) out << fmt::format("# Avg bus bandwidth    : {:g}\n", mean(bandwidths));
  out << "#\n# Collective test concluded: " << printable(rows.front()->benchmark) << "_perf\n#\n";
}

}  // namespace

void write_nccl_tests(std::ostream& out, const Results& results) {
  Groups<NcclTable> tables;
  std::map<std::string, std::size_t> left_out;
  for (const Row& row : results.rows) {
    const std::string columns = leading_columns(row);
    if (columns.empty()) {
      ++left_out[row.benchmark];
      continue;
    }
    NcclTable& table = tables[table_label(row)];
    table.rows.push_back(&row);
    if (row.status == Status::skipped || row.status == Status::planned) continue;
    const Value* placement = row.params.find("placement");
    const bool in_place = placement != nullptr && placement->text() == "in_place";
    (in_place ? table.lines[columns].in_place : table.lines[columns].out_of_place) = &row;
  }

  for (const auto& [label, table] : tables) {
    if (table.lines.size() == 0) {
      left_out[table.rows.front()->benchmark] += table.rows.size();
      continue;
    }
    out << label;
    write_nccl_head(out, results, table.rows);
    for (const auto& [columns, line] : table.lines) {
      out << columns << placement_columns(results, line.out_of_place)
          << placement_columns(results, line.in_place) << '\n';
    }
    write_nccl_footer(out, results, table.rows);
    for (const Row* row : table.rows) {
      if (!is_broken(row->status)) continue;
      out << printable(
                 fmt::format("# {}: {}: {}", name_of(row->status), describe(*row), row->message))
          << '\n';
    }
    out << '\n';
  }
  for (const auto& [benchmark, count] : left_out) {
    out << fmt::format("# Left out, as not run or no collective: {} of {}\n",
                       count_of(count, "row"), printable(benchmark));
  }
}

}  // namespace ranksweep
