// Reads the JSON that nccl-tests and rccl-tests write.
#include <sstream>

#include "analysis/input/readers.hpp"
#include "core/errors.hpp"
#include "core/nccl_programs.hpp"

namespace ranksweep {
namespace {

/// Some numbers are written as strings, padded for the text table.
template <typename Integer>
Integer json_integer(const Json& object, const char* name) {
  const Json& field = object.at(name);
  const auto number = parse_size(field.is_string() ? field.get<std::string>() : dump(field));
  if (!number || *number < -1 || !std::in_range<Integer>(*number)) {
    throw Error("'{}' cannot be {:.40}", name, dump(field));
  }
  return static_cast<Integer>(*number);
}

std::optional<Cell> json_cell(LogTable& table, const Json& row, const char* placement) {
  const auto found = row.find(placement);
  if (found == row.end() || found->is_null()) return std::nullopt;
  const auto bandwidth = [&](const char* name) {
    return found->value(name, Json()) == "nan" ? std::nullopt : json_number(*found, name);
  };
  table.has_cpu_times = !found->contains("time");
  const Cell cell{json_number(*found, table.has_cpu_times ? "cpu_time" : "time"),
                  bandwidth("alg_bw"), bandwidth("bus_bw"), json_number(*found, "nwrong")};
  if (!cell.time_us) throw Error("'{}' has no time", placement);
  return cell;
}

void add_json_row(LogTable& table, const Json& row) {
  CellKey key{.type = parse_data_type(row.at("type").get<std::string>()),
              .bytes = json_integer<std::int64_t>(row, "size")};
  if (key.bytes < 0) throw Error("'size' is negative");
  const auto op = row.at("redop").get<std::string>();
  if (op != "none" && !trim(op).empty()) key.op = parse_op(op);
  if (const int root = json_integer<int>(row, "root"); root >= 0) key.root = root;
  const std::array cells{json_cell(table, row, "out_of_place"), json_cell(table, row, "in_place")};
  table.add(key, json_integer<std::int64_t>(row, "count"), cells[0], cells[1]);
}

void read_json_environment(const Json& document, LogImport& log, LogTable& table) {
  Environment& environment = log.environment();
  read_field(document, "args", environment.command);
  log.learn_secrets_from(shell_quoted(environment.command));
  if (!document.value("nccl_version", Json()).is_null()) {
    log.note_version("nccl", nccl_version_text(json_integer<int>(document, "nccl_version")));
  }
  // The file holds the whole environment, secrets included.
  for (const Json& entry : document.value("env", Json::array())) {
    const auto text = entry.get<std::string>();
    log.learn_secrets_from(text);
    if (const std::string name = text.substr(0, text.find('=')); bears_on_results(name))
      table.conditions[name] = environment.variables[name] = text_after(text, "=");
  }
  table.conditions = without_per_job_variables(std::move(table.conditions));
}

/// Each process lists only the first of its GPUs.
RankList json_ranks(const Json& config) {
  const auto count = [&](const char* name) {
    return config.contains(name) ? std::max<int>(json_integer<std::int8_t>(config, name), 1) : 1;
  };
  const Json devices = config.value("devices", Json::array());
  int each = count("ngpus") * count("nthreads");
  for (const Json& device : devices)
    each = json_integer<int>(device, "rank") % each == 0 ? each : 1;
  RankList ranks;
  for (const Json& device : devices) {
    for (int gpu = 0; gpu < each; ++gpu) {
      ranks.add({.rank = std::min(json_integer<int>(device, "rank"), INT32_MAX - each) + gpu,
                 .host = device.value("hostname", ""),
                 .device = device.value("device_info", ""),
                 .pci_address = gpu == 0 ? device.value("device_hex", "") : ""},
                device.contains("group") ? json_integer<int>(device, "group") : 0);
    }
  }
  return ranks;
}

void read_json_outcome(const Json& document, LogTable& table) {
  if (document.contains("out_of_bounds")) {
    table.failed = json_number(document.at("out_of_bounds"), "count") > 0;
  } else {
    table.damage = "it has no summary";
    table.context.has_footer = false;
  }
  for (const Json& error : document.value("errors", Json::array())) {
    const auto text = error.get<std::string>();
    if (!trim(text).empty()) table.damage = "the run reports " + (table.failure_line = text);
  }
  if (const Json mean = document.value("average_bus_bandwidth", Json::object());
      mean.value("okay", Json()) == "false" || mean.value("okay", Json()) == false) {
    table.too_low_busbw = json_number(mean, "bandwidth");
  }
}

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
  const double gpus = entry.contains("gpus") ? json_number(entry, "gpus").value_or(0)
                                             : json_number(entry, "ranks").value_or(0) *
                                                   json_number(entry, "gpusPerRank").value_or(1);
  if (gpus < 1 || gpus > INT32_MAX) throw Error("it has neither 'gpus' nor 'ranks'");
  return static_cast<int>(gpus);
}

void add_rccl_cell(LogTable& table, const Json& entry) {
  const char* wrong = entry.contains("wrong") ? "wrong" : "#wrong";
  const Cell cell{json_number(entry, "time"), json_number(entry, "algBw"),
                  json_number(entry, "busBw"),
                  entry.value(wrong, Json()) == "N/A" ? std::nullopt : json_number(entry, wrong)};
  const auto size = json_number(entry, "size");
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
  const bool in_place = json_number(entry, "inPlace") > 0;
  table.add(key, 0, in_place ? std::nullopt : std::optional(cell),
            in_place ? std::optional(cell) : std::nullopt);
}

}  // namespace

void read_nccl_json(const Json& document, LogImport& log) {
  LogTable table{.pattern = {{.variant = {"nccl"}, .backend = "cuda"}}};
  std::vector<RankPlacement> ranks;
  std::string place = "args or env";
  try {
    if (document.value("ranksweep_backend", "") == "host")
      table.pattern = {{.variant = {"mpi"}, .backend = "host"}};
    log.environment().command.clear();
    read_json_environment(document, log, table);
    const std::vector<std::string>& command = log.environment().command;
    if (!command.empty()) table.collective = benchmark_of_program(command.front());
    place = "config";
    ranks = json_ranks(document.at("config")).apply_to(table);
    if (json_number(document.at("config"), "graph") > 0) table.pattern.mode = "graph";
    std::size_t number = 0;
    for (const Json& row : document.at("results")) {
      place = fmt::format("row {}", ++number);
      add_json_row(table, row);
    }
    place = "out_of_bounds or errors";
    read_json_outcome(document, table);
  } catch (const std::exception& error) {
    throw Error("{}: {}: {}", log.name(), place, plain_json_error(error.what()));
  }
  log.add(std::move(table), std::move(ranks));
}

void read_rccl_json(std::string_view text, LogImport& log) {
  Groups<LogTable> tables;
  std::size_t number = 1;
  const auto add = [&](const Json& entry) {
    const std::string benchmark = benchmark_named(entry.at("name").get<std::string>());
    const int world_size = rccl_world_size(entry);
    const std::string nodes = entry.contains("nodes") ? dump(entry.at("nodes")) : "1";
    LogTable& table = tables[fmt::format("{} {} {}", benchmark, world_size, nodes)];
    table.conditions["nodes"] = nodes;
    table.pattern = {{.variant = {"nccl"}, .backend = "cuda"}};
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
