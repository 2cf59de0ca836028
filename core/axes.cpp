#include "core/axes.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include <ranksweep/value.hpp>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace ranksweep {
namespace {

template <typename Kind>
bool is_kind(const Value& value) {
  return std::holds_alternative<Kind>(value.storage());
}

Value parse_by_kind(const Axis& axis, const std::string& text) {
  if (axis.name == "dtype") return parse_data_type(text);
  if (is_kind<std::string>(axis.full.front())) return text;
  if (is_kind<bool>(axis.full.front())) {
    if (const auto flag = parse_flag(text)) return *flag;
    throw Error("bad value '{}' for {}; valid: true, false", text, axis.name);
  }
  if (std::any_of(axis.full.begin(), axis.full.end(), is_kind<double>)) {
    if (const auto real = parse_real(text); real && *real >= axis.minimum) return *real;
    throw Error("bad value '{}' for {}; valid: numbers from {}", text, axis.name, axis.minimum);
  }
  const auto whole = parse_size(text);
  if (whole && static_cast<double>(*whole) >= axis.minimum) return *whole;
  throw Error("bad value '{}' for {}; valid: whole numbers from {}, such as 4096, 4K or 1MiB", text,
              axis.name, axis.minimum);
}

Value parse_axis_value(const Axis& axis, const std::string& text) {
  Value value = parse_by_kind(axis, text);
  if (axis.allowed.empty()) return value;
  std::vector<std::string> texts;
  for (const Value& allowed : axis.allowed) texts.push_back(allowed.text());
  const std::vector<std::string_view> names(texts.begin(), texts.end());
  return axis.allowed[index_of_name(axis.name, value.text(), names)];
}

/// "4K..64K" stands for the doublings of a whole number.
std::vector<std::string> expand_range(const Axis& axis, const std::string& item) {
  const auto dots = item.find("..");
  if (dots == std::string::npos || !is_kind<std::int64_t>(axis.full.front())) return {item};
  const auto first = parse_size(item.substr(0, dots));
  const auto last = parse_size(item.substr(dots + 2));
  if (!first || !last || *first < 1 || *last < *first) {
    throw Error("bad range '{}' for {}; valid: from a whole number above 0 upwards, as 4K..64K",
                item, axis.name);
  }
  std::vector<std::string> items;
  for (const Value& value : doubling(*first, *last)) items.push_back(value.text());
  return items;
}

}  // namespace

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

Values doubling(std::int64_t first, std::int64_t last) {
  Values values;
  for (std::int64_t value = first; value > 0 && value <= last; value *= 2) {
    values.emplace_back(value);
    if (value > last / 2) break;
  }
  return values;
}

Values parse_axis_values(const Axis& axis, std::string_view list) {
  if (!axis.allowed.empty() && lower_case(trim(list)) == "all") return axis.allowed;
  Values values;
  std::set<std::string> seen;
  for (const std::string& item : list_items(list)) {
    if (item.empty()) throw Error("the list '{}' for {} has an empty value", list, axis.name);
    for (const std::string& text : expand_range(axis, item)) {
      Value value = parse_axis_value(axis, text);
      if (seen.insert(value.text()).second) values.push_back(std::move(value));
    }
  }
  return values;
}

std::vector<int> parse_world_sizes(const std::vector<std::string>& lists) {
  std::set<int> sizes;
  for (const std::string& list : lists) {
    for (const std::string& item : list_items(list)) {
      const auto dash = item.find('-', 1);
      const auto first = parse_integer(item.substr(0, dash));
      const auto last = dash == std::string::npos ? first : parse_integer(item.substr(dash + 1));
      if (!first || !last || *first < 1 || *last < *first || *last > max_world_size) {
        throw Error(
            "bad value '{}' for --num-gpu; valid: numbers from 1 to {}, as a list (2,4,8) or a "
            "range (2-8)",
            item, max_world_size);
      }
      for (auto size = *first; size <= *last; ++size) sizes.insert(static_cast<int>(size));
    }
  }
  return {sizes.begin(), sizes.end()};
}

std::vector<Params> combinations(const std::vector<SweptAxis>& axes) {
  std::size_t total = 1;
  for (const SweptAxis& axis : axes) total *= axis.values.size();
  std::vector<std::size_t> fastest_first(axes.size());
  std::iota(fastest_first.begin(), fastest_first.end(), 0);
  std::stable_partition(fastest_first.begin(), fastest_first.end(), [&](std::size_t axis) {
    return !is_kind<std::string>(axes[axis].values.front());
  });

  std::vector<Params> all(total);
  std::vector<std::size_t> position(axes.size());
  for (Params& params : all) {
    for (std::size_t i = 0; i < axes.size(); ++i) {
      params.set(axes[i].name, axes[i].values[position[i]]);
    }
    for (const std::size_t axis : fastest_first) {
      if (++position[axis] < axes[axis].values.size()) break;
      position[axis] = 0;
    }
  }
  return all;
}

}  // namespace ranksweep
