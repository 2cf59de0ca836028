// Results as the tables of nccl-tests.
#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "analysis/report/display.hpp"
#include "analysis/report/formats.hpp"
#include "analysis/report/groups.hpp"
#include "analysis/report/nccl_table.hpp"
#include "analysis/report/sections.hpp"
#include "core/floors.hpp"

namespace ranksweep {
namespace {

struct NcclTable {
  Rows rows;
  /// By the text of the leading columns: out of place, and in place.
  Groups<std::array<NcclFigures, 2>> lines;
  NcclSummary summary;
};

NcclParameters parameters_of(const Results& results, const Rows& rows) {
  std::set<std::int64_t> sizes;
  for (const Row* row : rows) sizes.insert(row->params.at("bytes").as<std::int64_t>());
  const std::int64_t first = *sizes.begin();
  const std::int64_t second = sizes.size() > 1 ? *std::next(sizes.begin()) : first;
  const auto warmup = results.settings.find("warmup");
  const auto is_checked = [](const Row* row) { return row->check != Check::unchecked; };
  // The batch differs by size, so the first stands for all.
  const auto timed = std::ranges::find_if(rows, [](auto* row) { return !row->launches.empty(); });
  return {.min_bytes = first,
          .max_bytes = *sizes.rbegin(),
          .step_bytes = second - first,
          .step_factor = first > 0 && second % first == 0 ? second / first : 1,
          .warmup = static_cast<std::size_t>(
              warmup == results.settings.end() ? 0 : parse_integer(warmup->second).value_or(0)),
          .iterations = timed == rows.end() ? 1 : std::size_t((*timed)->launches.front().batch),
          .checks = std::ranges::any_of(rows, is_checked) ? 1U : 0U,
          .graph_launches = rows.front()->mode == "graph" ? 1U : 0U};
}

void write_rank_list(std::ostream& out, const Results& results, const Row& row) {
  const bool is_split = row.params.find("groups") != nullptr && !row.groups.empty();
  std::map<int, int> group_of;
  for (const GroupTimes& group : row.groups) {
    for (const int rank : group.ranks) group_of[rank] = group.group;
  }
  const auto job_size = is_split ? std::ssize(group_of) : row.world_size;
  std::vector<RankPlacement> places = listed_ranks(row);
  for (const RankPlacement& place : results.environment.ranks) {
    if (row.hosts.empty() && place.world_size == job_size) places.push_back(place);
  }
  std::map<std::string, int> ranks_on_host;
  for (RankPlacement& place : places) {
    place.gpu = place.gpu.value_or(ranks_on_host[place.host]++);
    // An imported row does not keep which rank was in which group.
    out << nccl_rank_line(place, is_split ? group_of[place.rank] : place.rank / row.world_size);
  }
}

void write_table(std::ostream& out, const Results& results, NcclTable& table) {
  const Rows& rows = table.rows;
  out << nccl_parameter_line(parameters_of(results, rows)) << nccl_device_heading;
  write_rank_list(out, results, **std::ranges::max_element(rows, {}, [](const Row* row) {
                    return row->groups.size();
                  }));
  out << nccl_column_heads;
  for (const auto& [columns, figures] : table.lines)
    out << columns << figures[0].columns() << figures[1].columns() << '\n';

  if (results.environment.variables.contains(mean_floor_variable)) table.summary.meets_floor = true;
  bool is_finished = true;
  for (const Row* row : rows) {
    if (is_below_floor(*row)) table.summary.meets_floor = false;
    is_finished = is_finished && (row->status == Status::ok || row->status == Status::skipped);
  }
  // As in nccl-tests, a run that crashed or was cut has no footer, so nothing takes it for a pass.
  if (is_finished || table.summary.wrong_cells > 0)
    out << table.summary.footer(rows.front()->benchmark + "_perf");
  for (const Row* row : rows) {
    if (!is_broken(row->status) && row->status != Status::skipped) continue;
    out << printable(
               fmt::format("# {}: {}: {}", name_of(row->status), describe(*row), row->message))
        << '\n';
  }
}

}  // namespace

void write_nccl_tests(std::ostream& out, const Results& results) {
  Groups<NcclTable> tables;
  std::map<std::string, std::size_t> left_out;
  for (const Row& row : results.rows) {
    const std::optional<NcclCase> line = nccl_case(row);
    if (!line) {
      ++left_out[row.benchmark];
      continue;
    }
    NcclTable& table = tables[nccl_title(row.benchmark + "_perf", row)];
    table.rows.push_back(&row);
    if (row.status == Status::skipped || row.status == Status::planned) continue;
    table.summary.add(table.lines[line->columns()][runs_in_place(row) ? 1 : 0] =
                          nccl_figures(row, shown_latency(results, row)));
  }

  for (auto& [title, table] : tables) {
    if (table.lines.size() == 0) {
      left_out[table.rows.front()->benchmark] += table.rows.size();
      continue;
    }
    write_table(out << title, results, table);
    out << '\n';
  }
  for (const auto& [benchmark, count] : left_out) {
    out << fmt::format("# Left out, as not run or no collective: {} of {}\n",
                       count_of(count, "row"), printable(benchmark));
  }
}

}  // namespace ranksweep
