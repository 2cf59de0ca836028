// cvt. Integers pass through 64 bits and floats through a double, so each type needs one way in
// and one way out.

#include <cmath>
#include <limits>

#include "tests/sim/ptx/decoders.hpp"
#include "tests/sim/ptx/lanewise.hpp"

namespace sim::ptx {
namespace {

// The mode is the half to read.
void decode_narrow(Warp& warp, const Instruction& instruction) {
  const NarrowFloat format = *instruction.type.narrow;
  const Row& codes = warp.source(instruction.operands[1]);
  const int shift = instruction.mode * format.bits;
  warp.write(instruction.operands[0],
             [&](unsigned lane) { return to_bits(format.decode(codes[lane] >> shift)); });
}

// The mode is the rounding.
template <bool Saturate>
void encode_narrow(Warp& warp, const Instruction& instruction) {
  const NarrowFloat format = *instruction.type.narrow;
  const Row& values = warp.source(instruction.operands[1]);
  warp.write(instruction.operands[0], [&](unsigned lane) {
    return format.encode(from_bits<double>(values[lane]), Saturate, instruction.mode);
  });
}

Handler extension(const Type& type) {
  return for_integer(type, []<class T>(T) { return lanewise([](T a) { return a; }); });
}

template <class T, class From>
T saturate_to(From value) {
  using Limits = std::numeric_limits<T>;
  if (value >= static_cast<From>(Limits::max())) return Limits::max();
  if (value > static_cast<From>(Limits::min())) return static_cast<T>(value);
  return value < 0 ? Limits::min() : 0;  // NaN gives zero
}

Handler integer_saturation(const Type& to, bool from_signed) {
  return for_integer(to, [&]<class T>(T) {
    return from_signed ? lanewise([](S64 a) { return saturate_to<T>(__int128_t{a}); })
                       : lanewise([](U64 a) { return saturate_to<T>(__int128_t{a}); });
  });
}

template <class Real>
Handler integer_to_real(bool from_signed) {
  return from_signed ? lanewise([](S64 a) { return static_cast<Real>(a); })
                     : lanewise([](U64 a) { return static_cast<Real>(a); });
}

void convert_integer(Statement& statement, Builder& builder, Operand result, Operand source) {
  const Type to = statement.types[0], from = statement.types[1];
  const bool saturate = statement.take("sat");
  if (!to.is_real() && !saturate) {
    builder.emit(extension(to.bits <= from.bits ? to : from), {result, source});
    return;
  }
  const Operand value = builder.compute(extension(from), {source});
  const int rounding = statement.take_rounding();
  if (!to.is_real()) {
    builder.emit(integer_saturation(to, from.is_signed()), {result, value});
    return;
  }
  if (saturate) refuse(statement.text);
  const Handler convert = to.bits == 32 ? integer_to_real<float>(from.is_signed())
                                        : integer_to_real<double>(from.is_signed());
  set_rounding(builder.emit(convert, {result, value}), rounding);
  if (to.narrow != nullptr) emit_narrow(builder, result, result, to, false, rounding);
}

Handler take_integer_rounding(Statement& statement) {
  const auto mode = statement.take_any({"rni", "rzi", "rmi", "rpi"});
  if (mode == "rni") return lanewise([](double a) { return std::nearbyint(a); });
  if (mode == "rzi") return lanewise([](double a) { return std::trunc(a); });
  if (mode == "rmi") return lanewise([](double a) { return std::floor(a); });
  if (mode == "rpi") return lanewise([](double a) { return std::ceil(a); });
  return nullptr;
}

void convert_real(Statement& statement, Builder& builder, const std::vector<Operand>& operands) {
  const Type to = statement.types[0], from = statement.types[1];
  const int rounding = statement.take_rounding();
  const Handler to_whole = take_integer_rounding(statement);
  const auto clamp = statement.take_any({"sat", "relu"});
  const bool finite = to.narrow != nullptr && statement.take("satfinite");
  const auto convert = [&](Operand result, Operand source, int half) {
    Operand value = widen(builder, source, from, half);
    if (to_whole != nullptr) value = builder.compute(to_whole, {value});
    if (to.is_real()) {
      emit_narrow(builder, result, clamp_real(builder, value, clamp), to, finite, rounding);
      return;
    }
    const Handler to_integer = for_integer(
        to, []<class T>(T) { return lanewise([](double a) { return saturate_to<T>(a); }); });
    builder.emit(to_integer, {result, value});
  };
  if (!to.packed) {
    convert(operands[0], operands[1], 0);
    return;
  }
  // Of two separate sources, the first becomes the upper half.
  const Operand low = builder.temporary(), high = builder.temporary();
  convert(low, operands.back(), 0);
  convert(high, operands[1], from.packed ? 1 : 0);
  emit_pack(builder, operands[0], low, high, to.bits);
}

}  // namespace

Operand widen(Builder& builder, Operand value, const Type& type, int half) {
  if (type.bits == 64) return value;
  if (type.bits == 32) return builder.compute(lanewise([](float a) { return double{a}; }), {value});
  Instruction& instruction = builder.emit(decode_narrow, {builder.temporary(), value});
  instruction.type = type;
  instruction.mode = half;
  return instruction.operands[0];
}

void emit_narrow(Builder& builder, Operand result, Operand value, const Type& type, bool saturate,
                 int rounding) {
  if (type.narrow == nullptr) {
    const Handler to_float = lanewise([](double a) { return static_cast<float>(a); });
    set_rounding(builder.emit(type.bits == 32 ? to_float : copy_handler(), {result, value}),
                 rounding);
    return;
  }
  Instruction& instruction =
      builder.emit(saturate ? encode_narrow<true> : encode_narrow<false>, {result, value});
  instruction.type = type;
  instruction.mode = rounding;
}

bool decode_conversion(Statement& statement, Builder& builder) {
  if (statement.opcode != "cvt" || statement.types.size() != 2) return false;
  statement.take("ftz");
  const auto operands = builder.operands(statement);
  if (statement.types[1].is_real()) {
    convert_real(statement, builder, operands);
  } else {
    convert_integer(statement, builder, operands.at(0), operands.at(1));
  }
  return true;
}

}  // namespace sim::ptx
