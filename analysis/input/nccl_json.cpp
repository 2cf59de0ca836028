#include "analysis/input/json_input.hpp"
#include "analysis/input/log_import.hpp"
#include "analysis/input/nccl_preamble.hpp"
#include "analysis/report/display.hpp"
#include "core/errors.hpp"

namespace ranksweep {
namespace {

constexpr int newest_nccl_json_version = 3;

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

std::optional<Cell> json_cell(const Json& row, const char* placement) {
  const auto found = row.find(placement);
  if (found == row.end() || found->is_null()) return std::nullopt;
  const auto bandwidth = [&](const char* name) {
    return found->value(name, Json()) == "nan" ? std::nullopt : json_figure(*found, name);
  };
  const Cell cell{json_figure(*found, found->contains("time") ? "time" : "cpu_time"),
                  bandwidth("alg_bw"), bandwidth("bus_bw"), json_figure(*found, "nwrong")};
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
  table.add(key, json_integer<std::int64_t>(row, "count"), json_cell(row, "out_of_place"),
            json_cell(row, "in_place"));
}

void read_json_environment(const Json& document, Environment& environment) {
  read_field(document, "args", environment.command);
  if (document.contains("nccl_version")) {
    environment.versions["nccl"] = nccl_version_text(json_integer<int>(document, "nccl_version"));
  }
  // The file holds the whole environment, secrets included.
  for (const Json& entry : document.value("env", Json::array())) {
    const auto text = entry.get<std::string>();
    if (text.starts_with("NCCL_") || text.starts_with("CUDA_") || text.starts_with("OMP_")) {
      environment.variables[text.substr(0, text.find('='))] = text_after(text, "=");
    }
  }
}

RankList json_ranks(const Json& config) {
  RankList ranks;
  for (const Json& device : config.value("devices", Json::array())) {
    ranks.add({.rank = json_integer<int>(device, "rank"),
               .host = device.value("hostname", ""),
               .device = device.value("device_info", ""),
               .pci_address = device.value("device_hex", "")},
              device.contains("group") ? json_integer<int>(device, "group") : 0);
  }
  return ranks;
}

void read_json_outcome(const Json& document, LogTable& table) {
  if (document.contains("out_of_bounds")) {
    table.failed = json_figure(document.at("out_of_bounds"), "count") > 0;
  } else {
    table.damage = "it has no summary";
  }
  for (const Json& error : document.value("errors", Json::array())) {
    const auto text = error.get<std::string>();
    if (!trim(text).empty()) table.damage = "the run reports " + text;
  }
}

}  // namespace

Input read_nccl_json(const Json& document, const std::string& name, const LogHints& hints) {
  LogImport log(name, hints);
  LogTable table{.pattern = {.variant = "nccl", .backend = "cuda"}};
  std::vector<RankPlacement> ranks;
  std::string place = "version";
  try {
    const int version = document.contains("version") ? json_integer<int>(document, "version") : 1;
    if (version > newest_nccl_json_version) {
      throw Error("this release reads nccl-tests' JSON up to version {}, not {}",
                  newest_nccl_json_version, version);
    }
    place = "args or env";
    read_json_environment(document, log.environment());
    const std::vector<std::string>& command = log.environment().command;
    if (!command.empty()) table.collective = collective_of_program(command.front());
    place = "config";
    ranks = json_ranks(document.at("config")).settle(table);
    if (json_figure(document.at("config"), "graph") > 0) table.pattern.mode = "graph";
    std::size_t number = 0;
    for (const Json& row : document.at("results")) {
      place = fmt::format("row {}", ++number);
      add_json_row(table, row);
    }
    place = "out_of_bounds or errors";
    read_json_outcome(document, table);
  } catch (const std::exception& error) {
    throw Error("{}: {}: {}", name, place, plain_json_error(error.what()));
  }
  log.add(std::move(table), std::move(ranks));
  return log.finish();
}

}  // namespace ranksweep
