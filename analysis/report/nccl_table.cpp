#include "analysis/report/nccl_table.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "analysis/groups.hpp"
#include "analysis/report/display.hpp"
#include "analysis/report/formats.hpp"
#include "core/errors.hpp"
#include "core/min_bandwidths.hpp"
#include "core/nccl_programs.hpp"

namespace ranksweep {
namespace {

/// In the order of DataType.
constexpr auto nccl_type_names =
    name_list("bfloat16", "half", "float", "double", "int8", "uint8", "int32", "uint32", "int64",
              "uint64", "f8e4m3", "f8e5m2");

/// With as many of two decimals as fit.
std::string fitted(double value, std::size_t width) {
  std::string text;
  for (int decimals = 2; decimals >= 0 && (text.empty() || text.size() > width); --decimals)
    text = fmt::format("{:.{}f}", value, decimals);
  return text;
}

struct NcclTable {
  Rows rows;
  /// By the text of the leading columns: out of place, and in place.
  Groups<std::array<NcclValues, 2>> lines;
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
  for (const auto& [columns, values] : table.lines)
    out << columns << values[0].columns() << values[1].columns() << '\n';

  if (results.environment.variables.contains(min_bandwidth_variable))
    table.summary.meets_floor = true;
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

std::string NcclCase::columns() const {
  return fmt::format("{:>12}  {:>12}  {:>8}  {:>6}  {:>6}", bytes, count, type, op, root);
}

std::string NcclValues::columns() const {
  const auto cell = [&](double value, std::size_t width) {
    return fmt::format("  {:>{}}", time_us ? fitted(value, width) : "N/A", width);
  };
  return cell(time_us.value_or(0), 7) + cell(algbw, 6) + cell(busbw, 6) +
         fmt::format("  {:>6}", wrong ? std::to_string(*wrong) : "N/A");
}

void NcclSummary::add(const NcclValues& values) {
  wrong_cells += values.wrong > 0U ? 1 : 0;
  timed_cells += values.time_us ? 1 : 0;
  total_busbw += values.busbw;
}

std::string NcclSummary::footer(std::string_view program) const {
  const auto verdict = [](bool is_good) { return is_good ? " OK" : " FAILED"; };
  std::string text =
      fmt::format("# Out of bounds values : {}{}\n", wrong_cells, verdict(wrong_cells == 0));
  if (timed_cells > 0) {
    text += fmt::format("# Avg bus bandwidth    : {:g}{}\n", mean_busbw(),
                        meets_floor ? verdict(*meets_floor) : "");
  }
  return text + fmt::format("#\n# Collective test concluded: {}\n#\n", printable(program));
}

std::optional<NcclCase> nccl_case(const Row& row) try {
  const std::optional<Collective> shape = shape_of_program(row.benchmark);
  if (!shape) return std::nullopt;
  const Params& params = row.params;
  const auto type = params.at("dtype").as<DataType>();
  const auto bytes = params.at("bytes").as<std::size_t>();
  // The size is rounded already, by whichever rule its source had.
  const std::size_t one_block = CollectiveCall{*shape, type, 1, row.world_size}.bytes();
  NcclCase line{bytes, bytes / one_block,
                std::string(nccl_type_names.at(static_cast<std::size_t>(type))), "none",
                has_root(*shape) ? params.at("root").as<int>() : -1};
  if (row.benchmark == "sendrecv") line.op = "sum";
  if (row.benchmark == "hypercube") line.op = "";
  if (reduces(*shape) || params.find("op") != nullptr)
    line.op = to_string(params.at("op").as<Op>());
  if (row.benchmark == "alltoallv" && row.status == Status::ok && !row.launches.empty())
    line.bytes = row.work.bytes;
  if (params.find("matrix") != nullptr) line.count = 0;
  return line;
} catch (const Error&) {
  return std::nullopt;
}

NcclValues nccl_values(const Row& row, std::optional<double> time_us) {
  const auto rate = [&](const char* name) { return find_value(row.metrics, name).value_or(0); };
  NcclValues values{time_us, rate(metric::algbw.name), rate(metric::busbw.name)};
  if (row.check == Check::passed) values.wrong = 0;
  // A wrong row whose elements nobody counted still must not read as 0.
  if (row.status == Status::wrong)
    values.wrong = std::max<std::uint64_t>(row.wrong_elements.value_or(1), 1);
  return values;
}

std::string nccl_title(std::string_view program, const Row& row) {
  std::string title = fmt::format("# Collective test starting: {}\n", printable(program));
  const auto add = [&](const std::string& name, const std::string& value) {
    title += printable(fmt::format("# ranksweep {}={}", name, value)) + '\n';
  };
  add("variant", row.variant_text());
  add("backend", row.backend);
  add("ranks", std::to_string(row.world_size));
  for (const auto& [name, value] : row.params) {
    constexpr auto in_columns = name_list("bytes", "dtype", "op", "root", "placement");
    if (std::ranges::count(in_columns, name) == 0) add("param " + name, value.text());
  }
  return title;
}

std::string nccl_parameter_line(const NcclParameters& parameters) {
  const bool multiplies = parameters.step_factor > 1;
  return fmt::format(
      "# nThread 1 nGpus {} minBytes {} maxBytes {} step: {}({}) warmup iters: {} iters: {} agg "
      "iters: {} validation: {} graph: {} unalign: {}\n",
      parameters.gpus, parameters.min_bytes, parameters.max_bytes,
      multiplies ? parameters.step_factor : parameters.step_bytes, multiplies ? "factor" : "bytes",
      parameters.warmup, parameters.iterations, parameters.group, parameters.checks,
      parameters.graph_launches, parameters.misalignment);
}

std::string nccl_bus_id(const RankPlacement& place) {
  const std::string& address = place.pci_address;
  return address.empty() ? "0x00" : lower_case(address.substr(0, address.find('.')));
}

std::string nccl_rank_line(const RankPlacement& place, std::int64_t group) {
  return printable(fmt::format("#  Rank {:>2} Group {:>2} Pid {:>6} on {:>10} device {:>2} [{}] {}",
                               place.rank, group, place.pid.value_or(0), place.host,
                               place.gpu.value_or(0), nccl_bus_id(place), place.device)) +
         '\n';
}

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
                          nccl_values(row, shown_latency(results, row)));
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
