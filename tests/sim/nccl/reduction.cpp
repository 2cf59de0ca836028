#include "tests/sim/nccl/reduction.hpp"

#include <cstring>
#include <type_traits>

#include "tests/sim/device/narrow_float.hpp"
#include "tests/sim/nccl/error.hpp"
#include "tests/sim/nccl/fp8_types.hpp"

namespace sim::nccl {
namespace {

// How an element is stored, and the wider type in which it is computed.
template <class T, class Computed>
struct Plain {
  using Stored = T;
  static Computed load(T stored) { return static_cast<Computed>(stored); }
  static T store(Computed value) { return static_cast<T>(value); }
};

template <class T, const NarrowFloat& Format>
struct Narrow {
  using Stored = T;
  static double load(T stored) { return Format.decode(stored); }
  static T store(double value) { return static_cast<T>(Format.encode(value, sizeof(T) == 1)); }
};

template <class Value>
Value combine(ncclRedOp_t op, Value a, Value b) {
  if (op == ncclMin) return b < a ? b : a;
  if (op == ncclMax) return b > a ? b : a;
  // Integers wrap around.
  using Wrapping = std::conditional_t<std::is_integral_v<Value>, std::uint64_t, Value>;
  const auto x = static_cast<Wrapping>(a), y = static_cast<Wrapping>(b);
  return static_cast<Value>(op == ncclProd ? x * y : x + y);
}

// A floating-point average scales each input first; an integer one divides the sum.
template <class Element>
void reduce_as(ncclRedOp_t op, const std::vector<Bytes>& parts, Bytes result) {
  using Stored = typename Element::Stored;
  using Value = decltype(Element::load({}));
  const auto rounded = [](Value value) { return Element::load(Element::store(value)); };
  const auto ranks = static_cast<Value>(parts.size());
  const bool prescale = op == ncclAvg && !std::is_integral_v<Value>;
  const Value scale = rounded(1 / ranks);
  for (std::size_t at = 0; at < result.size(); at += sizeof(Stored)) {
    Stored total{};
    for (std::size_t rank = 0; rank < parts.size(); ++rank) {
      Stored next;
      std::memcpy(&next, &parts[rank][at], sizeof next);
      if (prescale) next = Element::store(Element::load(next) * scale);
      total =
          rank == 0 ? next : Element::store(combine(op, Element::load(total), Element::load(next)));
    }
    if (op == ncclAvg && !prescale) total = Element::store(Element::load(total) / ranks);
    std::memcpy(&result[at], &total, sizeof total);
  }
}

template <class Visit>
auto visit_element(ncclDataType_t type, const Visit& visit) {
  switch (static_cast<int>(type)) {
    case ncclInt8: return visit(Plain<std::int8_t, std::int64_t>{});
    case ncclUint8: return visit(Plain<std::uint8_t, std::uint64_t>{});
    case ncclInt32: return visit(Plain<std::int32_t, std::int64_t>{});
    case ncclUint32: return visit(Plain<std::uint32_t, std::uint64_t>{});
    case ncclInt64: return visit(Plain<std::int64_t, std::int64_t>{});
    case ncclUint64: return visit(Plain<std::uint64_t, std::uint64_t>{});
    case ncclFloat16: return visit(Narrow<std::uint16_t, fp16>{});
    case ncclFloat32: return visit(Plain<float, float>{});
    case ncclFloat64: return visit(Plain<double, double>{});
    case ncclBfloat16: return visit(Narrow<std::uint16_t, bf16>{});
    case nccl_e4m3: return visit(Narrow<std::uint8_t, fp8e4m3>{});
    case nccl_e5m2: return visit(Narrow<std::uint8_t, fp8e5m2>{});
    default: throw Error(ncclInvalidArgument, "invalid data type");
  }
}

}  // namespace

std::size_t element_bytes(ncclDataType_t type) {
  return visit_element(type,
                       []<class Element>(Element) { return sizeof(typename Element::Stored); });
}

void reduce_parts(const Signature& signature, const std::vector<Bytes>& parts, Bytes result) {
  visit_element(signature.type,
                [&]<class Element>(Element) { reduce_as<Element>(signature.op, parts, result); });
}

}  // namespace sim::nccl
