#pragma once

#include "core/json.hpp"

/// `RANKSWEEP_JSON_FIELDS` for a struct that is sent to another process, where a field that is not
/// listed would silently get its default. Here the structured binding then fails to compile.
#define RANKSWEEP_MESSAGE_FIELDS(Type, ...)             \
  RANKSWEEP_JSON_FIELDS(Type, __VA_ARGS__)              \
  inline void every_field_must_be_listed(Type& value) { \
    [[maybe_unused]] auto& [__VA_ARGS__] = value;       \
  }
