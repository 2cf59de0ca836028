#include <sstream>

#include "analysis/input/json_input.hpp"
#include "analysis/input/log_import.hpp"
#include "core/errors.hpp"
#include "core/nccl_programs.hpp"

namespace ranksweep {
namespace {

/// "all_reduce" for "AllReduce". Another name stays as it is.
std::string benchmark_named(const std::string& title) {
  std::string name = lower_case(title);
  for (const std::string_view ours : Names<Collective>::all) {
    if (replace_all(ours, "_", "") == name) return std::string(ours);
  }
  return name;
}

int rccl_world_size(const Json& entry) {
  // A build with MPI counts processes as its ranks.
  const double gpus = entry.contains("gpus") ? json_figure(entry, "gpus").value_or(0)
                                             : json_figure(entry, "ranks").value_or(0) *
                                                   json_figure(entry, "gpusPerRank").value_or(1);
  if (gpus < 1 || gpus > INT32_MAX) throw Error("it has neither 'gpus' nor 'ranks'");
  return static_cast<int>(gpus);
}

void add_rccl_cell(LogTable& table, const Json& entry) {
  const char* wrong = entry.contains("wrong") ? "wrong" : "#wrong";
  const Cell cell{json_figure(entry, "time"), json_figure(entry, "algBw"),
                  json_figure(entry, "busBw"),
                  entry.value(wrong, Json()) == "N/A" ? std::nullopt : json_figure(entry, wrong)};
  const auto size = json_figure(entry, "size");
  if (!size || !cell.time_us) throw Error("it lacks 'size' or 'time'");
  // The root is not written, and is 0 unless -r was given.
  CellKey key{.type = parse_data_type(entry.at("type").get<std::string>()),
              .root = 0,
              .bytes = static_cast<std::int64_t>(*size)};
  const auto shape = shape_of_program(table.collective);
  if (!shape) return;
  if (!has_root(*shape)) key.root.reset();
  if (reduces(*shape)) key.op = parse_op(entry.at("redop").get<std::string>());
  // A size that the bandwidth contradicts is that of one rank's block.
  if (cell.algbw.value_or(0) * *cell.time_us * 1e3 > 1.5 * *size &&
      *size * table.world_size < 0x1p62)
    key.bytes *= table.world_size;
  const bool in_place = json_figure(entry, "inPlace") > 0;
  table.add(key, 0, in_place ? std::nullopt : std::optional(cell),
            in_place ? std::optional(cell) : std::nullopt);
}

}  // namespace

void read_rccl_json(std::string_view text, LogImport& log) {
  Groups<LogTable> tables;
  std::size_t number = 1;
  const auto add = [&](const Json& entry) {
    const std::string benchmark = benchmark_named(entry.at("name").get<std::string>());
    const int world_size = rccl_world_size(entry);
    const std::string nodes = entry.contains("nodes") ? dump(entry.at("nodes")) : "1";
    LogTable& table = tables[fmt::format("{} {} {}", benchmark, world_size, nodes)];
    table.conditions["nodes"] = nodes;
    table.pattern = {.variant = "nccl", .backend = "cuda"};
    table.collective = benchmark;
    table.world_size = world_size;
    add_rccl_cell(table, entry);
    ++number;
  };
  try {
    if (trim(text).starts_with('[')) {
      std::ranges::for_each(parse_json(text), add);
    } else {
      std::istringstream lines{std::string(text)};
      for (std::string line; std::getline(lines, line);) {
        if (!trim(line).empty()) add(parse_json(line));
      }
    }
  } catch (const std::exception& error) {
    throw Error("{}: entry {}: {}", log.name(), number, plain_json_error(error.what()));
  }
  for (auto& [name, table] : tables) log.add(std::move(table));
}

}  // namespace ranksweep
