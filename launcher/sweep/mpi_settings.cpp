#include "launcher/sweep/mpi_settings.hpp"

#include <algorithm>

#include "core/files.hpp"
#include "core/names.hpp"

namespace ranksweep {
namespace {

fs::path site_settings_folder() {
  if (const auto folder = variable("OPAL_SYSCONFDIR")) return *folder;
  const std::optional<fs::path> mpirun = find_program("mpirun");
  const fs::path prefix =
      variable("OPAL_PREFIX")
          .value_or(mpirun ? fs::canonical(*mpirun).parent_path().parent_path() : "");
  return prefix == "/usr" ? "/etc/openmpi" : prefix / "etc";
}

/// Distributions rule out components that are broken in their builds, such as "^ucx".
bool only_rules_out_others(std::string_view value) {
  constexpr auto ours = name_list("ob1", "self", "vader", "sm");
  return value.starts_with('^') &&
         std::ranges::none_of(split(value.substr(1), ','),
                              [&](auto& name) { return std::ranges::count(ours, name) > 0; });
}

}  // namespace

MpiSettings::MpiSettings(std::vector<std::string> mpirun_arguments, Variables variables) {
  const fs::path site = site_settings_folder();
  for (const char* name : {"openmpi-mca-params.conf", "prte-mca-params.conf"})
    read_file(site / name, true);
  const fs::path home = variable("HOME").value_or("/");
  for (const char* name : {".openmpi/mca-params.conf", ".prte/mca-params.conf"})
    read_file(home / name, false);

  variables.merge(all_variables());
  for (const auto& [name, value] : variables) {
    if (name.starts_with("OMPI_MCA_") || name.starts_with("PRTE_MCA_"))
      values_[name.substr(std::string_view("OMPI_MCA_").size())] = value;
  }
  for (const char* name : {"mca_base_param_files", "mca_param_files"}) {
    if (!has(name)) continue;
    for (const std::string& path : split(replace_all(values_[name], ":", ","), ','))
      read_file(path, false);
  }

  mpirun_arguments.emplace_back();
  for (std::size_t i = 0; i + 1 < mpirun_arguments.size(); ++i) {
    const std::string& word = mpirun_arguments[i];
    const std::size_t start = std::min(word.find_first_not_of('-'), word.size());
    const std::size_t equals = word.find('=');
    values_[word.substr(start, equals - start)] =
        equals == std::string::npos ? mpirun_arguments[i + 1] : word.substr(equals + 1);
  }
}

void MpiSettings::read_file(const fs::path& path, bool is_of_site) {
  for (const std::string& line : split(read_file_if_present(path), '\n')) {
    const std::size_t equals = line.find('=');
    if (equals == std::string::npos || line.starts_with('#')) continue;
    const std::string_view value = trim(std::string_view(line).substr(equals + 1));
    if (!is_of_site || !only_rules_out_others(value))
      values_[std::string(trim(line.substr(0, equals)))] = value;
  }
}

bool MpiSettings::binds_ranks() const {
  return std::ranges::any_of(values_, [](const auto& setting) {
    const auto& [name, value] = setting;
    // "slot:PE=2" binds too, and Open MPI refuses --bind-to none beside it.
    const bool maps = name == "map-by" || name.ends_with("_mapping_policy");
    return name.starts_with("bind-to") || name.ends_with("_binding_policy") ||
           (maps && lower_case(value).find("pe=") != std::string::npos);
  });
}

}  // namespace ranksweep
