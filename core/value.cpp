#include <ranksweep/value.hpp>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace ranksweep {

std::string Value::text() const {
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, storage_);
}

std::int64_t Value::integer() const {
  if (!std::holds_alternative<std::int64_t>(storage_)) refuse("a whole number");
  return std::get<std::int64_t>(storage_);
}

double Value::real() const {
  if (const auto* whole = std::get_if<std::int64_t>(&storage_)) return static_cast<double>(*whole);
  if (!std::holds_alternative<double>(storage_)) refuse("a number");
  return std::get<double>(storage_);
}

bool Value::flag() const {
  if (!std::holds_alternative<bool>(storage_)) refuse("true or false");
  return std::get<bool>(storage_);
}

void Value::refuse(std::string_view wanted) const { throw Error("'{}' is not {}", text(), wanted); }

void Params::set(std::string_view name, Value value) {
  for (auto& entry : entries_) {
    if (entry.first == name) {
      entry.second = std::move(value);
      return;
    }
  }
  entries_.emplace_back(name, std::move(value));
}

const Value* Params::find(std::string_view name) const {
  for (const auto& entry : entries_) {
    if (entry.first == name) return &entry.second;
  }
  return nullptr;
}

const Value& Params::at(std::string_view name) const {
  if (const Value* value = find(name)) return *value;
  throw Error("there is no parameter '{}' in this case ({})", name, format_params(*this));
}

}  // namespace ranksweep
