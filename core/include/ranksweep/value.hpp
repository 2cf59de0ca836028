#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <ranksweep/data_type.hpp>

namespace ranksweep {

/// The value of a parameter or of a kernel's define: a whole number, a real, a flag or text.
class Value {
 public:
  using Storage = std::variant<std::int64_t, double, bool, std::string>;

  Value() = default;
  template <std::integral T>
  Value(T number) : storage_(static_cast<std::int64_t>(number)) {}
  Value(bool flag) : storage_(flag) {}
  Value(double number) : storage_(number) {}
  Value(std::string text) : storage_(std::move(text)) {}
  Value(std::string_view text) : storage_(std::string(text)) {}
  Value(const char* text) : storage_(std::string(text)) {}
  Value(DataType type) : Value(to_string(type)) {}
  Value(Op op) : Value(to_string(op)) {}

  /// Throws when the value is of another kind or does not fit in T.
  template <typename T>
  T as() const {
    if constexpr (std::same_as<T, bool>) {
      return flag();
    } else if constexpr (std::integral<T>) {
      if (!std::in_range<T>(integer())) refuse("a number that fits the type it is read as");
      return static_cast<T>(integer());
    } else if constexpr (std::floating_point<T>) {
      return static_cast<T>(real());
    } else if constexpr (std::same_as<T, DataType>) {
      return parse_data_type(text());
    } else if constexpr (std::same_as<T, Op>) {
      return parse_op(text());
    } else {
      return T(text());
    }
  }

  /// Any value, as it would be typed.
  std::string text() const;
  const Storage& storage() const { return storage_; }
  bool operator==(const Value&) const = default;

 private:
  std::int64_t integer() const;
  double real() const;
  bool flag() const;
  [[noreturn]] void refuse(std::string_view wanted) const;

  Storage storage_;
};

/// Named values, in the order they were first set.
class Params {
 public:
  using Entry = std::pair<std::string, Value>;

  Params() = default;
  Params(std::initializer_list<Entry> entries) : entries_(entries) {}

  void set(std::string_view name, Value value);
  /// Null when there is no such name.
  const Value* find(std::string_view name) const;
  /// Throws, naming the parameters there are.
  const Value& at(std::string_view name) const;

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  bool empty() const { return entries_.empty(); }

 private:
  std::vector<Entry> entries_;
};

namespace literals {
constexpr std::int64_t operator""_KiB(unsigned long long n) {
  return static_cast<std::int64_t>(n << 10);
}
constexpr std::int64_t operator""_MiB(unsigned long long n) {
  return static_cast<std::int64_t>(n << 20);
}
constexpr std::int64_t operator""_GiB(unsigned long long n) {
  return static_cast<std::int64_t>(n << 30);
}
}  // namespace literals

}  // namespace ranksweep
