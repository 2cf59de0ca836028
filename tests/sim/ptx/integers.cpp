// Integer arithmetic, logic and bit manipulation.

#include <algorithm>

#include "tests/sim/ptx/decoders.hpp"
#include "tests/sim/ptx/lanewise.hpp"

namespace sim::ptx {
namespace {

template <class T>
constexpr U32 width = sizeof(T) * 8;

template <class T>
using Wide = std::conditional_t<sizeof(T) == 8,
                                std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>,
                                std::conditional_t<std::is_signed_v<T>, S64, U64>>;

template <class T>
U64 full_product(T a, T b) {
  return static_cast<U64>(Wide<T>{a} * b);
}

template <class T>
U64 high_product(T a, T b) {
  return static_cast<U64>(Wide<T>{a} * b >> width<T>);
}

U64 low_bits(U32 count) { return count >= 64 ? ~U64{0} : (U64{1} << count) - 1; }

// Division by zero is unspecified in PTX, and the host must not trap on it or on INT_MIN / -1.
template <class T>
U64 quotient(T a, T b) {
  if (b == 0) return ~U64{0};
  return std::is_signed_v<T> && b == static_cast<T>(-1) ? -to_bits(a) : to_bits(a / b);
}

template <class T>
U64 extract_field(T value, U8 start, U8 length) {
  if (length == 0) return 0;
  const U64 field = to_bits(value >> std::min<U32>(start, width<T> - 1));
  if constexpr (std::is_signed_v<T>) {
    const U32 spare = 64 - std::min<U32>(length, 64);
    return to_bits(static_cast<S64>(field << spare) >> spare);
  }
  return start < width<T> ? field & low_bits(length) : 0;
}

U64 insert_field(U64 field, U64 base, U8 start, U8 length) {
  if (start >= 64) return base;
  const U64 mask = low_bits(length) << start;
  return (base & ~mask) | (field << start & mask);
}

U32 permute_bytes(U32 low, U32 high, U32 selectors) {
  const U64 bytes = U64{high} << 32 | low;
  U32 result = 0;
  for (U32 i = 0; i < 4; ++i) {
    const U32 selector = selectors >> 4 * i;
    U32 byte = bytes >> 8 * (selector & 7) & 0xff;
    if ((selector & 8) != 0) byte = byte >= 0x80 ? 0xff : 0;
    result |= byte << 8 * i;
  }
  return result;
}

U32 look_up_logic(U32 a, U32 b, U32 c, U32 table) {
  U32 result = 0;
  for (U32 row = 0; row < 8; ++row) {
    if ((table >> row & 1) == 0) continue;
    result |= ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c);
  }
  return result;
}

U64 reverse_bits(U64 value, U32 bits) {
  U64 reversed = 0;
  for (U32 i = 0; i < bits; ++i) reversed = reversed << 1 | (value >> i & 1);
  return reversed;
}

U64 funnel(U32 low, U32 high) { return U64{high} << 32 | low; }

// The low bits of these results do not depend on the width or signedness of the type.
Handler untyped_handler(const std::string& name) {
  if (name == "add") return lanewise([](U64 a, U64 b) { return a + b; });
  if (name == "sub") return lanewise([](U64 a, U64 b) { return a - b; });
  if (name == "mul.lo") return lanewise([](U64 a, U64 b) { return a * b; });
  if (name == "mad.lo") return lanewise([](U64 a, U64 b, U64 c) { return a * b + c; });
  if (name == "neg") return lanewise([](U64 a) { return -a; });
  if (name == "and") return lanewise([](U64 a, U64 b) { return a & b; });
  if (name == "or") return lanewise([](U64 a, U64 b) { return a | b; });
  if (name == "xor") return lanewise([](U64 a, U64 b) { return a ^ b; });
  if (name == "not") return lanewise([](U64 a) { return ~a; });
  if (name == "shl") return lanewise([](U64 a, U32 n) { return n < 64 ? a << n : 0; });
  if (name == "bfi") {
    return lanewise([](U64 a, U64 b, U8 at, U8 n) { return insert_field(a, b, at, n); });
  }
  if (name == "prmt") return lanewise([](U32 a, U32 b, U32 c) { return permute_bytes(a, b, c); });
  if (name == "lop3") {
    return lanewise([](U32 a, U32 b, U32 c, U32 table) { return look_up_logic(a, b, c, table); });
  }
  if (name == "shf.l.wrap") {
    return lanewise([](U32 a, U32 b, U32 n) { return funnel(a, b) << (n & 31) >> 32; });
  }
  if (name == "shf.r.wrap") {
    return lanewise([](U32 a, U32 b, U32 n) { return funnel(a, b) >> (n & 31); });
  }
  if (name == "shf.l.clamp") {
    return lanewise([](U32 a, U32 b, U32 n) { return funnel(a, b) << std::min(n, 32U) >> 32; });
  }
  if (name == "shf.r.clamp") {
    return lanewise([](U32 a, U32 b, U32 n) { return funnel(a, b) >> std::min(n, 32U); });
  }
  return nullptr;
}

template <class T>
Handler bit_count_handler(const std::string& name) {
  if (name == "popc") return lanewise([](T a) { return std::popcount(a); });
  if (name == "clz") return lanewise([](T a) { return std::countl_zero(a); });
  if (name == "brev") return lanewise([](T a) { return reverse_bits(a, width<T>); });
  if (name == "bfind") return lanewise([](T a) { return static_cast<int>(std::bit_width(a)) - 1; });
  if (name == "bfind.shiftamt") {
    return lanewise([](T a) { return a == 0 ? -1 : std::countl_zero(a); });
  }
  return nullptr;
}

template <class T>
Handler typed_handler(const std::string& name) {
  if (name == "mul.wide") return lanewise([](T a, T b) { return full_product(a, b); });
  if (name == "mad.wide") return lanewise([](T a, T b, U64 c) { return full_product(a, b) + c; });
  if (name == "mul.hi") return lanewise([](T a, T b) { return high_product(a, b); });
  if (name == "mad.hi") return lanewise([](T a, T b, U64 c) { return high_product(a, b) + c; });
  if (name == "div") return lanewise([](T a, T b) { return quotient(a, b); });
  if (name == "rem") {
    return lanewise([](T a, T b) { return to_bits(a) - quotient(a, b) * to_bits(b); });
  }
  if (name == "min") return lanewise([](T a, T b) { return a < b ? a : b; });
  if (name == "max") return lanewise([](T a, T b) { return a > b ? a : b; });
  if (name == "bfe") return lanewise([](T a, U8 at, U8 n) { return extract_field(a, at, n); });
  if constexpr (std::is_signed_v<T>) {
    if (name == "abs") return lanewise([](T a) { return a < 0 ? -to_bits(a) : to_bits(a); });
    if (name == "shr") return lanewise([](T a, U32 n) { return S64{a} >> std::min(n, 63U); });
    return nullptr;
  } else {
    if (name == "shr") return lanewise([](T a, U32 n) { return n < 64 ? U64{a} >> n : 0; });
    return bit_count_handler<T>(name);
  }
}

Handler integer_handler(const std::string& name, const Type& type) {
  if (const Handler untyped = untyped_handler(name)) return untyped;
  return for_integer(type, [&]<class T>(T) -> Handler {
    // PTX has no arithmetic on bytes.
    if constexpr (sizeof(T) > 1) return typed_handler<T>(name);
    return nullptr;
  });
}

// Operands: sum, carry out, a, b, carry in. The mode is the sign of b and of the carry.
void add_with_carry(Warp& warp, const Instruction& instruction) {
  const U64 mask = low_bits(static_cast<U32>(instruction.type.bits));
  const auto& operands = instruction.operands;
  warp.for_each_lane([&](unsigned lane) {
    const auto value = [&](std::size_t i) {
      return __int128_t{warp.source(operands[i])[lane] & mask};
    };
    const __int128_t sum = value(2) + instruction.mode * (value(3) + value(4));
    warp.result(operands[0])[lane] = static_cast<U64>(sum);
    warp.result(operands[1])[lane] = static_cast<U64>(sum >> instruction.type.bits) & 1;
  });
}

bool decode_carry(Statement& statement, Builder& builder) {
  const std::string& opcode = statement.opcode;
  const bool carry_in = opcode == "addc" || opcode == "subc" || opcode == "madc";
  const bool carry_out = statement.take("cc");
  if (!carry_in && !carry_out) return false;
  const auto operands = builder.operands(statement);
  Operand first = operands.at(1);
  if (opcode.starts_with("mad")) {
    const auto product = "mul." + statement.take_any({"lo", "hi"});
    first = builder.compute(integer_handler(product, statement.type()), {first, operands.at(2)});
  }
  builder
      .emit(add_with_carry, {operands[0], carry_out ? builder.carry() : sink, first,
                             operands.back(), carry_in ? builder.carry() : builder.constant(0)})
      .mode = opcode.starts_with("sub") ? -1 : 1;
  return true;
}

}  // namespace

bool decode_integer(Statement& statement, Builder& builder) {
  if (statement.types.empty() || statement.type().is_real()) return false;
  if (decode_carry(statement, builder)) return true;
  const Handler handler = integer_handler(statement.take_name(), statement.type());
  if (handler != nullptr) builder.emit(handler, builder.operands(statement));
  return handler != nullptr;
}

}  // namespace sim::ptx
