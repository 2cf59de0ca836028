#include "analysis/input/document.hpp"

#include <ostream>

#include "analysis/input/json_input.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/secrets.hpp"

namespace ranksweep {
namespace {

constexpr int document_version = 1;

void hide_in_messages(Json& json, const SecretValues& secrets) {
  if (!json.is_structured()) return;
  for (const auto& field : json.items()) {
    if (field.value().is_string() && field.key() == "message")
      field.value() = secrets.hide_in(field.value().get<std::string>());
    hide_in_messages(field.value(), secrets);
  }
}

/// An earlier release hid fewer of them.
void hide_secrets_in(Json& document) {
  Results head;
  read_field(document, "environment", head.environment);
  read_field(document, "settings", head.settings);
  hide_in_messages(document, SecretValues(head.environment.variables, head.environment.command));
  head = without_secrets(std::move(head));
  document["environment"] = head.environment;
  document["settings"] = head.settings;
}

}  // namespace

bool is_document(const std::string& path, const std::string& format) {
  if (std::error_code absent; !fs::is_regular_file(path, absent)) return false;
  std::string head(256, '\0');
  std::ifstream(path).read(head.data(), std::ssize(head));
  // A tool that sorts the keys moves it from the start.
  const bool may_come_later = trim(without_byte_order_mark(head)).starts_with('{') &&
                              !contains(head, "\"format\"") && fs::file_size(path) < 1 << 28;
  return contains(may_come_later ? read_file(path) : head, dump(format));
}

void read_document(const std::string& path, const std::string& format,
                   const std::function<void(const Json&)>& read) try {
  Json json = parse_json(*open_for_reading(path).rdbuf());
  if (!json.is_object() || json.value("format", Json()) != format)
    throw Error("its format is not {}", format);
  if (json.at("version") != document_version) {
    throw Error("it has version {}; this release reads version {}", dump(json.at("version")),
                document_version);
  }
  hide_secrets_in(json);
  read(json);
} catch (const std::exception& error) {
  throw Error("cannot use {}: {}", path, plain_json_error(error.what()));
}

void write_document(std::ostream& out, const std::string& format, const Json& fields) {
  out << fmt::format(R"({{"format": "{}", "version": {})", format, document_version);
  for (const auto& [name, value] : fields.get_ref<const Json::object_t&>()) {
    out << ",\n " << dump(name) << ": ";
    if (!value.is_structured() || value.empty() || !value.front().is_structured()) {
      out << dump(value);
      continue;
    }
    const char* separator = value.is_array() ? "[\n  " : "{\n  ";
    for (const auto& entry : value.items()) {
      out << std::exchange(separator, ",\n  ") << (value.is_array() ? "" : dump(entry.key()) + ": ")
          << dump(entry.value());
    }
    out << (value.is_array() ? ']' : '}');
  }
  out << "}\n";
}

}  // namespace ranksweep
