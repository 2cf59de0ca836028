#include <ranksweep/data_type.hpp>

#include <map>

#include "core/names.hpp"

namespace ranksweep {

std::size_t size_of(DataType type) {
  constexpr std::array<std::size_t, 12> sizes{2, 2, 4, 8, 1, 1, 4, 4, 8, 8, 1, 1};
  return sizes.at(static_cast<std::size_t>(type));
}

double epsilon(DataType type) {
  switch (type) {
    case DataType::bf16: return 0x1p-7;
    case DataType::fp16: return 0x1p-10;
    case DataType::fp32: return 0x1p-23;
    case DataType::fp64: return 0x1p-52;
    case DataType::fp8e4m3: return 0x1p-3;
    case DataType::fp8e5m2: return 0x1p-2;
    default: return 0;
  }
}

bool is_floating(DataType type) { return epsilon(type) > 0; }

std::string_view to_string(DataType type) { return name_of(type); }
std::string_view to_string(Op op) { return name_of(op); }
std::string_view to_string(Backend backend) { return name_of(backend); }

DataType parse_data_type(std::string_view text) {
  using enum DataType;
  static const std::map<std::string, DataType> other_spellings{{"bfloat16", bf16},
                                                               {"half", fp16},
                                                               {"float16", fp16},
                                                               {"f16", fp16},
                                                               {"float", fp32},
                                                               {"float32", fp32},
                                                               {"f32", fp32},
                                                               {"double", fp64},
                                                               {"float64", fp64},
                                                               {"f64", fp64},
                                                               {"char", int8},
                                                               {"int", int32},
                                                               {"f8e4m3", fp8e4m3},
                                                               {"float8_e4m3fn", fp8e4m3},
                                                               {"float8_e4m3", fp8e4m3},
                                                               {"fp8_e4m3", fp8e4m3},
                                                               {"fp8_e5m2", fp8e5m2},
                                                               {"f8e5m2", fp8e5m2},
                                                               {"float8_e5m2", fp8e5m2}};
  const auto found = other_spellings.find(lower_case(trim(text)));
  return found != other_spellings.end() ? found->second : parse_name<DataType>(text);
}

Op parse_op(std::string_view text) { return parse_name<Op>(text); }

}  // namespace ranksweep
