#include <set>

#include <fmt/format.h>

#include "analysis/report/display.hpp"
#include "analysis/report/notes.hpp"

namespace ranksweep {
namespace {

std::vector<std::string> values_in_use(const Results& results, std::string Row::*field) {
  std::set<std::string> values;
  for (const Row& row : results.rows) values.insert(row.*field);
  values.erase("");
  return {values.begin(), values.end()};
}

}  // namespace

Metadata main_metadata(const Results& results) {
  const Environment& environment = results.environment;
  std::vector<std::string> backends = values_in_use(results, &Row::backend);
  for (std::string& backend : backends) {
    if (backend == name_of(Backend::host)) backend += " (CPU ranks: these are not GPU figures)";
  }
  std::string devices = counted_names(environment.devices);
  if (environment.hosts.size() > 1) devices += " on " + count_of(environment.hosts.size(), "host");

  std::vector<std::string> versions;
  for (const auto& [name, version] : environment.versions) {
    versions.push_back(fmt::format("{} {}", name, version));
  }
  std::vector<std::string> method;
  for (const auto& mode : values_in_use(results, &Row::mode)) method.push_back(mode + " mode");
  for (const auto& cache : values_in_use(results, &Row::cache)) method.push_back(cache + " cache");
  const auto launches = results.settings.find("launches");
  if (launches != results.settings.end() && launches->second != "1") {
    method.push_back(launches->second + " launches");
  }

  Metadata metadata{{"back end", join(backends)},
                    {"devices", devices},
                    {"versions", join(versions)},
                    {"timing", join(method)}};
  std::erase_if(metadata, [](const MetadataEntry& entry) { return entry.value.empty(); });
  return metadata;
}

Metadata all_metadata(const Results& results) {
  const Environment& environment = results.environment;
  Metadata metadata{{"back end", join(values_in_use(results, &Row::backend))},
                    {"devices", counted_names(environment.devices)},
                    {"hosts", counted_names(environment.hosts)},
                    {"mode", join(values_in_use(results, &Row::mode))},
                    {"cache", join(values_in_use(results, &Row::cache))}};
  std::erase_if(metadata, [](const MetadataEntry& entry) { return entry.value.empty(); });
  for (const auto& [name, version] : environment.versions) {
    metadata.push_back({name + " version", version});
  }
  for (const auto& [name, value] : results.settings) {
    const bool rows_say_it = name == "backend" || name == "mode" || name == "cache";
    if (!rows_say_it && !value.empty()) metadata.push_back({name, value});
  }
  for (const auto& [name, value] : environment.variables) {
    metadata.push_back({name, value.empty() ? "(empty)" : value});
  }
  return metadata;
}

}  // namespace ranksweep
