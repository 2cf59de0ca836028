#pragma once

#include <bit>
#include <type_traits>
#include <utility>

#include "tests/sim/ptx/warp.hpp"

// Turns a lambda on plain values into the handler that applies it to every active lane.
namespace sim::ptx {

using U8 = std::uint8_t;
using U16 = std::uint16_t;
using U32 = std::uint32_t;
using U64 = std::uint64_t;
using S8 = std::int8_t;
using S16 = std::int16_t;
using S32 = std::int32_t;
using S64 = std::int64_t;

template <class T>
T from_bits(U64 bits) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(static_cast<U32>(bits));
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<double>(bits);
  } else if constexpr (std::is_same_v<T, bool>) {
    return (bits & 1) != 0;
  } else {
    return static_cast<T>(bits);
  }
}

// Signed values are extended, since a load or conversion may target a wider register.
template <class T>
U64 to_bits(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<std::conditional_t<sizeof(T) == 4, U32, U64>>(value);
  } else {
    return static_cast<U64>(value);
  }
}

template <class Function, class... Arguments, std::size_t... Index>
void apply_to_lanes(Warp& warp, const Instruction& instruction, std::index_sequence<Index...>) {
  const U64* const sources[] = {warp.source(instruction.operands[Index + 1]).data()...};
  warp.write(instruction.operands[0], [&](unsigned lane) {
    return to_bits(Function{}(from_bits<Arguments>(sources[Index][lane])...));
  });
}

template <class Function, class Result, class... Arguments>
Handler handler_for(Result (Function::*)(Arguments...) const) {
  return [](Warp& warp, const Instruction& instruction) {
    apply_to_lanes<Function, Arguments...>(warp, instruction,
                                           std::index_sequence_for<Arguments...>{});
  };
}

template <class Function>
Handler lanewise(Function) {
  return handler_for(&Function::operator());
}

inline Handler copy_handler() {
  return lanewise([](U64 a) { return a; });
}

// Calls `choose` with a value of the C++ integer type that matches the PTX type.
template <class Choose>
Handler for_integer(const Type& type, const Choose& choose) {
  switch (type.bits) {
    case 8: return type.is_signed() ? choose(S8{}) : choose(U8{});
    case 16: return type.is_signed() ? choose(S16{}) : choose(U16{});
    case 32: return type.is_signed() ? choose(S32{}) : choose(U32{});
    default: return type.is_signed() ? choose(S64{}) : choose(U64{});
  }
}

}  // namespace sim::ptx
