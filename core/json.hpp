#pragma once

#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "core/names.hpp"
#include "core/results.hpp"

namespace ranksweep {

/// Keeps fields in the order they were written, for people who read the files.
using Json = nlohmann::ordered_json;

/// One line. Bytes that are not UTF-8, as a crashing rank may print, become U+FFFD.
std::string dump(const Json& json);

/// An ordered object copies all that it holds whenever it grows.
Json object_with_room(std::size_t fields);

template <typename Enum, typename = decltype(Names<Enum>::all)>
void to_json(Json& json, Enum value) {
  json = name_of(value);
}

template <typename Enum, typename = decltype(Names<Enum>::all)>
void from_json(const Json& json, Enum& value) {
  value = parse_name<Enum>(json.get<std::string>());
}

void to_json(Json& json, const Value& value);
void from_json(const Json& json, Value& value);
void to_json(Json& json, const Params& params);
void from_json(const Json& json, Params& params);
void to_json(Json& json, const LaunchReport& value);
void from_json(const Json& json, LaunchReport& value);
void to_json(Json& json, const Row& row);
void from_json(const Json& json, Row& row);

/// Writes a field unless it holds nothing, and reads one if it is there.
template <typename T>
void write_field(Json& json, const char* name, const T& value) {
  if constexpr (requires { value.has_value(); }) {
    if (value) json[name] = *value;
  } else {
    json[name] = value;
  }
}

template <typename T>
void read_field(const Json& json, const char* name, T& value) {
  const auto found = json.find(name);
  if (found == json.end() || found->is_null()) return;
  if constexpr (requires { value.has_value(); }) {
    value = found->template get<typename T::value_type>();
  } else {
    found->get_to(value);
  }
}

}  // namespace ranksweep

#define RANKSWEEP_WRITE_FIELD(field) ::ranksweep::write_field(json, #field, value.field);
#define RANKSWEEP_READ_FIELD(field) ::ranksweep::read_field(json, #field, value.field);

/// Converts a struct to and from an object with the listed fields. The library's own macro knows
/// neither ordered objects nor optional fields.
#define RANKSWEEP_JSON_FIELDS(Type, ...)                                          \
  inline void to_json(::ranksweep::Json& json, const Type& value) {               \
    json = ::ranksweep::object_with_room(6);                                      \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(RANKSWEEP_WRITE_FIELD, __VA_ARGS__)) \
  }                                                                               \
  inline void from_json(const ::ranksweep::Json& json, Type& value) {             \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(RANKSWEEP_READ_FIELD, __VA_ARGS__))  \
  }

/// `RANKSWEEP_JSON_FIELDS` for a struct that is sent to another process, where a field that is not
/// listed would silently get its default. Here the structured binding then fails to compile.
#define RANKSWEEP_MESSAGE_FIELDS(Type, ...)             \
  RANKSWEEP_JSON_FIELDS(Type, __VA_ARGS__)              \
  inline void every_field_must_be_listed(Type& value) { \
    [[maybe_unused]] auto& [__VA_ARGS__] = value;       \
  }

namespace ranksweep {

RANKSWEEP_MESSAGE_FIELDS(VariantId, name, tunables, label, copy, is_library)
RANKSWEEP_JSON_FIELDS(RankPlacement, world_size, rank, host, device, pci_address, cpus, pid, gpu,
                      node)
RANKSWEEP_JSON_FIELDS(Environment, hosts, devices, versions, variables, command, ranks)
RANKSWEEP_JSON_FIELDS(RankTimes, rank, host, median_us, min_us, max_us)
RANKSWEEP_JSON_FIELDS(GroupTimes, group, ranks, median_us, min_us, max_us)
RANKSWEEP_JSON_FIELDS(Warning, code, message)
RANKSWEEP_JSON_FIELDS(Work, bytes, bus_factor, memory_bytes, flops, tokens, elements)

}  // namespace ranksweep
