#include "analysis/input/document.hpp"

#include <ostream>

#include "analysis/input/json_input.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"

namespace ranksweep {
namespace {

constexpr int document_version = 1;

}  // namespace

bool is_document(const std::string& path, const std::string& format) {
  if (!fs::is_regular_file(path)) return false;
  std::string head(256, '\0');
  std::ifstream(path).read(head.data(), std::ssize(head));
  // A tool that sorts the keys moves it from the start.
  const bool may_come_later = trim(without_byte_order_mark(head)).starts_with('{') &&
                              !contains(head, "\"format\"") && fs::file_size(path) < 1 << 28;
  return contains(may_come_later ? read_file(path) : head, dump(format));
}

void read_document(const std::string& path, const std::string& format,
                   const std::function<void(const Json&)>& read) try {
  const auto limit_depth = [](int depth, Json::parse_event_t /*event*/, Json& /*parsed*/) {
    if (depth > 32) throw Error("it is nested too deeply");
    return true;
  };
  const Json json = Json::parse(read_file(path), limit_depth);
  if (!json.is_object() || json.value("format", Json()) != format)
    throw Error("its format is not {}", format);
  if (json.at("version") != document_version) {
    throw Error("it has version {}; this release reads version {}", dump(json.at("version")),
                document_version);
  }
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
