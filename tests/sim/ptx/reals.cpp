// Floating-point arithmetic. Approximate instructions get the host's accurate result, and .ftz
// keeps subnormal numbers.

#include <cfenv>
#include <cmath>

#include "tests/sim/ptx/decoders.hpp"
#include "tests/sim/ptx/lanewise.hpp"

namespace sim::ptx {
namespace {

template <class T>
Handler real_handler(const std::string& name) {
  if (name == "add") return lanewise([](T a, T b) { return a + b; });
  if (name == "sub") return lanewise([](T a, T b) { return a - b; });
  if (name == "mul") return lanewise([](T a, T b) { return a * b; });
  if (name == "div") return lanewise([](T a, T b) { return a / b; });
  if (name == "fma" || name == "mad") {
    return lanewise([](T a, T b, T c) { return std::fma(a, b, c); });
  }
  if (name == "neg") return lanewise([](T a) { return -a; });
  if (name == "abs") return lanewise([](T a) { return std::fabs(a); });
  if (name == "min") return lanewise([](T a, T b) { return std::fmin(a, b); });
  if (name == "max") return lanewise([](T a, T b) { return std::fmax(a, b); });
  if (name == "min.NaN") return lanewise([](T a, T b) { return a < b || std::isnan(a) ? a : b; });
  if (name == "max.NaN") return lanewise([](T a, T b) { return a > b || std::isnan(a) ? a : b; });
  if (name == "copysign") return lanewise([](T sign, T a) { return std::copysign(a, sign); });
  if (name == "rcp") return lanewise([](T a) { return 1 / a; });
  if (name == "sqrt") return lanewise([](T a) { return std::sqrt(a); });
  if (name == "rsqrt") return lanewise([](T a) { return 1 / std::sqrt(a); });
  if (name == "ex2") return lanewise([](T a) { return std::exp2(a); });
  if (name == "lg2") return lanewise([](T a) { return std::log2(a); });
  if (name == "sin") return lanewise([](T a) { return std::sin(a); });
  if (name == "cos") return lanewise([](T a) { return std::cos(a); });
  if (name == "tanh") return lanewise([](T a) { return std::tanh(a); });
  if (name == "testp.finite") return lanewise([](T a) { return std::isfinite(a); });
  if (name == "testp.infinite") return lanewise([](T a) { return std::isinf(a); });
  if (name == "testp.notanumber") return lanewise([](T a) { return std::isnan(a); });
  return nullptr;
}

void run_rounded(Warp& warp, const Instruction& instruction) {
  std::fesetround(instruction.mode);
  instruction.inner(warp, instruction);
  std::fesetround(FE_TONEAREST);
}

void emit_through_double(Builder& builder, Handler handler, const std::vector<Operand>& operands,
                         const Type& type, const std::string& clamp) {
  std::array<Operand, 2> halves{operands[0], sink};
  if (type.packed) halves = {builder.temporary(), builder.temporary()};
  for (int half = 0; half < (type.packed ? 2 : 1); ++half) {
    std::vector<Operand> sources;
    for (std::size_t i = 1; i < operands.size(); ++i) {
      sources.push_back(widen(builder, operands[i], type, half));
    }
    const Operand value = clamp_real(builder, builder.compute(handler, sources), clamp);
    emit_narrow(builder, halves[static_cast<std::size_t>(half)], value, type);
  }
  if (type.packed) emit_pack(builder, operands[0], halves[0], halves[1], type.bits);
}

}  // namespace

void set_rounding(Instruction& instruction, int rounding) {
  if (rounding == FE_TONEAREST) return;
  instruction.inner = std::exchange(instruction.run, run_rounded);
  instruction.mode = rounding;
}

Operand clamp_real(Builder& builder, Operand value, const std::string& modifier) {
  if (modifier == "sat") {
    return builder.compute(lanewise([](double a) { return a > 0 ? std::min(a, 1.0) : 0.0; }),
                           {value});
  }
  if (modifier != "relu") return value;
  return builder.compute(lanewise([](double a) { return a < 0 ? 0.0 : a; }), {value});
}

bool decode_real(Statement& statement, Builder& builder) {
  const Type type = statement.type();
  if (!type.is_real()) return false;
  statement.take_any({"ftz", "approx", "full"});
  const int rounding = statement.take_rounding();
  const auto clamp = statement.take_any({"sat", "relu"});
  const auto name = statement.take_name();
  const Handler handler = type.bits == 32 ? real_handler<float>(name) : real_handler<double>(name);
  if (handler == nullptr) return false;
  const auto operands = builder.operands(statement);
  if (type.narrow != nullptr) {
    emit_through_double(builder, handler, operands, type, clamp);
    return true;
  }
  set_rounding(builder.emit(handler, operands), rounding);
  if (!clamp.empty()) {
    const Operand clamped = clamp_real(builder, widen(builder, operands[0], type), clamp);
    emit_narrow(builder, operands[0], clamped, type);
  }
  return true;
}

}  // namespace sim::ptx
