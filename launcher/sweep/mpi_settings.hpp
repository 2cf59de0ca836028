#pragma once

#include "core/process.hpp"

namespace ranksweep {

/// Open MPI's settings that the user or the site has made, which ours must not override.
class MpiSettings {
 public:
  /// `variables` are those of --env.
  MpiSettings(std::vector<std::string> mpirun_arguments, Variables variables);

  bool has(const std::string& name) const { return values_.contains(name); }
  bool binds_ranks() const;

 private:
  void read_file(const std::filesystem::path& path, bool is_of_site);

  /// By the name of a parameter, or of an option without its dashes.
  std::map<std::string, std::string> values_;
};

}  // namespace ranksweep
