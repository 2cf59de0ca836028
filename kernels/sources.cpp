#include "kernels/sources.hpp"

#include "core/text.hpp"

namespace ranksweep {
namespace {

std::map<std::string_view, std::string_view>& embedded_sources() {
  static std::map<std::string_view, std::string_view> sources;
  return sources;
}

std::optional<std::string> find_in(const std::vector<fs::path>& directories,
                                   const std::string& name) {
  for (const fs::path& directory : directories) {
    if (fs::is_regular_file(directory / name)) return read_file(directory / name);
  }
  return std::nullopt;
}

std::vector<std::string> included_names(std::string_view text) {
  std::vector<std::string> names;
  for (const std::string& indented : split(text, '\n')) {
    const std::string_view line = trim(indented);
    if (!line.starts_with('#')) continue;
    const std::string_view directive = trim(line.substr(1));
    const auto open = directive.find_first_of("\"<");
    if (!directive.starts_with("include") || open == std::string_view::npos) continue;
    const auto close = directive.find_first_of("\">", open + 1);
    names.emplace_back(directive.substr(open + 1, close - open - 1));
  }
  return names;
}

}  // namespace

bool detail::embed_kernel_source(std::string_view name, std::string_view text) {
  return embedded_sources().emplace(name, text).second;
}

bool is_prebuilt(std::string_view file_name) {
  return file_name.ends_with(".cubin") || file_name.ends_with(".ptx");
}

std::string source_file_name(const KernelSpec& spec, Backend backend) {
  if (backend == Backend::host) return spec.source + ".cpp";
  return is_prebuilt(spec.source) ? spec.source : spec.source + ".cu";
}

std::string kernel_id(const KernelSpec& spec, const std::string& label) {
  std::vector<std::string> words{spec.source + ":" + spec.entry +
                                 (label.empty() ? "" : "@" + label)};
  for (const auto& [name, value] : spec.defines) words.push_back(name + "=" + value.text());
  words.insert(words.end(), spec.options.begin(), spec.options.end());
  return shell_quoted(words);
}

std::optional<std::string> KernelSources::find(const std::string& name) const {
  std::optional<std::string> text =
      find_in(fs::path(name).is_absolute() ? std::vector<fs::path>{"/"} : directories_, name);
  if (const auto found = embedded_sources().find(name);
      !text && found != embedded_sources().end()) {
    text = found->second;
  }
  if (!text) text = find_in(fallback_directories_, name);
  if (text) text = std::string(without_byte_order_mark(*text));
  return text;
}

SourceFiles KernelSources::with_includes(const std::string& name) const {
  SourceFiles files;
  for (std::vector<std::string> waiting{name}; !waiting.empty();) {
    const fs::path next = fs::path(waiting.back()).lexically_normal();
    waiting.pop_back();
    if (files.contains(next)) continue;
    const auto text = find(next);
    if (!text) continue;
    files[next] = *text;
    if (is_prebuilt(next.native())) continue;
    for (const std::string& included : included_names(*text)) {
      waiting.insert(waiting.end(), {included, next.parent_path() / included});
    }
  }
  return files;
}

KernelSources KernelSources::falling_back_to(const fs::path& directory) const {
  KernelSources sources = *this;
  sources.fallback_directories_.push_back(directory);
  return sources;
}

}  // namespace ranksweep

// Included rather than linked: a static library drops an object that nothing refers to.
#include "library_kernel_sources.inc"
