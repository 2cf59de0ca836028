#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/sim/device/narrow_float.hpp"

// The syntax of PTX. It has been through ptxas, so it is taken to be well formed.
namespace sim::ptx {

struct Type {
  enum Kind { unsigned_integer, signed_integer, real } kind = unsigned_integer;
  int bits = 0;  // of one element
  const NarrowFloat* narrow = nullptr;
  bool packed = false;  // two elements to a register

  bool is_signed() const { return kind == signed_integer; }
  bool is_real() const { return kind == real; }
  std::size_t bytes() const { return static_cast<std::size_t>(bits) / (packed ? 4 : 8); }
};

struct Variable {
  std::string space;
  std::string name;
  Type type;
  std::size_t bytes = 0;  // zero for dynamic shared memory
  std::size_t alignment = 1;
  std::vector<std::string> initial;
};

struct Extent {
  std::uint64_t x, y, z;

  bool operator==(const Extent&) const = default;
  std::uint64_t volume() const { return x * y * z; }
  std::uint64_t along(int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  std::uint64_t coordinate(std::uint64_t index, int axis) const {
    if (axis == 0) return index < x ? index : index % x;
    return axis == 1 ? index / x % y : index / x / y;
  }
};

// What a kernel's directives demand of its launches.
struct Bounds {
  std::uint64_t max_threads = 0;
  std::uint64_t max_cluster = UINT64_MAX;
  std::optional<Extent> cluster;
  bool needs_clusters = false;
};

struct Routine {
  std::string name;
  bool entry = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  Bounds bounds;
  // Each is "{", "}", "label:", or a directive or instruction without its semicolon.
  std::vector<std::string> statements;
};

struct Source {
  std::string target;
  std::vector<Variable> variables;
  std::vector<Routine> routines;
};

Source parse(std::string_view text);
Variable parse_variable(std::string_view declaration);
std::optional<Type> parse_type(std::string_view name);
// The type matters only to decimal fractions.
std::optional<std::uint64_t> parse_literal(const std::string& text, const Type& type);
std::vector<std::byte> initial_bytes(const Variable& variable);

[[noreturn]] void refuse(const std::string& what);

}  // namespace sim::ptx
