#pragma once

#include <array>
#include <string_view>

#include <ranksweep/case.hpp>
#include <ranksweep/collective.hpp>
#include <ranksweep/memory_kind.hpp>

#include "core/text.hpp"

namespace ranksweep {

/// Specialised for each enumeration that is read or written as text: `what` it is called in
/// messages, and `all` its names in the order of its values.
template <typename Enum>
struct Names;

template <typename... Text>
constexpr auto name_list(Text... names) {
  return std::array{std::string_view(names)...};
}

template <typename Enum>
std::string_view name_of(Enum value) {
  return Names<Enum>::all.at(static_cast<std::size_t>(value));
}

template <typename Enum>
Enum parse_name(std::string_view text) {
  return static_cast<Enum>(index_of_name(Names<Enum>::what, text, Names<Enum>::all));
}

template <>
struct Names<Backend> {
  static constexpr auto what = "back end";
  static constexpr auto all = name_list("cuda", "host");
};

template <>
struct Names<DataType> {
  static constexpr auto what = "data type";
  static constexpr auto all = name_list("bf16", "fp16", "fp32", "fp64", "int8", "uint8", "int32",
                                        "uint32", "int64", "uint64", "fp8e4m3", "fp8e5m2");
};

template <>
struct Names<Op> {
  static constexpr auto what = "operator";
  static constexpr auto all = name_list("sum", "prod", "min", "max", "avg");
};

template <>
struct Names<MemoryKind> {
  static constexpr auto what = "kind of memory";
  static constexpr auto all = name_list("local", "peer", "library", "registered", "window");
};

template <>
struct Names<Collective> {
  static constexpr auto what = "collective";
  static constexpr auto all = name_list("all_reduce", "all_gather", "reduce_scatter", "broadcast",
                                        "reduce", "alltoall", "gather", "scatter", "sendrecv");
};

}  // namespace ranksweep
