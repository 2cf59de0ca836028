#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace ranksweep {

/// Element types. The numbers are fixed: kernels receive them (ranksweep/device/element.h).
enum class DataType : int {
  bf16,
  fp16,
  fp32,
  fp64,
  int8,
  uint8,
  int32,
  uint32,
  int64,
  uint64,
  fp8e4m3,
  fp8e5m2
};

/// Reduction operators. The numbers are fixed too.
enum class Op : int { sum, prod, min, max, avg };

std::size_t size_of(DataType type);
bool is_floating(DataType type);

/// Twice the largest relative error of one rounding to `type`; 0 for integers.
double epsilon(DataType type);

std::string_view to_string(DataType type);
std::string_view to_string(Op op);

/// Reads a name in any letter case, and common spellings such as "bfloat16" or "half".
/// Throws with the valid names otherwise.
DataType parse_data_type(std::string_view text);
Op parse_op(std::string_view text);

template <typename T>
constexpr DataType data_type_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) != 2 && sizeof(T) <= 8,
                "this C++ type is no element type; pass a DataType instead");
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DataType::fp32 : DataType::fp64;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? DataType::int8 : DataType::uint8;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? DataType::int32 : DataType::uint32;
  return std::is_signed_v<T> ? DataType::int64 : DataType::uint64;
}

}  // namespace ranksweep
