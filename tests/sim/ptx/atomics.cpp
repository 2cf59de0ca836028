// atom and red. They are atomic on the host too, since other processes share the memory.

#include <atomic>

#include "tests/sim/ptx/accessor.hpp"
#include "tests/sim/ptx/decoders.hpp"
#include "tests/sim/ptx/lanewise.hpp"

namespace sim::ptx {
namespace {

enum class Update { add, min, max, bit_and, bit_or, bit_xor, inc, dec, exch, cas };
constexpr std::array update_names{"add", "min", "max", "and",  "or",
                                  "xor", "inc", "dec", "exch", "cas"};

U64 add_reals(const Type& type, U64 a, U64 b) {
  if (type.bits == 64) return to_bits(from_bits<double>(a) + from_bits<double>(b));
  if (type.bits == 32) return to_bits(from_bits<float>(a) + from_bits<float>(b));
  const auto half = [&](int shift) {
    const NarrowFloat& format = *type.narrow;
    return U64{format.encode(format.decode(a >> shift) + format.decode(b >> shift))} << shift;
  };
  return half(0) | half(16);
}

template <class T>
T updated(const Instruction& instruction, T old, T a, T b) {
  using Signed = std::make_signed_t<T>;
  const Type& type = instruction.type;
  const bool below = type.is_signed() ? static_cast<Signed>(a) < static_cast<Signed>(old) : a < old;
  switch (static_cast<Update>(instruction.mode)) {
    case Update::add:
      return static_cast<T>(type.is_real() ? add_reals(type, old, a) : U64{old} + a);
    case Update::min: return below ? a : old;
    case Update::max: return below ? old : a;
    case Update::bit_and: return old & a;
    case Update::bit_or: return old | a;
    case Update::bit_xor: return old ^ a;
    case Update::inc: return old >= a ? T{0} : static_cast<T>(old + 1);
    case Update::dec: return old == 0 || old > a ? a : static_cast<T>(old - 1);
    case Update::exch: return a;
    default: return old == a ? b : old;
  }
}

// Operands: old value, address, and one or two arguments.
template <class T>
void update_atomically(Warp& warp, const Instruction& instruction) {
  const auto& operands = instruction.operands;
  Accessor memory(warp, instruction, operands[1], Access::load);
  bool changed = false;
  U64 address = 0;
  warp.for_each_lane([&](unsigned lane) {
    address = memory.address(lane);
    const std::atomic_ref cell(*reinterpret_cast<T*>(memory.at(lane, sizeof(T))));
    const auto a = from_bits<T>(warp.source(operands[2])[lane]);
    const auto b = from_bits<T>(warp.source(operands[3])[lane]);
    T old = cell.load();
    T value = updated(instruction, old, a, b);
    while (!cell.compare_exchange_weak(old, value)) value = updated(instruction, old, a, b);
    changed |= value != old;
    warp.result(operands[0])[lane] = old;
  });
  // An update that changes nothing is how a lock or a counter is polled.
  if (changed) {
    warp.progressed = true;
  } else if (instruction.polls) {
    warp.note_poll(instruction, address);
  }
}

}  // namespace

bool decode_atomic(Statement& statement, Builder& builder) {
  if (statement.opcode != "atom" && statement.opcode != "red") return false;
  auto& texts = statement.operands;
  if (statement.opcode == "red") texts.insert(texts.begin(), {"_"});
  const bool shared = take_memory_modifiers(statement);
  statement.take("noftz");
  const auto name = std::find_if(update_names.begin(), update_names.end(),
                                 [&](const char* choice) { return statement.take(choice); });
  if (name == update_names.end()) return false;
  const auto update = static_cast<Update>(name - update_names.begin());
  const Address address = parse_address(builder, texts.at(1).at(0));
  const auto bytes = statement.type().bytes();
  Instruction& instruction =
      builder.emit(bytes == 8   ? update_atomically<U64>
                   : bytes == 4 ? update_atomically<U32>
                                : update_atomically<U16>,
                   {builder.operand(texts[0].at(0)), address.base,
                    builder.operand(texts.at(2).at(0)), builder.operand(texts.back().at(0))});
  instruction.offset = address.offset;
  instruction.shared = shared;
  instruction.mode = static_cast<int>(update);
  instruction.polls = statement.opcode == "atom" && update != Update::min && update != Update::max;
  return true;
}

}  // namespace sim::ptx
