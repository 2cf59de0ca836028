#include "core/json.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/errors.hpp"

namespace ranksweep {

RANKSWEEP_JSON_FIELDS(Interval, low, high)
RANKSWEEP_JSON_FIELDS(HostUse, name, model, devices)
RANKSWEEP_JSON_FIELDS(Speedup, over, ratio, low, high)

inline void to_json(Json& json, const Measurement& value) {
  NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(RANKSWEEP_WRITE_FIELD, batch, samples_us))
  if (!value.passes.empty()) json["passes"] = value.passes;
}

inline void from_json(const Json& json, Measurement& value) {
  NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(RANKSWEEP_READ_FIELD, batch, samples_us, passes))
  const std::size_t samples = value.samples_us.size();
  const auto is_count = [&](std::size_t count) { return count > 0 && count <= samples; };
  const auto& passes = value.passes;
  if (!passes.empty() && (!std::ranges::all_of(passes, is_count) ||
                          std::reduce(passes.begin(), passes.end()) != samples))
    throw Error("the passes of a launch do not add up to its {} samples", samples);
}

inline void to_json(Json& json, const OutputStatistics& value) {
  NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(RANKSWEEP_WRITE_FIELD, shape, dtype, mean, stddev))
  if (value.not_finite > 0) json["not_finite"] = value.not_finite;
}

inline void from_json(const Json& json, OutputStatistics& value) {
  NLOHMANN_JSON_EXPAND(
      NLOHMANN_JSON_PASTE(RANKSWEEP_READ_FIELD, shape, dtype, mean, stddev, not_finite))
}

namespace {

/// JSON has no NaN or infinity, and counts read better without ".0".
Json metrics_json(const Metrics& metrics) {
  Json json = Json::object();
  for (const auto& [name, number] : metrics) {
    if (!std::isfinite(number)) continue;
    const bool is_count = number == std::floor(number) && std::abs(number) < 0x1p53;
    json[name] = is_count ? Json(std::llround(number)) : Json(number);
  }
  return json;
}

Json declared_work(const Work& work) {
  Json json = Json::object();
  const Json all = work;
  for (const auto& field : all.items()) {
    if (field.value() != 0) json[field.key()] = field.value();
  }
  return json;
}

void write_unless_empty(Json& json, const char* name, Json value) {
  const bool is_empty = value.is_string() ? value.get_ref<std::string&>().empty() : value.empty();
  if (!is_empty) json[name] = std::move(value);
}

}  // namespace

std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json object_with_room(std::size_t fields) {
  Json json = Json::object();
  json.get_ref<Json::object_t&>().reserve(fields);
  return json;
}

void to_json(Json& json, const Value& value) {
  std::visit([&](const auto& held) { json = held; }, value.storage());
}

void from_json(const Json& json, Value& value) {
  if (json.is_number_integer()) {
    value = json.get<std::int64_t>();
  } else if (json.is_number()) {
    value = json.get<double>();
  } else if (json.is_boolean()) {
    value = json.get<bool>();
  } else {
    value = json.get<std::string>();
  }
}

void to_json(Json& json, const Params& params) {
  json = Json::object();
  for (const auto& [name, value] : params) json[name] = value;
}

void from_json(const Json& json, Params& params) {
  for (const auto& [name, value] : json.get_ref<const Json::object_t&>())
    params.set(name, value.get<Value>());
}

#define RANKSWEEP_REPORT_FIELDS                                                                 \
  status, message, check, wrong_elements, warnings, ranks, groups, work, algorithm, nccl_nodes, \
      outputs, batch, samples_us

void to_json(Json& json, const LaunchReport& value) {
  json = object_with_room(16);
  NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(RANKSWEEP_WRITE_FIELD, RANKSWEEP_REPORT_FIELDS))
  json["metrics"] = metrics_json(value.metrics);
}

void from_json(const Json& json, LaunchReport& value) {
  NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(RANKSWEEP_READ_FIELD, RANKSWEEP_REPORT_FIELDS, metrics))
}

void to_json(Json& json, const Row& row) {
  json = object_with_room(32);
  json["benchmark"] = row.benchmark;
  const std::string variant = row.variant.text();
  json["variant"] = variant;
  if (row.variant.is_library || variant.find_first_of(":@#") != std::string::npos)
    json["variant_id"] = row.variant;
  json["backend"] = row.backend;
  json["world_size"] = row.world_size;
  json["params"] = row.params;
  if (!row.config.empty()) json["config"] = row.config;
  write_unless_empty(json, "mode", row.mode);
  write_unless_empty(json, "cache", row.cache);
  if (row.is_part) json["part"] = true;
  if (row.is_alone) json["alone"] = true;
  json["status"] = row.status;
  json["message"] = row.message;
  json["check"] = row.check;
  write_field(json, "wrong_elements", row.wrong_elements);
  write_unless_empty(json, "latency_us", row.latency_us);
  write_field(json, "median_interval_us", row.median_interval_us);
  if (row.is_within_launch()) json["within_launch"] = true;
  write_unless_empty(json, "hosts", row.hosts);
  write_unless_empty(json, "ranks", row.ranks);
  write_field(json, "slowest_rank", row.slowest_rank);
  write_unless_empty(json, "groups", row.groups);
  write_unless_empty(json, "work", declared_work(row.work));
  write_unless_empty(json, "metrics", metrics_json(row.metrics));
  write_field(json, "speedup", row.speedup);
  write_field(json, "speedup_over_library", row.speedup_over_library);
  write_field(json, "unpaired_speedup", row.unpaired_speedup);
  write_unless_empty(json, "algorithm", row.algorithm);
  write_field(json, "nccl_nodes", row.nccl_nodes);
  write_field(json, "standing", row.standing);
  json["warnings"] = row.warnings;
  write_unless_empty(json, "outputs", row.outputs);
  write_unless_empty(json, "launches", row.launches);
}

void from_json(const Json& json, Row& value) {
  json.at("benchmark").get_to(value.benchmark);
  const auto variant = json.at("variant").get<std::string>();
  read_field(json, "variant_id", value.variant);
  // Older files lack the id, and people rename variants by hand.
  if (value.variant.text() != variant) value.variant = VariantId::from_text(variant);
  json.at("backend").get_to(value.backend);
  json.at("status").get_to(value.status);
  const Json& world_size = json.at("world_size");
  if (!world_size.is_number_integer() || world_size < 1 || world_size > INT32_MAX) {
    throw Error("bad world_size {}", dump(world_size));
  }
  world_size.get_to(value.world_size);
  read_field(json, "part", value.is_part);
  read_field(json, "alone", value.is_alone);
  NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(
      RANKSWEEP_READ_FIELD, params, config, mode, cache, message, check, wrong_elements, latency_us,
      median_interval_us, hosts, ranks, slowest_rank, groups, work, metrics, speedup,
      speedup_over_library, unpaired_speedup, algorithm, nccl_nodes, standing, warnings, outputs,
      launches))
}

}  // namespace ranksweep
